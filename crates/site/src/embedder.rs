//! What a site needs of the networks, which live in another crate.

use crate::wire::{PhotoBox, PhotoPeople};
use anyhow::Result;
use reidd_core::domain::{Descriptor, Thumbnail};

/// Turns pictures into vectors like those that the cameras send.
pub trait PhotoEmbedder: Send + Sync {
    /// Vectors can be compared only if their embedders have the same fingerprint.
    fn fingerprint(&self) -> Result<String>;

    /// False if the configuration names other weights.
    fn is_built_in(&self) -> bool;

    fn people_in_photo(&self, file: &[u8]) -> Result<PhotoPeople>;

    /// Of the person in an image file: the one in the box, or else the one whom `people_in_photo` chooses.
    fn embed_photo(&self, file: &[u8], person: Option<PhotoBox>) -> Result<Descriptor>;

    /// The same person, as a picture that `embed_thumbnails` can take.
    fn crop_photo(&self, file: &[u8], person: Option<PhotoBox>) -> Result<Thumbnail>;

    /// One for each, or `None` for one that cannot be decoded.
    fn embed_thumbnails(&self, thumbnails: &[Thumbnail]) -> Result<Vec<Option<Descriptor>>>;
}
