//! Takes the cameras' reports through the linker into the store.

use super::{CameraInfo, POISONED, Site, Timing};
use crate::Clock;
use crate::MotFiles;
use crate::Privacy;
use crate::store::{Change, Mark, Portrait, Store};
use crate::wire::{self, Body, Health};
use anyhow::Result;
use reidd_core::domain::{CameraId, Happening, Presence, Sighting, Thumbnail, Timestamp, TrackId, TrackKey};
use reidd_core::link::Linker;
use reidd_core::report::{News, Report};
use std::collections::{BTreeMap, HashMap};

/// Less drift than this, in microseconds, is ignored, so that one moment is always printed the same way.
const CLOCK_STEP: i64 = 1_000_000;

pub(super) struct Recorder {
    pub linker: Linker,
    pub clock: Clock,
    pub timing: Timing,
    /// Of the latest report.
    reported: Option<Timestamp>,
    pub privacy: Privacy,
    pub cameras: BTreeMap<CameraId, CameraInfo>,
    pub health: Health,
    pub last_beat: Option<Timestamp>,
    pub upkeep: super::upkeep::Rounds,
    pub mot: Option<MotFiles>,
    /// Of the open tracks that have a stored portrait.
    pub thumbnails: HashMap<TrackId, Option<Thumbnail>>,
    /// Since the last commit, less the linker's events.
    pub changes: Vec<Change>,
}

impl Recorder {
    pub fn new(linker: Linker, clock: Clock, timing: Timing, mot: Option<MotFiles>) -> Self {
        let (reported, privacy, cameras, health, last_beat, upkeep, thumbnails, changes) = Default::default();
        Self { linker, clock, timing, reported, privacy, cameras, health, last_beat, upkeep, mot, thumbnails, changes }
    }

    pub fn now(&self) -> Timestamp {
        self.known_time().unwrap_or_else(|| self.clock.now())
    }

    /// `None` until files have said what time it is. Nothing may expire before then.
    pub fn known_time(&self) -> Option<Timestamp> {
        if self.timing == Timing::Live { Some(self.clock.now()) } else { self.reported }
    }

    pub fn announce(&mut self, happening: Happening) {
        self.linker.announce(self.now(), happening);
    }

    fn take(&mut self, Report { camera, time, news }: Report) -> Result<()> {
        self.reported = Some(time);
        let (happening, down) = match news {
            News::Broken(error) => return Err(error),
            News::Up => (Happening::CameraUp(camera), None),
            News::Down(failure) => (Happening::CameraDown(camera, failure.reason), Some(failure)),
            News::Tracks { frame, size, step, thumbnails } => {
                self.mot.iter_mut().try_for_each(|mot| mot.trace(camera, frame, size, &step.traces))?;
                self.observe(time, step.sightings, thumbnails);
                return Ok(());
            }
        };
        // Any that are open are those of an edge that died or fell silent.
        self.linker.end_tracks_in(time, camera);
        self.linker.announce(time, happening);
        self.cameras.entry(camera).and_modify(|camera| (camera.up, camera.down) = (down.is_none(), down));
        Ok(())
    }

    fn observe(&mut self, time: Timestamp, sightings: Vec<Sighting>, thumbnails: Vec<(TrackKey, Thumbnail)>) {
        let tracks = self.linker.observe(time, sightings.clone());
        self.mot.iter_mut().for_each(|mot| mot.identify(&tracks, &[]));
        for sighting in sightings {
            let Some(&(_, Some(id))) = tracks.iter().find(|(key, _)| *key == sighting.key) else { continue };
            let better = thumbnails.iter().find(|(key, _)| *key == sighting.key).map(|(_, jpeg)| jpeg.clone());
            let (ended, stored) = (sighting.presence == Presence::Ended, self.thumbnails.contains_key(&id));
            // A portrait is the largest thing written, so one that has only gained a few crops waits for the end.
            let portrait = sighting.appearance.as_ref().filter(|_| ended || !stored || better.is_some()).map(|look| {
                let thumbnail = self.thumbnails.entry(id).or_default();
                *thumbnail = better.filter(|_| self.privacy.thumbnails).or(thumbnail.take());
                Portrait { descriptor: Some(look.descriptor.clone()), thumbnail: thumbnail.clone() }
            });
            self.changes.push(Change::Track(id, sighting, portrait));
        }
    }

    /// All that has happened since the last call, as the store takes it.
    pub fn drain(&mut self, store: &Store) -> (Vec<Change>, Mark) {
        let measured = jiff::Timestamp::now().as_microsecond() - self.clock.now().0;
        let to_utc = match self.timing {
            Timing::Recorded => 0,
            Timing::Live if (measured - store.mark.to_utc).abs() > CLOCK_STEP => measured,
            Timing::Live | Timing::Stopped => store.mark.to_utc,
        };
        let (events, mut changes) = (self.linker.take_events(), std::mem::take(&mut self.changes));
        self.mot.iter_mut().for_each(|mot| mot.identify(&[], &events));
        let name = |camera| store.cameras()[&camera].clone();
        changes.extend(
            events.iter().map(|event| Change::Event(wire::Event::new(event, &store.site, to_utc, name, &self.health))),
        );
        (changes, Mark { counters: self.linker.counters(), now: self.now(), to_utc })
    }
}

impl Site {
    pub fn set_timing(&self, timing: Timing) {
        let mut recorder = self.recorder();
        if std::mem::replace(&mut recorder.timing, timing) != timing {
            recorder.reported = None;
        }
    }

    /// Links, and makes the result durable, in one commit with the `notes`.
    pub fn record(&self, reports: impl IntoIterator<Item = Report>, notes: Vec<(String, String)>) -> Result<()> {
        let mut recorder = self.recorder();
        let taken = reports.into_iter().try_for_each(|report| {
            recorder.take(report)?;
            // Done in step with files, so that their ids do not depend on the machine's speed.
            while let Some(rebuild) =
                (recorder.timing == Timing::Recorded).then(|| recorder.linker.take_rebuild()).flatten()
            {
                recorder.linker.finish_rebuild(rebuild.run());
            }
            Ok(())
        });
        self.commit_with(&mut recorder, notes).and(taken)
    }

    pub(super) fn commit(&self, recorder: &mut Recorder) -> Result<()> {
        self.commit_with(recorder, Vec::new())
    }

    fn commit_with(&self, recorder: &mut Recorder, notes: Vec<(String, String)>) -> Result<()> {
        let (changes, mark) = recorder.drain(&self.store());
        if !changes.is_empty() {
            let mut catalogue = self.0.catalogue.write().expect(POISONED);
            for change in &changes {
                match change {
                    Change::Track(id, sighting, portrait) => catalogue.update(*id, sighting, portrait.is_some()),
                    Change::Event(wire::Event { body: Body::TrackEnded { about, .. }, .. }) => {
                        recorder.thumbnails.remove(&about.track);
                        catalogue.end(about.track);
                    }
                    Change::Event(_) => {}
                }
            }
        }
        let mut store = self.store();
        let spoke = mark.counters.seq > store.mark.counters.seq;
        notes.into_iter().for_each(|(key, value)| store.set_note(&key, value));
        store.commit(changes, mark)?;
        if spoke {
            self.0.logged.notify_all();
        }
        Ok(())
    }
}
