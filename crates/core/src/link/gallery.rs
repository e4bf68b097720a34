//! The tracks that can still be matched, and the people that they belong to.

use super::flat_index::Entry;
use super::hash::BinaryHash;
use super::index::{Index, nearest_of};
use crate::domain::{CameraId, PersonId, Sighting, Subject, Timestamp, TrackId};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Ended tracks kept for each person.
const MAX_ENDED_TRACKS: usize = 16;
/// The last tracks to end in each camera that are kept at hand.
const LATEST: usize = 64;

pub struct Track {
    pub id: TrackId,
    pub sighting: Sighting,
    pub verdict: Option<Verdict>,
    pub(super) cache: Cache,
    /// Where the index has it, once it has ended.
    place: Option<usize>,
}

/// What is worked out when it is first needed. It holds for one metric.
#[derive(Default)]
pub struct Cache {
    pub projected: OnceCell<Vec<f32>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub person: PersonId,
    /// Of the event that announced it.
    pub seq: u64,
    /// An operator gave it, so the linker leaves it alone.
    pub pinned: bool,
}

impl Track {
    pub fn new(id: TrackId, sighting: Sighting, verdict: Option<Verdict>) -> Self {
        Self { id, sighting, verdict, cache: Cache::default(), place: None }
    }

    pub fn subject(&self) -> Subject {
        let description = self.sighting.appearance.as_ref().and_then(|appearance| appearance.description);
        Subject { camera: self.camera(), track: self.id, rect: self.sighting.last.rect, description }
    }

    pub fn camera(&self) -> CameraId {
        self.sighting.key.camera
    }

    pub fn person(&self) -> Option<PersonId> {
        self.verdict.map(|verdict| verdict.person)
    }

    pub fn crops(&self) -> u32 {
        self.sighting.appearance.as_ref().map_or(0, |appearance| appearance.crops)
    }

    pub fn is_grey(&self) -> bool {
        self.sighting.appearance.as_ref().is_some_and(|appearance| appearance.grey)
    }

    pub fn is_pinned(&self) -> bool {
        self.verdict.is_some_and(|verdict| verdict.pinned)
    }

    /// Its place in a journey.
    pub(super) fn order(&self) -> (Timestamp, TrackId) {
        (self.sighting.first.time, self.id)
    }

    pub(super) fn is_open(&self) -> bool {
        self.place.is_none()
    }
}

#[derive(Default)]
struct CameraTracks {
    open: BTreeSet<TrackId>,
    /// Places in the index, oldest first.
    latest: VecDeque<usize>,
}

#[derive(Default)]
pub struct Gallery {
    tracks: FxHashMap<TrackId, Box<Track>>,
    people: FxHashMap<PersonId, Vec<TrackId>>,
    cameras: BTreeMap<CameraId, CameraTracks>,
    /// Of the open tracks, which change too often to be indexed.
    open_hashes: BTreeMap<TrackId, BinaryHash>,
    pub index: Index,
}

impl Gallery {
    pub fn get(&self, id: TrackId) -> Option<&Track> {
        self.tracks.get(&id).map(|track| &**track)
    }

    pub fn track(&self, id: TrackId) -> &Track {
        &self.tracks[&id]
    }

    pub fn tracks_of(&self, person: PersonId) -> impl Iterator<Item = &Track> + Clone {
        self.ids_of(person).iter().map(|&id| self.track(id))
    }

    pub fn ids_of(&self, person: PersonId) -> &[TrackId] {
        self.people.get(&person).map_or(&[], Vec::as_slice)
    }

    /// The numbers of tracks and of people.
    pub fn size(&self) -> (usize, usize) {
        (self.tracks.len(), self.people.len())
    }

    pub fn has_vectors(&self) -> bool {
        self.tracks.values().any(|track| track.crops() > 0)
    }

    fn latest_in(&self, camera: CameraId) -> impl Iterator<Item = &Entry> {
        let places = self.cameras.get(&camera).into_iter().flat_map(|camera| camera.latest.iter().rev());
        places.filter_map(|&place| self.index.flat.get(place))
    }

    /// A camera's open tracks, and the last `count` to end there.
    pub fn current_in(&self, camera: CameraId, count: usize) -> impl Iterator<Item = &Track> {
        let open = self.cameras.get(&camera).into_iter().flat_map(|camera| camera.open.iter().copied());
        open.chain(self.latest_in(camera).filter_map(|entry| entry.track).take(count)).map(|id| self.track(id))
    }

    pub fn nearest_open(&self, hash: &BinaryHash, count: usize) -> Vec<TrackId> {
        hash.nearest(self.open_hashes.iter().map(|(&id, hash)| (id, hash)), count)
    }

    /// Among the last tracks to end in some cameras.
    pub fn nearest_lately(
        &self,
        hash: &BinaryHash,
        cameras: impl Iterator<Item = CameraId>,
        count: usize,
    ) -> Vec<TrackId> {
        nearest_of(cameras.flat_map(|camera| self.latest_in(camera)), hash, count)
    }

    /// Adds an open track, or replaces it.
    pub fn put(&mut self, track: Track, hash: Option<BinaryHash>) -> Option<Box<Track>> {
        self.cameras.entry(track.camera()).or_default().open.insert(track.id);
        if let Some(hash) = hash {
            self.open_hashes.insert(track.id, hash);
        }
        self.tracks.insert(track.id, Box::new(track))
    }

    pub fn assign(&mut self, id: TrackId, verdict: Verdict) {
        self.leave_person(id);
        if let Some(track) = self.tracks.get_mut(&id) {
            track.verdict = Some(verdict);
            self.people.entry(verdict.person).or_default().push(id);
        }
    }

    fn leave_person(&mut self, id: TrackId) {
        let Some(person) = self.get(id).and_then(Track::person) else { return };
        let Some(tracks) = self.people.get_mut(&person) else { return };
        tracks.retain(|&other| other != id);
        if tracks.is_empty() {
            self.people.remove(&person);
        }
    }

    /// Returns its place in the index.
    fn remove(&mut self, id: TrackId) -> Option<usize> {
        self.leave_person(id);
        let track = self.tracks.remove(&id)?;
        self.open_hashes.remove(&id);
        self.cameras.entry(track.camera()).or_default().open.remove(&id);
        let place = track.place?;
        self.index.flat.remove(place);
        Some(place)
    }

    pub fn erase(&mut self, id: TrackId) {
        if let Some(place) = self.remove(id) {
            self.index.purge(place);
        }
    }

    /// Indexes an open track as ended, or forgets it if it has no appearance to be found by.
    pub fn close(&mut self, id: TrackId, capacity: usize) {
        let (Some(hash), Some(track)) = (self.open_hashes.remove(&id), self.tracks.get_mut(&id)) else {
            self.remove(id);
            return;
        };
        let place = self.index.insert(Entry { track: Some(id), ended: track.sighting.last.time, hash }, capacity);
        track.place = Some(place);
        let camera = self.cameras.entry(track.camera()).or_default();
        camera.open.remove(&id);
        camera.latest.push_back(place);
        camera.latest.drain(..camera.latest.len().saturating_sub(LATEST));
        if let Some(person) = track.person() {
            self.thin(person);
        }
    }

    /// Of the older half, the track with the fewest crops goes. The newer ones say where the person is.
    fn thin(&mut self, person: PersonId) {
        while self.people.get(&person).is_some_and(|tracks| tracks.len() > MAX_ENDED_TRACKS) {
            let mut ended: Vec<_> = self.tracks_of(person).filter(|track| !track.is_open()).collect();
            ended.sort_by_key(|track| track.sighting.last.time);
            let poorest = ended[..ended.len() / 2].iter().min_by_key(|track| (track.is_pinned(), track.crops()));
            let Some(id) = poorest.filter(|_| ended.len() > MAX_ENDED_TRACKS).map(|track| track.id) else { return };
            self.remove(id);
        }
    }

    pub fn expire(&mut self, horizon: Timestamp, capacity: usize) {
        for id in self.index.expire(horizon, capacity) {
            self.remove(id);
        }
    }

    pub fn clear_caches(&mut self) {
        for track in self.tracks.values_mut() {
            track.cache = Cache::default();
        }
    }
}
