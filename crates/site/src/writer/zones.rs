//! Turns the cameras' passages into events, and sees that whoever enters a zone also leaves it.

use super::Writer;
use crate::store::OpenStay;
use anyhow::Result;
use reidd_core::domain::{CameraId, EventKind, Movement, Sighting, TrackId};
use reidd_core::zones::{Layout, Passage};

/// The note with a camera's zones and lines. An edge has them in its own configuration, and sends them.
pub fn layout_note(camera: CameraId) -> String {
    format!("layout/{}", camera.0)
}

impl Writer {
    pub(super) fn set_layout(&mut self, camera: CameraId, layout: &Layout) -> Result<()> {
        let text = if layout.is_empty() { String::new() } else { serde_json::to_string(layout)? };
        self.store.notes.set(&layout_note(camera), &text);
        Ok(())
    }

    /// One of a track that has been erased is dropped.
    pub(super) fn pass(&mut self, Passage { track: key, time, name, movement }: Passage) {
        let stays = self.stays.entry(key.camera).or_default();
        let track = match movement {
            Movement::Left { .. } => {
                stays.extract_if(.., |stay| stay.key == key && stay.zone == name).next().map(|stay| stay.track)
            }
            Movement::Entered | Movement::Crossed(_) => self.linker.track_id(key),
        };
        let Some(track) = track else { return };
        if movement == Movement::Entered {
            stays.push(OpenStay { key, track, zone: name.clone(), entered: time, last_seen: time });
        }
        self.linker.announce(time, EventKind::Passage { camera: key.camera, track, name, movement });
    }

    pub(super) fn prolong_stays(&mut self, Sighting { key, last, .. }: &Sighting) {
        for stay in self.stays.get_mut(&key.camera).into_iter().flatten().filter(|stay| stay.key == *key) {
            stay.last_seen = last.time;
        }
    }

    /// For a camera that will not say when its people leave, because its process has died or fallen silent.
    pub(super) fn end_stays_in(&mut self, camera: CameraId) {
        for OpenStay { track, zone, entered, last_seen, .. } in self.stays.remove(&camera).unwrap_or_default() {
            let left = last_seen.max(entered);
            let movement = Movement::Left { seconds: left.seconds_since(entered) };
            self.linker.announce(left, EventKind::Passage { camera, track, name: zone, movement });
        }
    }

    /// `resumes` is as in `Setup`.
    pub(super) fn restore_stays(&mut self, resumes: bool) -> Result<()> {
        for stay in self.store.reader().open_stays()? {
            self.stays.entry(stay.key.camera).or_default().push(stay);
        }
        if !resumes {
            for camera in Vec::from_iter(self.stays.keys().copied()) {
                self.end_stays_in(camera);
            }
        }
        Ok(())
    }

    /// For tracks that are being removed.
    pub(super) fn drop_stays(&mut self, tracks: &[TrackId]) {
        for stays in self.stays.values_mut() {
            stays.retain(|stay| !tracks.contains(&stay.track));
        }
    }
}
