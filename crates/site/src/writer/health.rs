//! What is wrong, if anything, and saying so at intervals when nothing is.

use super::Writer;
use crate::wire::{CameraHealth, DiskHealth, Health, LoadHealth};
use crate::{CameraInfo, Counts, HealthInputs, Timing};
use anyhow::Result;
use reidd_core::domain::EventKind;

const LOW_DISK_BYTES: u64 = 100_000_000;
const HEARTBEAT_SECONDS: f32 = 30.0;

fn camera_health(camera: &CameraInfo) -> CameraHealth {
    let reason = camera.down.as_ref().map(|failure| failure.reason);
    CameraHealth { name: camera.name.clone(), up: camera.up, reason }
}

fn sinks_with_refusals(health: &Health) -> usize {
    health.sinks.iter().filter(|sink| sink.refused > 0).count()
}

impl Writer {
    pub fn counts(&self) -> Counts {
        let (_, gallery_people) = self.linker.gallery_size();
        Counts {
            given_out: self.linker.counters(),
            stored_tracks: self.shared.index.tracks(),
            open_tracks: self.linker.open_tracks().count(),
            gallery_people,
        }
    }

    pub fn assess(&mut self, health_inputs: HealthInputs) -> Result<()> {
        let health = self.health(health_inputs);
        let has_changed = {
            let before = &mut self.shared.status.lock().health;
            let has_changed =
                health.problems != before.problems || sinks_with_refusals(&health) > sinks_with_refusals(before);
            *before = health;
            has_changed
        };
        if self.timing == Timing::Live {
            if has_changed {
                self.announce(EventKind::HealthChanged);
            }
            let now = self.now();
            if now.seconds_since(*self.last_heartbeat.get_or_insert(now)) >= HEARTBEAT_SECONDS {
                self.last_heartbeat = Some(now);
                self.announce(EventKind::Heartbeat);
            }
        }
        self.commit()
    }

    fn health(&self, HealthInputs { sinks, edges, overloaded, mut problems }: HealthInputs) -> Health {
        let free_bytes = self.store.folder.as_ref().and_then(|folder| folder.free_bytes());
        if let Some(why) = self.store.failure() {
            problems.push(format!("events are not durable: {why}"));
        } else if free_bytes.is_some_and(|free| free < LOW_DISK_BYTES) {
            problems.push("the disk is nearly full".to_owned());
        }
        if overloaded {
            problems.push("there are more cameras than the processors can keep up with".to_owned());
        }
        let status = self.shared.status.lock();
        let down = status.cameras.values().filter(|camera| camera.down.is_some());
        problems.extend(down.map(|camera| format!("camera {:?} is down", camera.name)));
        problems.extend(sinks.iter().filter(|sink| !sink.up).map(|sink| format!("sink {:?} is down", sink.name)));
        Health {
            problems,
            cameras: status.cameras.values().map(camera_health).collect(),
            load: LoadHealth { overloaded },
            disk: DiskHealth { durable: self.store.failure().is_none() && self.store.folder.is_some(), free_bytes },
            sinks,
            edges,
            erasures: status.health.erasures,
        }
    }
}
