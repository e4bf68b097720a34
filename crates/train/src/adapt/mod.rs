//! Fits the embedder to a site, with the site's own tracks as labels.

mod fit;
pub mod tuning;

pub use fit::{Comparison, Outcome, Sample, centre_cameras, fit, ranks};
