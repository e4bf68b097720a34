//! What is wrong, if anything, and saying so at intervals when nothing is.

use super::{POISONED, Site};
use crate::wire::{CameraHealth, DiskHealth, EdgeHealth, Health, LoadHealth, SinkHealth};
use anyhow::Result;
use reidd_core::domain::{CameraId, Counters, Happening, Timestamp};
use reidd_core::report::Failure;
use reidd_core::status::CameraStatus;

const LOW_DISK_BYTES: u64 = 100_000_000;
const HEARTBEAT_SECONDS: f32 = 30.0;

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

/// What the daemon knows and the site does not.
#[derive(Default)]
pub struct Outlook {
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

impl Site {
    pub fn cameras(&self) -> Vec<CameraInfo> {
        self.recorder().cameras.values().cloned().collect()
    }

    /// For cameras on other machines, which were up when this process last ran. It sends no event.
    pub fn assume_up(&self, cameras: impl Iterator<Item = CameraId>) {
        let mut recorder = self.recorder();
        for camera in cameras {
            recorder.cameras.entry(camera).and_modify(|camera| camera.up = true);
        }
    }

    pub fn is_durable(&self) -> bool {
        self.store().failure().is_none()
    }

    /// Snapshots and each camera's counters, if the cameras are in this process.
    pub fn views(&self) -> Option<&dyn CameraStatus> {
        self.0.views.get().map(Box::as_ref)
    }

    pub fn set_views(&self, views: impl CameraStatus + 'static) {
        self.0.views.get_or_init(|| Box::new(views));
    }

    pub fn counts(&self) -> Counts {
        let recorder = self.recorder();
        let stored_tracks = self.0.catalogue.read().expect(POISONED).tracks();
        Counts {
            given_out: recorder.linker.counters(),
            stored_tracks,
            open_tracks: recorder.linker.open_tracks().count(),
            gallery_people: recorder.linker.gallery_size().1,
        }
    }

    /// As of the last `assess`.
    pub fn health(&self) -> Health {
        self.recorder().health.clone()
    }

    /// Works out the health and, on a live site, sends `health.changed` or a `heartbeat` when one is due.
    pub fn assess(&self, Outlook { sinks, edges, overloaded, mut problems }: Outlook) -> Result<()> {
        let mut recorder = self.recorder();
        let failure = self.store().failure().map(str::to_owned);
        let free_bytes = self.folder().and_then(|folder| folder.free_bytes());
        let disk = DiskHealth { durable: failure.is_none() && self.folder().is_some(), free_bytes };
        problems.extend(match failure {
            Some(why) => Some(format!("events are not durable: {why}")),
            None => free_bytes.filter(|&free| free < LOW_DISK_BYTES).map(|_| "the disk is nearly full".to_owned()),
        });
        problems.extend(overloaded.then(|| "there are more cameras than the processors can keep up with".to_owned()));
        let down = recorder.cameras.values().filter(|camera| camera.down.is_some());
        problems.extend(down.map(|camera| format!("camera {:?} is down", camera.name)));
        problems.extend(sinks.iter().filter(|sink| !sink.up).map(|sink| format!("sink {:?} is down", sink.name)));
        let cameras = recorder.cameras.values().map(|CameraInfo { name, up, down, .. }| CameraHealth {
            name: name.clone(),
            up: *up,
            reason: down.as_ref().map(|failure| failure.reason),
        });
        let (load, erasures) = (LoadHealth { overloaded }, recorder.health.erasures);
        let health = Health { problems, cameras: cameras.collect(), load, disk, sinks, edges, erasures };

        let refused = |health: &Health| health.sinks.iter().filter(|sink| sink.refused > 0).count();
        let changed = health.problems != recorder.health.problems || refused(&health) > refused(&recorder.health);
        let now = recorder.now();
        let last_beat: Timestamp = *recorder.last_beat.get_or_insert(now);
        recorder.health = health;
        if recorder.timing == super::Timing::Live {
            if changed {
                recorder.announce(Happening::HealthChanged);
            }
            if now.seconds_since(last_beat) >= HEARTBEAT_SECONDS {
                recorder.last_beat = Some(now);
                recorder.announce(Happening::Heartbeat);
            }
        }
        self.commit(&mut recorder)
    }
}
