//! Labelled images on disk, for training and evaluation.

pub mod attributes;
mod cache;
pub mod people;
pub mod scenes;
pub mod vectors;

pub use cache::CachedPhoto;
