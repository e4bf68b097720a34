//! Fits the embedder to a site, with the site's own tracks as labels.

mod fit;
#[cfg(feature = "cameras")]
pub mod footage;
#[cfg(feature = "cameras")]
pub mod tuning;
pub mod xqda;

pub use fit::{Comparison, Outcome, Sample, centre_cameras, fit, ranks};
