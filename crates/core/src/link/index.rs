//! Nearest neighbours among ended tracks.
//!
//! Every hash is scanned, which misses next to nothing. On a site too busy for that, the older ones are also put in
//! hnsw_rs graphs, whose cost hardly grows with the gallery. Graphs grow on another thread, a batch at a time, and
//! whatever they do not cover yet is scanned. So a graph can be thrown away at any moment, which is how it forgets:
//! hnsw_rs cannot delete.

use super::allowance::Allowance;
use super::flat_index::{Entry, FlatIndex};
use super::hash::{BinaryHash, distance};
use crate::domain::{Timestamp, TrackId};
use hnsw_rs::prelude::{Distance, Hnsw};
use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// The seconds of unused allowance for scans that can be saved up.
pub(super) const BURST_SECONDS: f32 = 4.0;
/// Seconds for which the hashes of expired tracks may linger in a graph.
const LINGERING: f32 = 3600.0;
const CONNECTIONS: usize = 12;
const LAYERS: usize = 16;
const BUILD_BREADTH: usize = 40;

/// How much is scanned before graphs are used.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The hashes that may be scanned in a second.
    pub scan_rate: f32,
    /// How many of the newest tracks are in no graph.
    pub scanned: usize,
}

impl Default for Limits {
    /// That rate takes about a quarter of a core. Scanning that many takes about as long as searching one graph.
    fn default() -> Self {
        Self { scan_rate: 64e6, scanned: 1 << 17 }
    }
}

impl Limits {
    /// The hashes by which a graph grows at once.
    fn batch(self) -> usize {
        self.scanned / 32
    }
}

struct Hamming;

impl Distance<u64> for Hamming {
    fn eval(&self, a: &[u64], b: &[u64]) -> f32 {
        distance(a, b) as f32
    }
}

type Graph = Arc<Hnsw<'static, u64, Hamming>>;

/// Consecutive places in the flat index that share one graph.
struct Segment {
    places: Range<usize>,
    graph: Option<Graph>,
    /// The graph holds the places before this one.
    covered: usize,
    /// When the first track in the graph expired.
    decaying_since: Option<Timestamp>,
}

impl Segment {
    fn clear(&mut self) -> Option<Graph> {
        self.covered = self.places.start;
        self.decaying_since = None;
        self.graph.take()
    }
}

struct Growth {
    graph: Graph,
    hashes: Vec<(usize, BinaryHash)>,
    covered: usize,
}

/// Work for another thread. The linker goes on meanwhile.
pub struct Rebuild {
    growth: Option<Growth>,
    /// Freeing a large graph takes a second.
    discarded: Vec<Graph>,
}

/// For `Linker::finish_rebuild`: a graph, and the first place that it lacks.
pub struct Rebuilt(Option<(std::sync::Weak<Hnsw<'static, u64, Hamming>>, usize)>);

impl Rebuild {
    pub fn run(self) -> Rebuilt {
        drop(self.discarded);
        let Some(Growth { graph, hashes, covered }) = self.growth else { return Rebuilt(None) };
        for (place, hash) in &hashes {
            graph.insert((&hash.0, *place));
        }
        Rebuilt(Some((Arc::downgrade(&graph), covered)))
    }
}

pub struct Index {
    pub flat: FlatIndex,
    limits: Limits,
    segments: VecDeque<Segment>,
    discarded: Vec<Graph>,
    rebuilding: bool,
    /// Counts the hashes that may be scanned.
    allowance: Allowance,
    /// The allowance has run out at least once.
    needs_graphs: Cell<bool>,
}

impl Default for Index {
    fn default() -> Self {
        Self::new(Limits::default())
    }
}

impl Index {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            flat: FlatIndex::default(),
            limits,
            segments: VecDeque::new(),
            discarded: Vec::new(),
            rebuilding: false,
            allowance: Allowance::new(limits.scan_rate, limits.scan_rate * BURST_SECONDS),
            needs_graphs: Cell::new(false),
        }
    }

    /// Returns its place. `capacity` is the most entries that the index is expected to hold.
    pub fn insert(&mut self, entry: Entry, capacity: usize) -> usize {
        let place = self.flat.places().end;
        self.flat.push(entry);
        let longest = (capacity / 2).max(self.limits.scanned);
        match self.segments.back_mut().filter(|last| last.places.len() < longest) {
            Some(last) => last.places.end += 1,
            None => self.segments.push_back(Segment {
                places: place..place + 1,
                graph: None,
                covered: place,
                decaying_since: None,
            }),
        }
        place
    }

    /// Throws away the graph that may hold the hash at `place`.
    pub fn purge(&mut self, place: usize) {
        let Some(segment) = self.segments.iter_mut().find(|segment| segment.places.contains(&place)) else { return };
        // The next batch may be on its way into the graph.
        if place < segment.covered + self.limits.batch() {
            self.discarded.extend(segment.clear());
        }
    }

    /// Takes out the entries that ended before `horizon`, and the oldest past `capacity`. Returns their tracks.
    pub fn expire(&mut self, horizon: Timestamp, capacity: usize) -> Vec<TrackId> {
        let first_before = self.flat.places().start;
        let mut tracks = Vec::new();
        while let Some(oldest) = self.flat.get(self.flat.places().start) {
            if oldest.ended >= horizon && self.flat.places().len() <= capacity {
                break;
            }
            tracks.extend(self.flat.pop());
        }
        let first = self.flat.places().start;
        while let Some(spent) = self.segments.pop_front_if(|oldest| oldest.places.end <= first) {
            self.discarded.extend(spent.graph);
        }
        if let Some(oldest) = self.segments.front_mut().filter(|oldest| oldest.graph.is_some()) {
            if first > first_before.max(oldest.places.start) {
                oldest.decaying_since.get_or_insert(horizon);
            }
            // A search of a graph that is mostly dead finds few of the living.
            let mostly_dead = first > oldest.places.end - oldest.places.len() / 4;
            if oldest.decaying_since.is_some_and(|since| mostly_dead || horizon.seconds_since(since) > LINGERING) {
                oldest.places.start = first;
                self.discarded.extend(oldest.clear());
            }
        }
        tracks
    }

    fn uncovered(&self, segment: &Segment) -> Range<usize> {
        segment.covered.max(self.flat.places().start)..segment.places.end
    }

    /// Allows scans for the time that has passed.
    pub fn pass_time(&mut self, now: Timestamp) {
        self.allowance.earn(now);
    }

    /// About the nearest `count`, in no order.
    pub fn nearest(&self, hash: &BinaryHash, count: usize) -> Vec<TrackId> {
        let places = self.flat.places();
        if self.allowance.spend(places.len() as f32) {
            return nearest_of(self.flat.shortlist(vec![places], hash, count), hash, count);
        }
        self.needs_graphs.set(true);
        let uncovered = self.segments.iter().map(|segment| self.uncovered(segment)).collect();
        let searched = self.segments.iter().flat_map(|segment| {
            let found = segment.graph.iter().flat_map(|graph| graph.search(&hash.0, count, count));
            let covered = found.map(|found| found.d_id).filter(|&place| place < segment.covered);
            covered.filter_map(|place| self.flat.get(place))
        });
        nearest_of(self.flat.shortlist(uncovered, hash, count).chain(searched), hash, count)
    }

    /// As if the allowance for scans were spent for good.
    pub fn rely_on_graphs(&mut self) {
        self.allowance = Allowance::new(0.0, 0.0);
        self.needs_graphs.set(true);
    }

    /// One at a time: `None` until the last has been finished.
    pub fn take_rebuild(&mut self) -> Option<Rebuild> {
        if self.rebuilding || !self.needs_graphs.get() {
            return None;
        }
        let batch = self.limits.batch();
        let old = self.flat.places().end.saturating_sub(self.limits.scanned);
        let behind = self.segments.iter().enumerate().find_map(|(index, segment)| {
            let waiting = self.uncovered(segment).start..segment.places.end.min(old);
            let enough = if segment.graph.is_some() { batch } else { self.limits.scanned / 2 };
            (waiting.len() >= enough).then_some((index, waiting.start..waiting.start + batch))
        });
        let growth = behind.map(|(index, places)| {
            let live =
                |place| self.flat.get(place).filter(|entry| entry.track.is_some()).map(|entry| (place, entry.hash));
            let new = || Arc::new(Hnsw::new(CONNECTIONS, batch, LAYERS, BUILD_BREADTH, Hamming));
            self.segments[index].covered = places.start;
            let graph = self.segments[index].graph.get_or_insert_with(new).clone();
            Growth { graph, covered: places.end, hashes: places.filter_map(live).collect() }
        });
        self.rebuilding = growth.is_some() || !self.discarded.is_empty();
        self.rebuilding.then(|| Rebuild { growth, discarded: std::mem::take(&mut self.discarded) })
    }

    pub fn finish_rebuild(&mut self, Rebuilt(grown): Rebuilt) {
        self.rebuilding = false;
        let Some((grown, covered)) = grown else { return };
        for segment in &mut self.segments {
            if segment.graph.as_ref().is_some_and(|graph| Arc::as_ptr(graph) == grown.as_ptr()) {
                segment.covered = covered;
            }
        }
    }
}

pub fn nearest_of<'a>(entries: impl Iterator<Item = &'a Entry>, hash: &BinaryHash, count: usize) -> Vec<TrackId> {
    hash.nearest(entries.filter_map(|entry| Some((entry.track?, &entry.hash))), count)
}
