//! Nearest neighbours among ended tracks.
//!
//! Tracks are filed in a row, in the order that they end, and each stretch of the row has an hnsw_rs graph. Graphs
//! grow on another thread, a batch at a time, and whatever they do not cover yet is scanned. So a graph can be thrown
//! away at any moment, which is how it forgets: hnsw_rs cannot delete.

use super::code::Code;
use crate::domain::{CameraId, Timestamp, TrackId};
use hnsw_rs::prelude::{Distance, Hnsw};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// Scanning this many codes is faster than searching a graph.
const BATCH: usize = 4096;
const FEWEST_FOR_A_GRAPH: usize = 4 * BATCH;
/// Seconds for which the codes of expired tracks may linger in a graph.
const LINGERING: f32 = 3600.0;
const CONNECTIONS: usize = 16;
const LAYERS: usize = 16;
const BUILD_BREADTH: usize = 48;

struct Hamming;

impl Distance<u64> for Hamming {
    fn eval(&self, a: &[u64], b: &[u64]) -> f32 {
        a.try_into().map_or(u32::MAX, |a| Code(a).distance(b)) as f32
    }
}

type Graph = Arc<Hnsw<'static, u64, Hamming>>;

pub struct Entry {
    /// `None` once it has been removed.
    pub track: Option<TrackId>,
    pub camera: CameraId,
    pub ended: Timestamp,
    pub code: Code,
}

struct Stretch {
    places: Range<usize>,
    graph: Option<Graph>,
    /// The graph holds the places before this one.
    covered: usize,
    /// When the first track in the graph expired.
    decaying_since: Option<Timestamp>,
}

/// Work for another thread. The linker goes on meanwhile.
pub struct Rebuild {
    growth: Option<(Graph, Vec<(usize, Code)>)>,
    /// Freeing a large graph takes a second.
    discarded: Vec<Graph>,
}

/// For `Linker::finish_rebuild`: a graph, and the first place that it lacks.
pub struct Rebuilt(Option<(std::sync::Weak<Hnsw<'static, u64, Hamming>>, usize)>);

impl Rebuild {
    pub fn run(self) -> Rebuilt {
        drop(self.discarded);
        Rebuilt(self.growth.and_then(|(graph, codes)| {
            codes.iter().for_each(|(place, code)| graph.insert((&code.0, *place)));
            Some((Arc::downgrade(&graph), codes.last()?.0 + 1))
        }))
    }
}

#[derive(Default)]
pub struct Index {
    entries: VecDeque<Entry>,
    /// The place of the first entry.
    first: usize,
    stretches: VecDeque<Stretch>,
    discarded: Vec<Graph>,
    rebuilding: bool,
}

impl Index {
    /// Returns its place. `capacity` is the most entries that the index is expected to hold.
    pub fn file(&mut self, entry: Entry, capacity: usize) -> usize {
        let place = self.first + self.entries.len();
        self.entries.push_back(entry);
        match self.stretches.back_mut().filter(|last| last.places.len() < (capacity / 2).max(FEWEST_FOR_A_GRAPH)) {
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

    pub fn entry(&self, place: usize) -> Option<&Entry> {
        self.entries.get(place.checked_sub(self.first)?)
    }

    /// Searches no longer find it, though a graph may keep its code.
    pub fn remove(&mut self, place: usize) {
        if let Some(entry) = place.checked_sub(self.first).and_then(|index| self.entries.get_mut(index)) {
            (entry.track, entry.code) = (None, Code::default());
        }
    }

    /// Throws away the graph that may hold the code at `place`.
    pub fn purge(&mut self, place: usize) {
        if let Some(stretch) = self.stretches.iter_mut().find(|stretch| stretch.places.contains(&place)) {
            self.discarded.extend(stretch.graph.take());
            (stretch.covered, stretch.decaying_since) = (stretch.places.start, None);
        }
    }

    /// Takes out the oldest entry, if it ended before `horizon` or there are more than `capacity`.
    pub fn expire_one(&mut self, horizon: Timestamp, capacity: usize) -> Option<Entry> {
        let oldest = self.stretches.front_mut()?;
        let live = oldest.places.end - self.first;
        let lingered = oldest.decaying_since.is_some_and(|since| horizon.seconds_since(since) > LINGERING);
        // A search of a graph that is mostly dead finds few of the living.
        if oldest.graph.is_some() && oldest.decaying_since.is_some() && (lingered || live < oldest.places.len() / 8) {
            oldest.places.start = self.first;
            self.purge(self.first);
        }
        if self.entries.front()?.ended >= horizon && self.entries.len() <= capacity {
            return None;
        }
        self.first += 1;
        let oldest = self.stretches.front_mut()?;
        if oldest.graph.is_some() {
            oldest.decaying_since.get_or_insert(horizon);
        }
        if oldest.places.end == self.first {
            self.discarded.extend(self.stretches.pop_front()?.graph);
        }
        self.entries.pop_front()
    }

    fn uncovered(&self, stretch: &Stretch) -> Range<usize> {
        stretch.covered.max(self.first)..stretch.places.end
    }

    fn codes(&self, places: Range<usize>) -> impl Iterator<Item = (usize, &Entry)> {
        let entries = self.entries.range(places.start - self.first..places.end - self.first);
        places.zip(entries).filter(|(_, entry)| entry.track.is_some())
    }

    /// About the nearest `count`, in no order.
    pub fn nearest(&self, code: &Code, count: usize) -> Vec<TrackId> {
        let scanned = self.stretches.iter().flat_map(|stretch| self.codes(self.uncovered(stretch)));
        let searched = self.stretches.iter().flat_map(|stretch| {
            let found = stretch.graph.iter().flat_map(|graph| graph.search(&code.0, count, count));
            let covered = found.map(|found| found.d_id).filter(|&place| place < stretch.covered);
            covered.filter_map(|place| self.entry(place))
        });
        nearest_of(scanned.map(|(_, entry)| entry).chain(searched), code, count)
    }

    /// The nearest `count` of those that are `wanted`. A graph is of no use when few are.
    pub fn nearest_where(&self, code: &Code, count: usize, wanted: impl Fn(&Entry) -> bool) -> Vec<TrackId> {
        nearest_of(self.entries.iter().filter(|entry| wanted(entry)), code, count)
    }

    /// One at a time: `None` until the last has been finished.
    pub fn take_rebuild(&mut self) -> Option<Rebuild> {
        if self.rebuilding {
            return None;
        }
        let behind = self.stretches.iter().position(|stretch| {
            self.uncovered(stretch).len() >= if stretch.graph.is_some() { BATCH } else { FEWEST_FOR_A_GRAPH }
        });
        let growth = behind.map(|index| {
            let codes = self.codes(self.uncovered(&self.stretches[index])).take(BATCH);
            let codes: Vec<_> = codes.map(|(place, entry)| (place, entry.code)).collect();
            let stretch = &mut self.stretches[index];
            if codes.is_empty() {
                stretch.covered = stretch.places.end;
            }
            let new = || Arc::new(Hnsw::new(CONNECTIONS, BATCH, LAYERS, BUILD_BREADTH, Hamming));
            (stretch.graph.get_or_insert_with(new).clone(), codes)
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

pub fn nearest_of<'a>(entries: impl Iterator<Item = &'a Entry>, code: &Code, count: usize) -> Vec<TrackId> {
    code.nearest(entries.filter_map(|entry| Some((entry.track?, &entry.code))), count)
}
