//! What a camera's tracker tells the linker.

use super::{Description, Descriptor, Rect, Timestamp};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The number that a site gave a camera's name when it first saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CameraId(pub usize);

/// A tracker's own number for a track. Only the linker gives out site-wide ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrackKey {
    pub camera: CameraId,
    pub number: u64,
}

/// Where somebody was, in fractions of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub time: Timestamp,
    pub rect: Rect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Presence {
    Visible,
    /// Not seen lately, but the track may go on.
    Hidden,
    Ended,
}

/// How somebody looks in one crop, or pooled over a track so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Appearance {
    pub descriptor: Descriptor,
    pub crops: u32,
    /// `None` if the embedder has no attributes.
    pub description: Option<Description>,
    /// Seen without colour, as under infrared.
    pub grey: bool,
    /// A crop that the frame's side cuts, or that somebody else is in. It is neither stored nor sent.
    #[serde(skip)]
    pub partial: bool,
}

impl Appearance {
    pub fn new(descriptor: Descriptor, crops: u32) -> Self {
        Self { descriptor, crops, description: None, grey: false, partial: false }
    }

    /// Only a track's crops of the highest grade describe it: those in colour and, among them, those that are whole.
    pub fn grade(&self) -> u8 {
        2 * u8::from(!self.grey) + u8::from(!self.partial)
    }
}

/// A small JPEG of one person. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thumbnail(pub Arc<[u8]>);

/// The whole state of a track. Each one replaces the one before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub key: TrackKey,
    pub presence: Presence,
    pub first: Place,
    pub last: Place,
    /// Frames a second, `[across, down]`.
    pub velocity: [f32; 2],
    pub appearance: Option<Appearance>,
}
