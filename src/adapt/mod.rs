//! Fits the embedder to a site, with the site's own tracks as labels.

pub mod xqda;
