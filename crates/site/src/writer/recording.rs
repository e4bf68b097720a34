//! Takes the cameras' reports through the linker into the store.

use super::Writer;
use crate::Timing;
use crate::store::{Change, Portrait};
use anyhow::Result;
use reidd_core::domain::{CameraId, EventKind, Presence, Sighting, Thumbnail, Timestamp, TrackId, TrackKey};
use reidd_core::report::{CameraMessage, Failure, Report};

impl Writer {
    pub fn set_timing(&mut self, timing: Timing) {
        if self.timing != timing {
            self.timing = timing;
            self.reported = None;
        }
    }

    /// What came before a report that fails is still stored.
    pub fn record(&mut self, reports: Vec<Report>, notes: &[(String, String)]) -> Result<()> {
        let linked = reports.into_iter().try_for_each(|report| self.link(report));
        for (key, value) in notes {
            self.store.notes.set(key, value);
        }
        self.commit()?;
        linked
    }

    fn link(&mut self, Report { camera, time, message }: Report) -> Result<()> {
        self.reported = Some(time);
        match message {
            CameraMessage::Up => self.change_camera(time, camera, None),
            CameraMessage::Down(failure) => self.change_camera(time, camera, Some(failure)),
            CameraMessage::Tracks { frame, size, step, thumbnails } => {
                if let Some(mot) = &mut self.mot {
                    mot.trace(camera, frame, size, &step.traces)?;
                }
                self.observe(time, step.sightings, &thumbnails);
            }
            CameraMessage::Layout(layout) => self.set_layout(camera, &layout)?,
            CameraMessage::Passages(passages) => {
                for passage in passages {
                    self.pass(passage);
                }
            }
        }
        // Done in step with files, so that their ids do not depend on the machine's speed.
        if self.timing == Timing::Recorded {
            while let Some(rebuild) = self.linker.take_rebuild() {
                self.linker.finish_rebuild(rebuild.run());
            }
        }
        Ok(())
    }

    /// The camera is up unless there is a `failure`.
    fn change_camera(&mut self, time: Timestamp, camera: CameraId, failure: Option<Failure>) {
        // Any that are open are those of an edge that died or fell silent.
        self.end_stays_in(camera);
        self.linker.end_tracks_in(time, camera);
        let kind = match &failure {
            Some(failure) => EventKind::CameraDown(camera, failure.reason),
            None => EventKind::CameraUp(camera),
        };
        self.linker.announce(time, kind);
        if let Some(camera) = self.shared.status.lock().cameras.get_mut(&camera) {
            camera.up = failure.is_none();
            camera.down = failure;
        }
    }

    fn observe(&mut self, time: Timestamp, sightings: Vec<Sighting>, thumbnails: &[(TrackKey, Thumbnail)]) {
        let tracks = self.linker.observe(time, sightings.clone());
        if let Some(mot) = &mut self.mot {
            mot.identify(&tracks, &[]);
        }
        for sighting in sightings {
            // One that was erased has no id.
            let Some(&(_, Some(id))) = tracks.iter().find(|(key, _)| *key == sighting.key) else { continue };
            let thumbnail = thumbnails.iter().find(|(key, _)| *key == sighting.key).map(|(_, jpeg)| jpeg);
            let portrait = self.new_portrait(id, &sighting, thumbnail);
            self.prolong_stays(&sighting);
            self.shared.index.update(id, &sighting, portrait.is_some());
            self.changes.push(Change::Track(id, sighting, portrait));
        }
    }

    /// A portrait is the largest thing written, so one that has only gained a few crops waits for the track's end.
    fn new_portrait(&mut self, id: TrackId, sighting: &Sighting, better: Option<&Thumbnail>) -> Option<Portrait> {
        let appearance = sighting.appearance.as_ref()?;
        let is_first = !self.thumbnails.contains_key(&id);
        if !is_first && better.is_none() && sighting.presence != Presence::Ended {
            return None;
        }
        let thumbnail = self.thumbnails.entry(id).or_default();
        if better.is_some() && self.privacy.thumbnails {
            *thumbnail = better.cloned();
        }
        Some(Portrait { descriptor: Some(appearance.descriptor.clone()), thumbnail: thumbnail.clone(), renewed: None })
    }
}
