//! How good a model is.

pub mod detection;
pub mod retrieval;
