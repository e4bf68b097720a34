//! How good a model is.

pub mod attributes;
pub mod detection;
pub mod pictures;
pub mod protocol;
pub mod retrieval;
pub mod table;
pub mod tracks;
