//! How the site is doing. The writer keeps it where others can read it without waiting for the writer.

use crate::wire::{EdgeHealth, Health, SinkHealth};
use reidd_core::domain::{CameraId, Counters};
use reidd_core::report::Failure;
use std::collections::BTreeMap;
use std::time::Instant;

/// A camera that is configured now.
#[derive(Clone, Debug)]
pub struct CameraInfo {
    pub id: CameraId,
    pub name: String,
    pub label: Option<String>,
    pub up: bool,
    /// `None` while it is up, or not yet tried.
    pub down: Option<Failure>,
}

/// What the daemon knows of its health and the site does not.
#[derive(Default)]
pub struct HealthInputs {
    pub sinks: Vec<SinkHealth>,
    pub edges: Vec<EdgeHealth>,
    pub overloaded: bool,
    pub problems: Vec<String>,
}

/// For metrics.
#[derive(Debug)]
pub struct Counts {
    pub given_out: Counters,
    pub stored_tracks: usize,
    pub open_tracks: usize,
    /// Those who can be matched.
    pub gallery_people: usize,
}

pub(crate) struct Status {
    pub cameras: BTreeMap<CameraId, CameraInfo>,
    pub health: Health,
    /// The last commit reached the disk.
    pub durable: bool,
    /// When the writer last came round its loop.
    pub writer_seen: Instant,
}

impl Default for Status {
    fn default() -> Self {
        Self { cameras: BTreeMap::new(), health: Health::default(), durable: true, writer_seen: Instant::now() }
    }
}
