//! Counts where each camera's people came from, by which sides, and how long they took.

use super::learned::RouteSummary;
use super::side::Side;
use crate::domain::CameraId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::RangeBounds;

/// Gaps are counted in bins, two to each doubling, from under a second to 18 hours.
pub const BINS: u8 = 34;
/// The bin for being seen in both cameras at once.
pub const AT_ONCE: u8 = 0;
/// A link counts for its probability, in this many parts.
const PARTS: u32 = 16;
/// For each camera, the most cameras that people are remembered to have come from.
const MAX_SOURCES: usize = 24;
/// At this many tracks a camera's counts are halved, so that it follows a site that changes.
const MEMORY_TRACKS: u32 = 20_000;

pub fn bin(gap: f32) -> u8 {
    if gap <= 0.0 { AT_ONCE } else { ((2.0 * gap.log2() + 2.0).max(1.0) as u8).min(BINS - 1) }
}

/// The shortest gap in a bin.
pub fn edge(bin: u8) -> f32 {
    if bin < 2 { 0.0 } else { (f32::from(bin) / 2.0 - 1.0).exp2() }
}

/// One track, as it is counted.
#[derive(Clone, Debug)]
pub struct Visit {
    pub camera: CameraId,
    pub entry: Side,
    pub exit: Side,
    /// The ways in which it may carry on from an earlier track, each with its probability.
    pub arrivals: Vec<(Arrival, f32)>,
}

/// Where somebody was last seen, and how long ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrival {
    pub from: CameraId,
    pub exit: Side,
    pub bin: u8,
}

/// Whole counts, so that taking a visit back leaves no trace of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Histogram<K: Ord>(BTreeMap<K, u32>);

impl<K: Ord> Default for Histogram<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Histogram<K> {
    fn add(&mut self, key: K, parts: i32) {
        let count = self.0.remove(&key).unwrap_or(0).saturating_add_signed(parts);
        if count > 0 {
            self.0.insert(key, count);
        }
    }

    fn halve(&mut self) {
        self.0.retain(|_, count| {
            *count /= 2;
            *count > 0
        });
    }

    fn sum(&self, keys: impl RangeBounds<K>) -> f32 {
        self.0.range(keys).map(|(_, count)| count).sum::<u32>() as f32 / PARTS as f32
    }

    fn get(&self, key: K) -> f32 {
        self.0.get(&key).map_or(0.0, |&count| count as f32 / PARTS as f32)
    }
}

impl Histogram<u8> {
    /// The gaps in a bin, smoothed with its neighbours.
    fn around(&self, bin: u8) -> f32 {
        (self.get((bin - 1).max(1)) + 2.0 * self.get(bin) + self.get(bin + 1)) / 4.0
    }
}

/// An exit and the next entry, as a key that JSON allows.
fn passage(exit: Side, entry: Side) -> u8 {
    exit as u8 * Side::COUNT as u8 + entry as u8
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Counts {
    tracks: u32,
    /// The tracks that were somebody seen before, in `PARTS`.
    known: u32,
    /// For each camera that people came from, their gaps by bin.
    sources: BTreeMap<CameraId, Histogram<u8>>,
    /// For the same cameras, the sides by which people left there and entered here.
    passages: BTreeMap<CameraId, Histogram<u8>>,
    newcomers_by_entry: Histogram<Side>,
    tracks_by_exit: Histogram<Side>,
    /// For each exit, the gaps after which people were seen again, anywhere.
    seen_again: BTreeMap<Side, Histogram<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic(BTreeMap<CameraId, Counts>);

/// Some of a number of tracks or links.
#[derive(Clone, Copy, Default)]
pub struct Share {
    pub part: f32,
    pub whole: f32,
}

impl Share {
    /// The share, if a `guess` at it is worth `caution` more of the whole.
    pub fn starting_from(self, guess: f32, caution: f32) -> f32 {
        (self.part + caution * guess) / (self.whole + caution)
    }
}

impl Traffic {
    pub fn take_back(&mut self, visit: &Visit) {
        self.add(visit, -1);
    }

    pub fn count(&mut self, visit: &Visit) {
        self.add(visit, 1);
        if self.tracks(visit.camera) >= MEMORY_TRACKS as f32 {
            self.halve(visit.camera);
        }
    }

    fn add(&mut self, visit: &Visit, sign: i32) {
        let parts = |probability: f32| sign * (probability * PARTS as f32).round() as i32;
        let known: f32 = visit.arrivals.iter().map(|(_, probability)| probability).sum();
        let counts = self.0.entry(visit.camera).or_default();
        counts.tracks = counts.tracks.saturating_add_signed(sign);
        counts.known = counts.known.saturating_add_signed(parts(known));
        counts.newcomers_by_entry.add(visit.entry, parts(1.0 - known));
        counts.tracks_by_exit.add(visit.exit, parts(1.0));
        for &(arrival, probability) in &visit.arrivals {
            if parts(probability) != 0 {
                self.add_arrival(visit, arrival, parts(probability));
            }
        }
    }

    fn add_arrival(&mut self, visit: &Visit, Arrival { from, exit, bin }: Arrival, parts: i32) {
        let counts = self.0.entry(visit.camera).or_default();
        counts.sources.entry(from).or_default().add(bin, parts);
        if bin != AT_ONCE {
            counts.passages.entry(from).or_default().add(passage(exit, visit.entry), parts);
        }
        counts.sources.retain(|_, gaps| !gaps.0.is_empty());
        if counts.sources.len() > MAX_SOURCES {
            let others = counts.sources.iter().filter(|&(&source, _)| source != from);
            if let Some((&rarest, _)) = others.min_by_key(|(_, gaps)| gaps.0.values().sum::<u32>()) {
                counts.sources.remove(&rarest);
            }
        }
        counts.passages.retain(|source, _| counts.sources.contains_key(source));
        if let Some(source) = self.0.get_mut(&from).filter(|_| bin != AT_ONCE) {
            source.seen_again.entry(exit).or_default().add(bin, parts);
        }
    }

    fn halve(&mut self, camera: CameraId) {
        let counts = self.0.entry(camera).or_default();
        counts.tracks /= 2;
        counts.known /= 2;
        counts.newcomers_by_entry.halve();
        counts.tracks_by_exit.halve();
        for gaps in counts.seen_again.values_mut() {
            gaps.halve();
        }
        // Links are shares of the tracks of the camera that they leave.
        for counts in self.0.values_mut() {
            for links in [&mut counts.sources, &mut counts.passages] {
                if let Some(links) = links.get_mut(&camera) {
                    links.halve();
                }
            }
        }
    }

    pub fn forget(&mut self, camera: CameraId) {
        self.0.remove(&camera);
        for counts in self.0.values_mut() {
            counts.sources.remove(&camera);
            counts.passages.remove(&camera);
        }
    }

    pub fn cameras(&self) -> impl Iterator<Item = CameraId> {
        self.0.keys().copied()
    }

    pub fn tracks(&self, camera: CameraId) -> f32 {
        self.0.get(&camera).map_or(0.0, |counts| counts.tracks as f32)
    }

    fn share(&self, camera: CameraId, of: impl FnOnce(&Counts) -> Option<Share>) -> Share {
        self.0.get(&camera).and_then(of).unwrap_or_default()
    }

    /// Of a camera's tracks, those that were nobody seen before.
    pub fn newcomers(&self, camera: CameraId) -> Share {
        self.share(camera, |counts| {
            let whole = counts.tracks as f32;
            Some(Share { part: (whole - counts.known as f32 / PARTS as f32).max(0.0), whole })
        })
    }

    /// Of a camera's newcomers, those who entered by this side.
    pub fn newcomers_by(&self, camera: CameraId, entry: Side) -> Share {
        self.share(camera, |Counts { newcomers_by_entry: sides, .. }| {
            Some(Share { part: sides.get(entry), whole: sides.sum(..) })
        })
    }

    /// Of a camera's tracks, those that left by this side.
    pub fn exits_by(&self, camera: CameraId, exit: Side) -> Share {
        self.share(camera, |Counts { tracks_by_exit: sides, .. }| {
            Some(Share { part: sides.get(exit), whole: sides.sum(..) })
        })
    }

    /// Of those who left a camera by this side, those who were seen again by the end of this bin.
    pub fn seen_again(&self, camera: CameraId, exit: Side, bin: u8) -> Share {
        self.share(camera, |counts| {
            let part = counts.seen_again.get(&exit).map_or(0.0, |gaps| gaps.sum(..=bin));
            Some(Share { part, whole: counts.tracks_by_exit.get(exit) })
        })
    }

    /// Of those who walked between two cameras, those who left and entered by these sides.
    pub fn passages(&self, [from, to]: [CameraId; 2], exit: Side, entry: Side) -> Share {
        self.share(to, |counts| {
            let passages = counts.passages.get(&from)?;
            Some(Share { part: passages.get(passage(exit, entry)), whole: passages.sum(..) })
        })
    }

    /// Of those who walked between two cameras, those whose gap was in this bin.
    pub fn gaps(&self, [from, to]: [CameraId; 2], bin: u8) -> Share {
        self.share(to, |counts| {
            let gaps = counts.sources.get(&from)?;
            Some(Share { part: gaps.around(bin), whole: gaps.sum(1..) })
        })
    }

    /// Of a camera's tracks, those whose person was next seen, anywhere, after a gap in this bin.
    pub fn gaps_to_anywhere(&self, from: CameraId, bin: u8) -> Share {
        self.share(from, |counts| {
            let part = counts.seen_again.values().map(|gaps| gaps.around(bin)).sum();
            Some(Share { part, whole: counts.tracks as f32 })
        })
    }

    /// The people who were in both cameras at once, having been seen first in `from`.
    pub fn at_once(&self, [from, to]: [CameraId; 2]) -> f32 {
        self.0.get(&to).and_then(|counts| counts.sources.get(&from)).map_or(0.0, |gaps| gaps.get(AT_ONCE))
    }

    pub fn sources(&self, camera: CameraId) -> impl Iterator<Item = CameraId> {
        self.0.get(&camera).into_iter().flat_map(|counts| counts.sources.keys().copied())
    }

    /// Between different cameras, where there has been about one link or more.
    pub fn routes(&self) -> impl Iterator<Item = RouteSummary> {
        let all =
            self.0.iter().flat_map(|(&to, counts)| counts.sources.iter().map(move |(&from, gaps)| (from, to, gaps)));
        all.filter(|&(from, to, gaps)| from != to && gaps.sum(..) > 0.6).map(|(from, to, gaps)| {
            let links = gaps.sum(..);
            let at_once = gaps.get(AT_ONCE);
            let median = (0..BINS).find(|&bin| gaps.sum(..=bin) >= links / 2.0).unwrap_or(0);
            let typical_seconds = (edge(median) + edge(median + 1)) / 2.0;
            let overlap = at_once >= 2.0 && at_once >= links / 4.0;
            RouteSummary { from, to, links: links.round() as u32, typical_seconds, overlap }
        })
    }
}
