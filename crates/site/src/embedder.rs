//! What a site needs of the networks, which live in another crate.

use anyhow::Result;
use reidd_core::domain::{Descriptor, Thumbnail};

/// Turns pictures into vectors like those that the cameras send.
pub trait PhotoEmbedder: Send + Sync {
    /// Vectors can be compared only if their embedders have the same fingerprint.
    fn fingerprint(&self) -> Result<String>;

    /// False if the configuration names other weights.
    fn is_built_in(&self) -> bool;

    /// Of the person in an image file.
    fn embed_photo(&self, file: &[u8]) -> Result<Descriptor>;

    /// One for each, or `None` for one that cannot be decoded.
    fn embed_thumbnails(&self, thumbnails: &[Thumbnail]) -> Result<Vec<Option<Descriptor>>>;
}
