//! Labelled images on disk, for training and evaluation.

mod cache;
pub mod people;
pub mod scenes;

pub use cache::CachedPhoto;
