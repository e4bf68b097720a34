//! Turns sightings into events, and keeps what is learned from them.

use super::crowd::{Crowd, SAMPLE};
use super::evidence::Evidence;
use super::gallery::{Gallery, Track};
use super::index::{Rebuild, Rebuilt};
use super::learned::Learned;
use super::looks::Looks;
use super::metric::Metric;
use super::rules::Rules;
use super::traffic::Origin;
use super::transit::Transit;
use crate::domain::{
    CameraId, Counters, Event, Happening, PersonId, Presence, RevisionReason, Sighting, Subject, Timestamp, TrackId,
    TrackKey,
};
use std::collections::{BTreeMap, BTreeSet};

/// A tracker repeats itself well within this many seconds, so after them its machine has gone.
const SILENCE: f32 = 300.0;
/// The index is searched again when a track has this many times the crops that it was last searched with.
const SEARCH_GROWTH: u32 = 3;
/// The most people beside a new track that it is compared with, to learn how alike strangers look.
const COMPANIONS: usize = 12;

pub(super) struct Open {
    /// `None` once it has been erased.
    pub id: Option<TrackId>,
    heard: Timestamp,
    /// What the index gave when the track had `searched_crops`.
    pub lookalikes: Vec<TrackId>,
    searched_crops: u32,
    /// How the transit times have it, so far.
    pub counted: Option<Vec<Origin>>,
}

pub struct Linker {
    pub(super) rules: Rules,
    counters: Counters,
    pub(super) open: BTreeMap<TrackKey, Open>,
    pub(super) gallery: Gallery,
    /// Those whom an operator has named or held. Their pinned tracks may have left the gallery.
    pub(super) protected: BTreeSet<PersonId>,
    pub(super) looks: Looks,
    pub(super) transit: Transit,
    /// In colour, and in grey.
    pub(super) crowds: [Crowd; 2],
    /// The length of the embedder's vectors.
    pub(super) width: Option<usize>,
    /// The time of what is being handled. It steps back when sightings come late.
    pub(super) now: Timestamp,
    /// When silent tracks were last looked for.
    swept: Timestamp,
    events: Vec<Event>,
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
            looks: Looks::default(),
            transit,
            crowds: Default::default(),
            width: None,
            now: Timestamp::default(),
            swept: Timestamp(i64::MIN),
            events: Vec::new(),
        }
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.transit.set_rules(&rules);
        self.rules = rules;
    }

    /// Takes up where an earlier run left off. `tracks` have ended, and come oldest first.
    pub fn restore(&mut self, now: Timestamp, learned: Option<Learned>, tracks: impl Iterator<Item = Track>) {
        if let Some(Learned { means, calibrations, traffic }) = learned {
            self.looks.restore(means);
            (self.crowds, self.transit.traffic, self.width) =
                (calibrations.map(Crowd::new), traffic, self.looks.width());
        }
        let mut latest = std::collections::VecDeque::new();
        for mut track in tracks {
            let (id, Some(verdict)) = (track.id, track.verdict.take()) else { continue };
            track.sighting.presence = Presence::Ended;
            self.admit(track);
            self.gallery.assign(id, verdict);
            self.gallery.close(id, self.rules.max_tracks);
            latest.push_back(id);
            latest.drain(..latest.len().saturating_sub(SAMPLE));
        }
        self.expire(now);
        for track in latest.into_iter().filter_map(|id| self.gallery.get(id)) {
            self.crowds[usize::from(track.is_grey())].add(track, &self.gallery, &self.looks);
        }
    }

    pub fn learned(&self) -> Learned {
        let calibrations = self.crowds.each_ref().map(|crowd| crowd.calibration);
        Learned { means: self.looks.stored(), calibrations, traffic: self.transit.traffic.clone() }
    }

    /// Forgets what was learned about a camera that was moved or re-aimed.
    pub fn reset_camera(&mut self, camera: CameraId) {
        self.looks.forget(Some(camera));
        self.transit.traffic.forget(camera);
    }

    /// One for vectors of another length is not used.
    pub fn set_metric(&mut self, metric: Option<Metric>) {
        self.looks.set_metric(metric);
        self.gallery.clear_caches();
        for crowd in &mut self.crowds {
            crowd.rescale(&self.gallery, &self.looks);
        }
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
    pub fn announce(&mut self, time: Timestamp, happening: Happening) -> u64 {
        self.counters.seq += 1;
        self.events.push(Event { seq: self.counters.seq, time, happening });
        self.counters.seq
    }

    /// Forgets the tracks that are out of the window, and ends those whose tracker has fallen silent.
    pub fn expire(&mut self, now: Timestamp) {
        self.now = now;
        if now.seconds_since(self.swept) >= SILENCE / 100.0 {
            self.swept = now;
            self.open.values_mut().for_each(|open| open.heard = open.heard.min(now));
            self.end_tracks(|_, open| now.seconds_since(open.heard) > SILENCE);
            self.crowds.iter_mut().for_each(|crowd| crowd.prune(&self.gallery));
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
        let (id, verdict) = (track.id, track.verdict.take());
        let open =
            Open { id: Some(id), heard: Timestamp::NEVER, lookalikes: Vec::new(), searched_crops: 0, counted: None };
        self.open.insert(track.sighting.key, open);
        self.admit(track);
        verdict.into_iter().for_each(|verdict| self.gallery.assign(id, verdict));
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
        tracks
    }

    pub(super) fn evidence(&self) -> Evidence<'_> {
        Evidence { gallery: &self.gallery, looks: &self.looks, transit: &self.transit, crowds: &self.crowds }
    }

    pub(super) fn new_person(&mut self) -> PersonId {
        self.counters.person += 1;
        PersonId(self.counters.person)
    }

    /// Puts a track in the gallery, without its vector if that is of another model than the rest. Returns what it
    /// replaces.
    fn admit(&mut self, mut track: Track) -> Option<Box<Track>> {
        let width = track.sighting.appearance.as_ref().map(|appearance| appearance.descriptor.values().len());
        if width.is_some() && width != self.width {
            if self.gallery.has_vectors() {
                track.sighting.appearance = None;
            } else if std::mem::replace(&mut self.width, width).is_some() {
                self.looks.forget(None);
                self.crowds = Default::default();
            }
        }
        let code = self.looks.code(&track);
        self.gallery.put(track, code)
    }

    fn record(&mut self, sighting: Sighting) -> Option<TrackId> {
        let (key, first, heard) = (sighting.key, sighting.first, self.now.max(self.swept));
        let is_new = !self.open.contains_key(&key);
        self.counters.track += u64::from(is_new);
        let new = Open {
            id: Some(TrackId(self.counters.track)),
            heard,
            lookalikes: Vec::new(),
            searched_crops: 0,
            counted: None,
        };
        let open = self.open.entry(key).or_insert(new);
        open.heard = heard;
        let (id, searched_crops) = (open.id?, open.searched_crops);
        let before = self.admit(Track::new(id, sighting, self.gallery.get(id).and_then(|track| track.verdict)));
        let track = self.gallery.track(id);
        if let Some(before) = before.filter(|before| before.crops() < track.crops()) {
            self.looks.learn_change(&before, track);
        }
        if track.crops() > 0 && track.crops() >= searched_crops.saturating_mul(SEARCH_GROWTH) {
            let found = (self.lookalikes(track), track.crops());
            self.open.entry(key).and_modify(|open| (open.lookalikes, open.searched_crops) = found);
        }
        if is_new {
            let subject = Subject { rect: first.rect, ..track.subject() };
            self.transit.count_start(key.camera, self.now);
            self.announce(first.time, Happening::TrackStarted(subject));
        }
        Some(id)
    }

    fn close(&mut self, id: TrackId) {
        let track = self.gallery.track(id);
        let (subject, started, last_seen) = (track.subject(), track.sighting.first.time, track.sighting.last.time);
        let person = track.person().unwrap_or_else(|| self.give_new_person(id, RevisionReason::Evidence));
        self.announce(last_seen, Happening::TrackEnded { subject, person, started, last_seen });
        self.gallery.close(id, self.rules.max_tracks);
    }

    /// Learns from a track that has just had its first answer.
    pub(super) fn learn_look(&mut self, id: TrackId, person: PersonId) {
        let track = self.gallery.track(id);
        let alike = |other: &Track| (other.camera(), other.is_grey()) == (track.camera(), track.is_grey());
        let crowd = &mut self.crowds[usize::from(track.is_grey())];
        if !self.gallery.tracks_of(person).any(|other| other.id != id && alike(other)) {
            self.looks.learn(track);
            crowd.add(track, &self.gallery, &self.looks);
        }
        let others = self.gallery.current_in(track.camera(), COMPANIONS);
        let others = others.filter(|other| other.id != id && other.verdict.is_some() && alike(other));
        let strangers = others.filter(|other| self.transit.excludes(&other.sighting, &track.sighting));
        crowd.learn_strangers(
            strangers.take(COMPANIONS).map(|other| [id, other.id]).collect(),
            &self.gallery,
            &self.looks,
        );
    }
}
