//! Turns sightings into events, and keeps what is learned from them.

use super::allowance::Allowance;
use super::appearance::AppearanceModel;
use super::cohort::{Cohort, SAMPLE};
use super::gallery::{Gallery, Track};
use super::index::{Rebuild, Rebuilt};
use super::learned::Learned;
use super::metric::Metric;
use super::normalisation::Query;
use super::review::review_allowance;
use super::rules::Rules;
use super::suggestions::Suggestion;
use super::transit::Transit;
use super::watchlist::Watchlist;
use super::window::Window;
use crate::domain::{
    CameraId, Counters, Event, EventKind, PersonId, Presence, Sighting, Subject, Timestamp, TrackId, TrackKey, WatchId,
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A tracker repeats itself well within this many seconds, so after them its machine has gone.
const SILENCE: f32 = 300.0;
/// The most people beside a new track that it is compared with, to learn how alike strangers look.
const COMPANIONS: usize = 12;

pub(super) struct Open {
    /// `None` once it has been erased.
    pub id: Option<TrackId>,
    heard: Timestamp,
}

pub struct Linker {
    pub(super) rules: Rules,
    counters: Counters,
    pub(super) open: BTreeMap<TrackKey, Open>,
    pub(super) gallery: Gallery,
    /// Those whom an operator has named or held. Their pinned tracks may have left the gallery.
    pub(super) protected: BTreeSet<PersonId>,
    pub(super) appearance: AppearanceModel,
    pub(super) transit: Transit,
    pub(super) window: Window,
    pub(super) watchlist: Watchlist,
    pub(super) allowance: Allowance,
    /// The length of the embedder's vectors.
    pub(super) width: Option<usize>,
    /// The time of what is being handled. It steps back when sightings come late.
    pub(super) now: Timestamp,
    /// When silent tracks were last looked for.
    swept: Timestamp,
    events: Vec<Event>,
    pub(super) suggestions: Vec<Suggestion>,
    pub(super) staff: Vec<(TrackId, WatchId)>,
}

impl Linker {
    pub fn new(rules: Rules, counters: Counters) -> Self {
        let mut transit = Transit::default();
        transit.set_rules(&rules);
        Self {
            rules,
            counters,
            open: BTreeMap::new(),
            gallery: Gallery::default(),
            protected: BTreeSet::new(),
            appearance: AppearanceModel::default(),
            transit,
            window: Window::default(),
            watchlist: Watchlist::default(),
            allowance: review_allowance(),
            width: None,
            now: Timestamp::default(),
            swept: Timestamp(i64::MIN),
            events: Vec::new(),
            suggestions: Vec::new(),
            staff: Vec::new(),
        }
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.transit.set_rules(&rules);
        self.rules = rules;
    }

    /// Takes up where an earlier run left off. `tracks` have ended, and come oldest first.
    pub fn restore(&mut self, now: Timestamp, learned: Option<Learned>, tracks: impl Iterator<Item = Track>) {
        if let Some(Learned { means, calibrations, traffic }) = learned {
            self.appearance.normalisation.restore(means);
            self.appearance.cohorts = calibrations.map(Cohort::new);
            self.transit.traffic = traffic;
            self.width = self.appearance.normalisation.width();
        }
        let mut latest = VecDeque::new();
        for mut track in tracks {
            let id = track.id;
            let Some(verdict) = track.verdict.take() else { continue };
            track.sighting.presence = Presence::Ended;
            self.admit(track);
            self.gallery.assign(id, verdict);
            self.gallery.close(id, self.rules.max_tracks);
            latest.push_back(id);
            latest.drain(..latest.len().saturating_sub(SAMPLE));
        }
        self.expire(now);
        for track in latest.into_iter().filter_map(|id| self.gallery.get(id)) {
            self.appearance.add_to_cohort(track, &self.gallery);
        }
    }

    pub fn learned(&self) -> Learned {
        let calibrations = self.appearance.cohorts.each_ref().map(|cohort| cohort.calibration);
        Learned { means: self.appearance.normalisation.stored(), calibrations, traffic: self.transit.traffic.clone() }
    }

    /// Forgets what was learned about a camera that was moved or re-aimed.
    pub fn reset_camera(&mut self, camera: CameraId) {
        self.appearance.normalisation.forget(Some(camera));
        self.transit.traffic.forget(camera);
        self.appearance.refresh();
        self.window.forget_visits_to(camera);
    }

    /// One for vectors of another length is not used.
    pub fn set_metric(&mut self, metric: Option<Metric>) {
        self.gallery.clear_caches();
        self.appearance.set_metric(metric, &self.gallery);
        self.window.forget_pairs();
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// The numbers of tracks and of people that can be matched.
    pub fn gallery_size(&self) -> (usize, usize) {
        self.gallery.size()
    }

    pub fn open_tracks(&self) -> impl Iterator<Item = (TrackKey, TrackId, Option<PersonId>)> {
        self.open.iter().filter_map(|(&key, open)| open.id.map(|id| (key, id, self.gallery.track(id).person())))
    }

    /// `None` unless the track is open, and has not been erased.
    pub fn track_id(&self, key: TrackKey) -> Option<TrackId> {
        self.open.get(&key)?.id
    }

    /// Work on the index, to be run on any thread. There is none until the last has been finished.
    pub fn take_rebuild(&mut self) -> Option<Rebuild> {
        self.gallery.index.take_rebuild()
    }

    pub fn finish_rebuild(&mut self, rebuilt: Rebuilt) {
        self.gallery.index.finish_rebuild(rebuilt);
    }

    /// The events since the last call, in order.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Adds an event to the stream, and returns its `seq`.
    pub fn announce(&mut self, time: Timestamp, kind: EventKind) -> u64 {
        self.counters.seq += 1;
        self.events.push(Event { seq: self.counters.seq, time, kind });
        self.counters.seq
    }

    /// Forgets the tracks that are too old to be matched, and ends those whose tracker has fallen silent.
    pub fn expire(&mut self, now: Timestamp) {
        self.now = now;
        if now.seconds_since(self.swept) >= SILENCE / 100.0 {
            self.swept = now;
            for open in self.open.values_mut() {
                open.heard = open.heard.min(now);
            }
            self.end_tracks(|_, open| now.seconds_since(open.heard) > SILENCE);
            self.appearance.prune(&self.gallery);
            self.watchlist.matched.retain(|&id| self.gallery.get(id).is_some());
        }
        self.gallery.index.pass_time(now);
        self.gallery.expire(now.plus(-self.rules.window_seconds), self.rules.max_tracks);
    }

    /// For a camera whose tracker has gone.
    pub fn end_tracks_in(&mut self, now: Timestamp, camera: CameraId) {
        self.now = now;
        self.end_tracks(|key, _| key.camera == camera);
    }

    fn end_tracks(&mut self, chosen: impl FnMut(&TrackKey, &mut Open) -> bool) {
        for id in self.open.extract_if(.., chosen).filter_map(|(_, open)| open.id).collect::<Vec<_>>() {
            let Track { sighting, verdict, .. } = self.gallery.track(id);
            self.admit(Track::new(id, Sighting { presence: Presence::Ended, ..sighting.clone() }, *verdict));
            self.close(id);
        }
    }

    /// Takes back a track that was open when an earlier run ended.
    pub fn resume(&mut self, mut track: Track) {
        let id = track.id;
        let verdict = track.verdict.take();
        self.open.insert(track.sighting.key, Open { id: Some(id), heard: Timestamp::NEVER });
        self.admit(track);
        if let Some(verdict) = verdict {
            self.gallery.assign(id, verdict);
        }
    }

    /// Takes the sightings of one frame, and returns the id of each one's track: `None` for one that was erased.
    pub fn observe(&mut self, now: Timestamp, sightings: Vec<Sighting>) -> Vec<(TrackKey, Option<TrackId>)> {
        self.now = now;
        let ended: Vec<_> =
            sightings.iter().filter(|seen| seen.presence == Presence::Ended).map(|seen| seen.key).collect();
        let tracks: Vec<_> = sightings.into_iter().map(|sighting| (sighting.key, self.record(sighting))).collect();
        self.expire(now);
        self.decide_together(tracks.iter().filter_map(|&(_, id)| id).collect());
        for key in ended {
            if let Some(id) = self.open.remove(&key).and_then(|open| open.id) {
                self.close(id);
            }
        }
        self.review_due();
        tracks
    }

    pub(super) fn new_person(&mut self) -> PersonId {
        self.counters.person += 1;
        PersonId(self.counters.person)
    }

    /// Puts a track in the gallery, without its vector if that is of another model than the rest. Returns what it
    /// replaces, and what to search by.
    fn admit(&mut self, mut track: Track) -> (Option<Box<Track>>, Option<Query>) {
        let width = track.sighting.appearance.as_ref().map(|appearance| appearance.descriptor.values().len());
        if width.is_some() && width != self.width {
            if self.gallery.has_vectors() {
                track.sighting.appearance = None;
            } else if std::mem::replace(&mut self.width, width).is_some() {
                self.appearance.forget_all();
                self.window.forget_pairs();
            }
        }
        self.appearance.forget_view(track.id);
        let query = self.appearance.normalisation.query(&track);
        let before = self.gallery.put(track, query.as_ref().map(|query| query.hash));
        (before, query)
    }

    fn record(&mut self, sighting: Sighting) -> Option<TrackId> {
        let Sighting { key, first, .. } = sighting;
        let heard = self.now.max(self.swept);
        let is_new = !self.open.contains_key(&key);
        self.counters.track += u64::from(is_new);
        let open = self.open.entry(key).or_insert(Open { id: Some(TrackId(self.counters.track)), heard });
        open.heard = heard;
        let id = open.id?;
        let verdict = self.gallery.get(id).and_then(|track| track.verdict);
        let (before, query) = self.admit(Track::new(id, sighting, verdict));
        let track = self.gallery.track(id);
        if let Some(before) = before.filter(|before| before.crops() < track.crops()) {
            self.appearance.normalisation.learn_change(&before, track);
        }
        if is_new {
            let subject = Subject { rect: first.rect, ..track.subject() };
            self.transit.count_start(key.camera, self.now);
            self.announce(first.time, EventKind::TrackStarted(subject));
        }
        if let Some(query) = query {
            self.search(id, query);
        }
        Some(id)
    }

    fn close(&mut self, id: TrackId) {
        let track = self.gallery.track(id);
        let subject = track.subject();
        let started = track.sighting.first.time;
        let last_seen = track.sighting.last.time;
        let person = track.person().unwrap_or_else(|| self.give_new_person(id));
        self.announce(last_seen, EventKind::TrackEnded { subject, person, started, last_seen });
        self.gallery.close(id, self.rules.max_tracks);
    }

    /// Learns from a track that has just had its first answer.
    pub(super) fn learn_look(&mut self, id: TrackId, person: PersonId) {
        let track = self.gallery.track(id);
        let alike =
            |other: &Track| other.id != id && (other.camera(), other.is_grey()) == (track.camera(), track.is_grey());
        if !self.gallery.tracks_of(person).any(alike) {
            self.appearance.learn_person(track, &self.gallery);
        }
        let others = self.gallery.current_in(track.camera(), COMPANIONS);
        let others = others.filter(|other| other.verdict.is_some() && alike(other));
        let strangers = others.filter(|other| self.transit.excludes(&other.sighting, &track.sighting));
        let pairs = strangers.take(COMPANIONS).map(|other| [id, other.id]).collect();
        let cohort = &mut self.appearance.cohorts[usize::from(track.is_grey())];
        cohort.learn_strangers(pairs, &self.gallery, &self.appearance.normalisation);
    }
}
