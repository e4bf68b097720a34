//! What cameras tell a site.

use crate::domain::{CameraId, DownReason, Thumbnail, Timestamp, TrackKey};
use crate::track::Step;
use crate::zones::{Layout, Passage};
use std::fmt;

#[derive(Debug)]
pub struct Report {
    pub camera: CameraId,
    pub time: Timestamp,
    pub message: CameraMessage,
}

#[derive(Debug)]
pub enum CameraMessage {
    Up,
    /// Every track of the camera has ended before this.
    Down(Failure),
    /// Comes for each analysed frame, so that time moves on even when `step` is empty.
    Tracks {
        /// The number of the latest frame, from 1.
        frame: u64,
        /// Its `[height, width]`.
        size: [usize; 2],
        step: Step,
        /// Each is of a track that has a sighting in `step`, and replaces that track's earlier one.
        thumbnails: Vec<(TrackKey, Thumbnail)>,
    },
    /// The zones and lines that are watched from now on.
    Layout(Layout),
    Passages(Vec<Passage>),
}

impl CameraMessage {
    /// Why a file could not be played to its end, if that is the message.
    pub fn broken_file(&self) -> Option<&Failure> {
        let Self::Down(failure) = self else { return None };
        Some(failure).filter(|failure| !matches!(failure.reason, DownReason::Ended | DownReason::Stopped))
    }
}

/// Why a camera gives no frames.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: DownReason,
    pub detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.detail)
    }
}

impl std::error::Error for Failure {}

impl Failure {
    pub fn new(reason: DownReason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }
}
