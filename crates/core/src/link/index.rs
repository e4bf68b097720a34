//! Nearest neighbours among ended tracks.
//!
//! Every hash is scanned, which misses next to nothing. On a site too busy for that, the older ones are also put in
//! hnsw_rs graphs, whose cost hardly grows with the gallery. Graphs grow on another thread, a batch at a time, and
//! whatever they do not cover yet is scanned. So a graph can be thrown away at any moment, which is how it forgets:
//! hnsw_rs cannot delete.

use super::flat_index::{Entry, FlatIndex};
use super::hash::{BinaryHash, distance};
use crate::domain::{Timestamp, TrackId};
use hnsw_rs::prelude::{Distance, Hnsw};
use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// The hashes that may be scanned in a second, which takes about a quarter of a core, and the seconds of that which can
/// be saved up.
pub(super) const SCAN_RATE: f32 = if cfg!(test) { 64e3 } else { 64e6 };
pub(super) const BURST_SECONDS: f32 = 4.0;
/// The newest tracks, which are in no graph. Scanning this many takes about as long as searching one.
const SCANNED: usize = if cfg!(test) { 256 } else { 1 << 17 };
const BATCH: usize = SCANNED / 32;
/// Seconds for which the hashes of expired tracks may linger in a graph.
const LINGERING: f32 = 3600.0;
const CONNECTIONS: usize = 12;
const LAYERS: usize = 16;
const BUILD_BREADTH: usize = 40;

struct Hamming;

impl Distance<u64> for Hamming {
    fn eval(&self, a: &[u64], b: &[u64]) -> f32 {
        distance(a, b) as f32
    }
}

type Graph = Arc<Hnsw<'static, u64, Hamming>>;

struct Stretch {
    places: Range<usize>,
    graph: Option<Graph>,
    /// The graph holds the places before this one.
    covered: usize,
    /// When the first track in the graph expired.
    decaying_since: Option<Timestamp>,
}

impl Stretch {
    fn clear(&mut self) -> Option<Graph> {
        (self.covered, self.decaying_since) = (self.places.start, None);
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
        Rebuilt(self.growth.map(|Growth { graph, hashes, covered }| {
            hashes.iter().for_each(|(place, hash)| graph.insert((&hash.0, *place)));
            (Arc::downgrade(&graph), covered)
        }))
    }
}

#[derive(Default)]
pub struct Index {
    pub flat: FlatIndex,
    stretches: VecDeque<Stretch>,
    discarded: Vec<Graph>,
    rebuilding: bool,
    /// Hashes that were scanned, less what time has allowed up to `paid_until`.
    debt: Cell<f32>,
    paid_until: Option<Timestamp>,
    /// The allowance has run out at least once.
    needs_graphs: Cell<bool>,
}

impl Index {
    /// Returns its place. `capacity` is the most entries that the index is expected to hold.
    pub fn file(&mut self, entry: Entry, capacity: usize) -> usize {
        let place = self.flat.places().end;
        self.flat.push(entry);
        match self.stretches.back_mut().filter(|last| last.places.len() < (capacity / 2).max(SCANNED)) {
            Some(last) => last.places.end += 1,
            None => self.stretches.push_back(Stretch {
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
        if let Some(stretch) =
            self.stretches.iter_mut().find(|stretch| stretch.places.contains(&place) && place < stretch.covered + BATCH)
        {
            self.discarded.extend(stretch.clear());
        }
    }

    /// Takes out the entries that ended before `horizon`, and the oldest past `capacity`. Returns their tracks.
    pub fn expire(&mut self, horizon: Timestamp, capacity: usize) -> Vec<TrackId> {
        let (before, mut tracks) = (self.flat.places().start, Vec::new());
        while let Some(oldest) = self.flat.get(self.flat.places().start) {
            if oldest.ended >= horizon && self.flat.places().len() <= capacity {
                break;
            }
            tracks.extend(self.flat.pop());
        }
        let first = self.flat.places().start;
        while let Some(spent) = self.stretches.pop_front_if(|oldest| oldest.places.end <= first) {
            self.discarded.extend(spent.graph);
        }
        if let Some(oldest) = self.stretches.front_mut().filter(|oldest| oldest.graph.is_some()) {
            oldest.decaying_since =
                oldest.decaying_since.or((first > before.max(oldest.places.start)).then_some(horizon));
            // A search of a graph that is mostly dead finds few of the living.
            let mostly_dead = first > oldest.places.end - oldest.places.len() / 4;
            if oldest.decaying_since.is_some_and(|since| mostly_dead || horizon.seconds_since(since) > LINGERING) {
                oldest.places.start = first;
                self.discarded.extend(oldest.clear());
            }
        }
        tracks
    }

    fn uncovered(&self, stretch: &Stretch) -> Range<usize> {
        stretch.covered.max(self.flat.places().start)..stretch.places.end
    }

    /// Allows scans for the time that has passed.
    pub fn pass_time(&mut self, now: Timestamp) {
        let before = self.paid_until.replace(now).unwrap_or(now);
        let paid = now.seconds_since(before).max(0.0) * SCAN_RATE;
        self.debt.update(|debt| (debt - paid).max(0.0));
        // Sightings come a little out of order, but files may also begin at any time.
        if (-1.0..0.0).contains(&now.seconds_since(before)) {
            self.paid_until = Some(before);
        }
    }

    /// About the nearest `count`, in no order.
    pub fn nearest(&self, hash: &BinaryHash, count: usize) -> Vec<TrackId> {
        let places = self.flat.places();
        if self.debt.get() + places.len() as f32 <= SCAN_RATE * BURST_SECONDS {
            self.debt.update(|debt| debt + places.len() as f32);
            return nearest_of(self.flat.shortlist(vec![places], hash, count), hash, count);
        }
        self.needs_graphs.set(true);
        let uncovered = self.stretches.iter().map(|stretch| self.uncovered(stretch)).collect();
        let searched = self.stretches.iter().flat_map(|stretch| {
            let found = stretch.graph.iter().flat_map(|graph| graph.search(&hash.0, count, count));
            let covered = found.map(|found| found.d_id).filter(|&place| place < stretch.covered);
            covered.filter_map(|place| self.flat.get(place))
        });
        nearest_of(self.flat.shortlist(uncovered, hash, count).chain(searched), hash, count)
    }

    /// As if the allowance for scans were spent for good.
    pub fn rely_on_graphs(&mut self) {
        (self.debt, self.needs_graphs) = (f32::INFINITY.into(), true.into());
    }

    /// One at a time: `None` until the last has been finished.
    pub fn take_rebuild(&mut self) -> Option<Rebuild> {
        if self.rebuilding || !self.needs_graphs.get() {
            return None;
        }
        let old = self.flat.places().end.saturating_sub(SCANNED);
        let behind = self.stretches.iter().enumerate().find_map(|(index, stretch)| {
            let waiting = self.uncovered(stretch).start..stretch.places.end.min(old);
            let enough = if stretch.graph.is_some() { BATCH } else { SCANNED / 2 };
            (waiting.len() >= enough).then_some((index, waiting.start..waiting.start + BATCH))
        });
        let growth = behind.map(|(index, places)| {
            let live =
                |place| self.flat.get(place).filter(|entry| entry.track.is_some()).map(|entry| (place, entry.hash));
            let new = || Arc::new(Hnsw::new(CONNECTIONS, BATCH, LAYERS, BUILD_BREADTH, Hamming));
            self.stretches[index].covered = places.start;
            let graph = self.stretches[index].graph.get_or_insert_with(new).clone();
            Growth { graph, covered: places.end, hashes: places.filter_map(live).collect() }
        });
        self.rebuilding = growth.is_some() || !self.discarded.is_empty();
        self.rebuilding.then(|| Rebuild { growth, discarded: std::mem::take(&mut self.discarded) })
    }

    pub fn finish_rebuild(&mut self, Rebuilt(grown): Rebuilt) {
        self.rebuilding = false;
        let Some((grown, covered)) = grown else { return };
        for stretch in &mut self.stretches {
            if stretch.graph.as_ref().is_some_and(|graph| Arc::as_ptr(graph) == grown.as_ptr()) {
                stretch.covered = covered;
            }
        }
    }
}

pub fn nearest_of<'a>(entries: impl Iterator<Item = &'a Entry>, hash: &BinaryHash, count: usize) -> Vec<TrackId> {
    hash.nearest(entries.filter_map(|entry| Some((entry.track?, &entry.hash))), count)
}
