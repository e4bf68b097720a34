//! The tracks that can still be matched, and the people that they belong to.

use super::index::Index;
use crate::domain::{Descriptor, PersonId, Sighting, Subject, Timestamp, TrackId};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Seconds for which an ended track can be matched.
const WINDOW: f32 = 12.0 * 3600.0;
const MAX_ENDED_TRACKS: usize = 200_000;
/// Ended tracks kept for each person.
const MAX_VIEWS: usize = 32;
const NEIGHBOURS: usize = 24;
/// The last tracks to end are always candidates: time and place may speak for them where appearance is faint.
const LATEST: usize = 24;

pub struct Track {
    pub id: TrackId,
    pub sighting: Sighting,
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy)]
pub struct Verdict {
    pub person: PersonId,
    /// Of the event that announced it.
    pub seq: u64,
}

impl Track {
    pub fn subject(&self) -> Subject {
        let description = self.sighting.appearance.as_ref().and_then(|appearance| appearance.description);
        Subject { camera: self.sighting.key.camera, track: self.id, rect: self.sighting.last.rect, description }
    }

    pub fn person(&self) -> Option<PersonId> {
        self.verdict.map(|verdict| verdict.person)
    }
}

#[derive(Default)]
pub struct Gallery {
    tracks: BTreeMap<TrackId, Track>,
    people: BTreeMap<PersonId, Vec<TrackId>>,
    open: BTreeSet<TrackId>,
    /// With when each ended, oldest first.
    ended: VecDeque<(Timestamp, TrackId)>,
    index: Index,
}

impl Gallery {
    pub fn track(&self, id: TrackId) -> &Track {
        &self.tracks[&id]
    }

    pub fn tracks_of(&self, person: PersonId) -> impl Iterator<Item = &Track> + Clone {
        self.people.get(&person).into_iter().flatten().map(|id| &self.tracks[id])
    }

    fn open_tracks(&self) -> impl Iterator<Item = &Track> {
        self.open.iter().map(|id| &self.tracks[id])
    }

    /// The open tracks, and the last to end.
    pub fn current_tracks(&self) -> impl Iterator<Item = &Track> {
        self.open_tracks().chain(self.latest().filter_map(|id| self.tracks.get(&id)))
    }

    fn latest(&self) -> impl Iterator<Item = TrackId> {
        self.ended.iter().rev().take(LATEST).map(|&(_, id)| id)
    }

    pub fn update(&mut self, id: TrackId, sighting: Sighting) {
        let verdict = self.tracks.get(&id).and_then(|track| track.verdict);
        self.tracks.insert(id, Track { id, sighting, verdict });
        self.open.insert(id);
    }

    pub fn assign(&mut self, id: TrackId, verdict: Verdict) {
        self.leave_person(id);
        self.people.entry(verdict.person).or_default().push(id);
        self.tracks.entry(id).and_modify(|track| track.verdict = Some(verdict));
    }

    fn leave_person(&mut self, id: TrackId) {
        let Some(person) = self.tracks.get(&id).and_then(Track::person) else { return };
        if self.people.get_mut(&person).is_some_and(|tracks| {
            tracks.retain(|&other| other != id);
            tracks.is_empty()
        }) {
            self.people.remove(&person);
        }
    }

    fn remove(&mut self, id: TrackId) {
        self.leave_person(id);
        self.tracks.remove(&id);
    }

    /// Files an ended track under `key`, or forgets it if it has no appearance to be found by.
    pub fn close(&mut self, now: Timestamp, id: TrackId, key: Option<&Descriptor>) {
        self.open.remove(&id);
        let (Some(key), Some(person)) = (key, self.track(id).person()) else { return self.remove(id) };
        self.index.insert(now, id, key);
        self.ended.push_back((now, id));

        let mut views: Vec<_> = self.tracks_of(person).filter(|track| !self.open.contains(&track.id)).collect();
        views.sort_by_key(|track| track.sighting.last.time);
        // The thinnest of the older half goes: the newer ones say where the person is.
        let crops = |track: &&&Track| track.sighting.appearance.as_ref().map_or(0, |appearance| appearance.crops);
        if let Some(thinnest) = views[..views.len() / 2].iter().min_by_key(crops).filter(|_| views.len() > MAX_VIEWS) {
            self.remove(thinnest.id);
        }
    }

    pub fn expire(&mut self, now: Timestamp) {
        while let Some(&(ended, id)) = self.ended.front() {
            if now.seconds_since(ended) <= WINDOW && self.ended.len() <= MAX_ENDED_TRACKS {
                break;
            }
            self.ended.pop_front();
            self.remove(id);
        }
        self.index.drop_before(self.ended.front().map_or(Timestamp::NEVER, |&(ended, _)| ended));
    }

    /// The people worth scoring for a track that looks like `key`. `likeness` ranks the open tracks, which change
    /// too often to be indexed.
    pub fn candidates(&self, key: &Descriptor, likeness: impl Fn(&Sighting) -> Option<f32>) -> BTreeSet<PersonId> {
        let mut open: Vec<_> =
            self.open_tracks().filter_map(|track| Some((likeness(&track.sighting)?, track.id))).collect();
        open.sort_by(|a, b| b.0.total_cmp(&a.0));
        let open = open.into_iter().take(NEIGHBOURS).map(|(_, id)| id);
        let tracks = self.index.nearest(key, NEIGHBOURS).into_iter().chain(open).chain(self.latest());
        tracks.filter_map(|id| self.tracks.get(&id)?.person()).collect()
    }
}
