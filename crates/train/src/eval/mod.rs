//! How good a model is.

pub mod attributes;
pub mod detection;
pub mod pictures;
pub mod protocol;
pub mod report;
pub mod retrieval;
pub mod tracks;
