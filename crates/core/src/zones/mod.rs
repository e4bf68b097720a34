//! One camera's zones and lines: turns the tracker's output into entries, exits and crossings.
//!
//! A person is where their feet are. There is no I/O or clock here.

mod geometry;
mod monitor;
#[cfg(test)]
mod tests;
mod walker;

pub use geometry::{Layout, Line, Zone};
pub use monitor::Monitor;

use crate::domain::{Movement, Timestamp, TrackKey};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Somebody passed the edge of a zone, or a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// On leaving a zone, this is the track that entered it, which may have ended.
    pub track: TrackKey,
    pub time: Timestamp,
    /// The zone's or the line's.
    pub name: Arc<str>,
    pub movement: Movement,
}
