//! Bringing a site back from its store, and giving it a configuration.

use super::catalogue::Catalogue;
use super::health::CameraInfo;
use super::learning::EMBEDDER;
use super::recorder::Recorder;
use super::renewing::Renewal;
use super::{PhotoReader, Shared, Site};
use crate::Clock;
use crate::MotFiles;
use crate::Privacy;
use crate::store::{Store, StoredTrack};
use anyhow::Result;
use reidd_core::domain::{CameraId, Presence, Sighting, Subject, Timestamp};
use reidd_core::link::{Linker, Rules, Track, Verdict, Walk};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, RwLock};

const RESUMES: &str = "resumes";

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// Time is the host's monotonic clock.
    Live,
    /// Time is what the reports say.
    Recorded,
    /// A command has opened the store. It shows times as the last daemon did, whatever the host's clock says now.
    Stopped,
}

pub struct Setup {
    pub timing: Timing,
    /// The fingerprint of the embedder whose vectors will come. `None` keeps the last one.
    pub embedder: Option<String>,
    pub photos: PhotoReader,
    pub mot: Option<MotFiles>,
    pub settings: Settings,
    /// Whether open tracks go on, because other machines follow them. `None` does as the last daemon would.
    pub resumes: Option<bool>,
}

/// What a reload can change.
#[derive(Clone, Default)]
pub struct Settings {
    /// Names and labels.
    pub cameras: Vec<(String, Option<String>)>,
    /// With cameras numbered by their place in `cameras`.
    pub walks: Vec<Walk>,
    pub privacy: Privacy,
}

impl StoredTrack {
    pub(super) fn subject(&self) -> Subject {
        let Sighting { key, last, .. } = self.sighting;
        Subject { camera: key.camera, track: self.id, rect: last.rect, description: self.description }
    }

    fn into_track(self) -> Track {
        let verdict = self.verdict();
        Track::new(self.id, self.sighting, verdict)
    }

    pub(super) fn verdict(&self) -> Option<Verdict> {
        Some(Verdict { person: self.person?, seq: self.verdict_seq, pinned: self.pinned })
    }
}

impl Site {
    pub fn open(mut store: Store, Setup { timing, embedder, photos, mot, settings, resumes }: Setup) -> Result<Self> {
        // A clock that was set back while reidd was stopped must not take the timeline with it.
        let utc = jiff::Timestamp::now().as_microsecond();
        let clock = Clock::start_at(Timestamp(utc - store.mark.to_utc).max(store.mark.now));
        // Files have yet to say what time it is, and nothing may expire until they do.
        let now = if timing == Timing::Live { clock.now() } else { Timestamp::default() };
        let is_named = embedder.is_some();
        let fingerprint = embedder.or(store.note(EMBEDDER).map(str::to_owned)).unwrap_or_default();
        let (learned, metric) = super::learning::recall(&mut store, &fingerprint)?;
        let mut renewal = Renewal::new(&store)?;
        if is_named {
            renewal.begin(&mut store, &photos, &fingerprint, timing)?;
        }

        let (mut catalogue, mut tracks, mut open) = (Catalogue::default(), Vec::new(), Vec::new());
        store.each_track(|stored| {
            catalogue.put(stored.id, &stored.sighting, stored.description);
            if stored.sighting.presence != Presence::Ended {
                open.push(stored);
            } else if now.seconds_since(stored.sighting.last.time) <= settings.privacy.match_seconds {
                tracks.push(StoredTrack { thumbnail: None, ..stored });
            }
        })?;

        tracks.sort_by_key(|track| track.sighting.last.time);
        let rules = Rules { window_seconds: settings.privacy.match_seconds, ..Rules::new(0, Vec::new()) };
        let mut linker = Linker::new(rules, store.mark.counters);
        linker.set_metric(metric);
        linker.restore(now, learned, tracks.into_iter().map(StoredTrack::into_track));

        let mut recorder = Recorder::new(linker, clock, timing, mot);
        recorder.upkeep.renewal = renewal;
        let resumes = resumes.unwrap_or(store.note(RESUMES).is_some());
        store.set_note(RESUMES, if resumes { "true" } else { "" }.to_owned());
        let cameras: BTreeSet<_> = open.iter().map(|track| track.sighting.key.camera).collect();
        for mut track in open {
            recorder.thumbnails.extend(track.sighting.appearance.is_some().then(|| (track.id, track.thumbnail.take())));
            recorder.linker.resume(track.into_track());
        }
        cameras
            .into_iter()
            .filter(|_| !resumes)
            .for_each(|camera| recorder.linker.end_tracks_in(store.mark.now, camera));
        let site = Self(Arc::new(Shared {
            id: store.site.clone(),
            folder: store.folder.clone(),
            recorder: Mutex::new(recorder),
            catalogue: RwLock::new(catalogue),
            store: Mutex::new(store),
            logged: Default::default(),
            removals: Default::default(),
            photos,
            views: Default::default(),
        }));
        site.configure(&settings)?;
        site.commit(&mut site.recorder())?;
        Ok(site)
    }

    /// Returns the number of each camera.
    pub fn configure(&self, Settings { cameras, walks, privacy }: &Settings) -> Result<Vec<CameraId>> {
        let mut recorder = self.recorder();
        let ids = self.store().number_cameras(cameras.iter().map(|(name, _)| name.as_str()))?;
        let rules = Rules::new(ids.len(), walks.clone()).renumbered(|place| ids[place.0]);
        recorder.linker.set_rules(Rules { window_seconds: privacy.match_seconds, ..rules });
        recorder.privacy = *privacy;
        let before = std::mem::take(&mut recorder.cameras);
        for (&id, (name, label)) in ids.iter().zip(cameras.iter().cloned()) {
            recorder.mot.iter_mut().try_for_each(|mot| mot.add_camera(id, &name))?;
            let (up, down) = before.get(&id).map(|camera| (camera.up, camera.down.clone())).unwrap_or_default();
            recorder.cameras.insert(id, CameraInfo { id, name, label, up, down });
        }
        Ok(ids)
    }

    /// For a camera that is not configured.
    pub fn number_camera(&self, name: &str) -> Result<CameraId> {
        let mut recorder = self.recorder();
        let id = self.store().number_cameras([name])?[0];
        recorder.mot.iter_mut().try_for_each(|mot| mot.add_camera(id, name)).map(|()| id)
    }

    pub fn clock(&self) -> Clock {
        self.recorder().clock
    }
}
