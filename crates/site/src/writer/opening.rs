//! Bringing a site back from its store, and giving it a configuration.

use super::erasing::RunningErasure;
use super::{Shared, Writer, learning, upkeep};
use crate::clock::utc_now;
use crate::renewal::{self, Renewal};
use crate::store::{Store, StoredTrack};
use crate::totals::TIME_ZONE_NOTE;
use crate::{CameraInfo, Clock, EventLog, Settings, Setup, Timing};
use anyhow::Result;
use jiff::tz::TimeZone;
use reidd_core::domain::{CameraId, Presence, Sighting, Timestamp};
use reidd_core::link::{Learned, Linker, Rules};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

impl Writer {
    /// Also returns the renewal that is left to do.
    pub fn open(mut store: Store, setup: Setup) -> Result<(Self, Renewal)> {
        let Setup { timing, embedder, mot, settings, resumes } = setup;
        let mut renewal = Renewal::default();
        if timing != Timing::Stopped {
            learning::adopt_embedder(&mut store, &*embedder)?;
            renewal::renew_watchlist(&mut store, &*embedder)?;
            renewal = Renewal::new(store.reader())?;
            // The ids that files get must not depend on the machine's speed.
            let max_time = if timing == Timing::Live { renewal::TIME_AT_START } else { Duration::MAX };
            renewal.run_now(&mut store, &*embedder, renewal::TRACKS_AT_START, max_time)?;
        }

        let saved = store.checkpoint;
        let rules = Rules { window_seconds: settings.privacy.match_seconds, ..Rules::new(0, Vec::new()) };
        let mut linker = Linker::new(rules, saved.counters);
        linker.set_metric(learning::stored_metric(&store));
        let learned = learning::stored_learned(&store);
        let readers = Arc::new(store.reader_pool());
        let log = Arc::new(EventLog::new(&store, readers.clone()));
        let mut writer = Self {
            linker,
            shared: Arc::new(Shared { readers, log, index: Default::default(), status: Default::default() }),
            // A clock that was set back while reidd was stopped must not take the timeline with it.
            clock: Clock::start_at(Timestamp(utc_now().0 - saved.to_utc).max(saved.now)),
            retention_clock: match timing {
                Timing::Live | Timing::Recorded => upkeep::resume_retention(&store, settings.privacy)?,
                Timing::Stopped => Clock::start_at(saved.retention_now),
            },
            timing,
            reported: None,
            privacy: settings.privacy,
            mot,
            thumbnails: HashMap::new(),
            stays: BTreeMap::new(),
            changes: Vec::new(),
            last_heartbeat: None,
            last_expiry: None,
            expiry: None,
            erasures: RunningErasure::resume_all(store.reader())?,
            is_stopped: false,
            store,
        };
        if timing == Timing::Stopped {
            writer.linker.restore(Timestamp::default(), learned, std::iter::empty());
        } else {
            writer.restore_stays(resumes)?;
            writer.restore_tracks(learned, resumes)?;
            writer.restore_watchlist()?;
        }
        writer.configure(&settings)?;
        writer.commit()?;
        Ok((writer, renewal))
    }

    /// Puts every track in the search index and hands it on, unless an unfinished erasure has selected it.
    fn index_each_track(&self, mut take: impl FnMut(StoredTrack)) -> Result<()> {
        self.store.reader().each_track(|track| {
            let Sighting { key, first, last, .. } = track.sighting;
            let mut selections = self.erasures.iter().map(RunningErasure::selection);
            if !selections.any(|selection| selection.includes(track.id, key.camera, [first.time, last.time])) {
                self.shared.index.insert(track.id, &track.sighting, track.description);
                take(track);
            }
        })
    }

    /// For a command that searches.
    pub fn fill_search_index(&mut self) -> Result<()> {
        self.index_each_track(|_| {})
    }

    fn restore_tracks(&mut self, learned: Option<Learned>, resumes: bool) -> Result<()> {
        // Files have yet to say what time it is, and until they do every track may be in the window.
        let now = if self.timing == Timing::Live { self.clock.now() } else { Timestamp::default() };
        let mut ended = Vec::new();
        let mut open = Vec::new();
        self.index_each_track(|track| {
            if track.sighting.presence != Presence::Ended {
                open.push(track);
            } else if now.seconds_since(track.sighting.last.time) <= self.privacy.match_seconds {
                ended.push(StoredTrack { thumbnail: None, ..track });
            }
        })?;
        ended.sort_by_key(|track| track.sighting.last.time);
        self.linker.restore(now, learned, ended.into_iter().map(StoredTrack::into_track));
        for person in self.store.reader().annotated_people()? {
            self.linker.protect(person);
        }

        let cameras: BTreeSet<_> = open.iter().map(|track| track.sighting.key.camera).collect();
        for mut track in open {
            if track.sighting.appearance.is_some() {
                self.thumbnails.insert(track.id, track.thumbnail.take());
            }
            self.linker.resume(track.into_track());
        }
        if !resumes {
            for camera in cameras {
                self.linker.end_tracks_in(self.store.checkpoint.now, camera);
            }
        }
        Ok(())
    }

    /// Returns the number of each camera.
    pub fn configure(&mut self, settings: &Settings) -> Result<Vec<CameraId>> {
        let Settings { cameras, walks, privacy, time_zone } = settings;
        let names: Vec<_> = cameras.iter().map(|(name, _)| name.as_str()).collect();
        let ids = self.number_cameras(&names)?;
        let rules = Rules::new(ids.len(), walks.clone()).renumbered(|place| ids[place.0]);
        self.linker.set_rules(Rules { window_seconds: privacy.match_seconds, ..rules });
        self.privacy = *privacy;
        if self.timing != Timing::Stopped {
            let zone = time_zone.clone().unwrap_or_else(TimeZone::system);
            self.store.notes.set(TIME_ZONE_NOTE, zone.iana_name().unwrap_or_default());
        }

        let mut status = self.shared.status.lock();
        let before = std::mem::take(&mut status.cameras);
        for (&id, (name, label)) in ids.iter().zip(cameras.iter().cloned()) {
            let known = before.get(&id);
            let up = known.is_some_and(|camera| camera.up);
            let down = known.and_then(|camera| camera.down.clone());
            status.cameras.insert(id, CameraInfo { id, name, label, up, down });
        }
        Ok(ids)
    }

    pub fn number_cameras(&mut self, names: &[&str]) -> Result<Vec<CameraId>> {
        let ids = self.store.number_cameras(names.iter().copied())?;
        if let Some(mot) = &mut self.mot {
            for (&id, name) in ids.iter().zip(names) {
                mot.add_camera(id, name)?;
            }
        }
        Ok(ids)
    }
}
