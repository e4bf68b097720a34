//! Counts where each camera's people came from, and how long they took.

use super::learned::RouteSummary;
use crate::domain::CameraId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Gaps are counted in bins, two to each doubling, from under a second to 18 hours. Bin 0 is for being seen in both
/// cameras at once.
const BINS: u8 = 34;
/// A link counts for its probability, in this many parts.
const PARTS: u32 = 16;
/// Less likely links say that somebody was known, but not where from.
const LEAST_ON_A_ROUTE: f32 = 0.2;
/// For each camera, the most cameras that people are remembered to have come from.
const MAX_SOURCES: usize = 24;
/// At this many tracks a camera's counts are halved, so that it follows a site that changes.
const MEMORY_TRACKS: u32 = 20_000;

pub fn bin(gap: f32) -> u8 {
    if gap <= 0.0 { 0 } else { ((2.0 * gap.log2() + 2.0).max(1.0) as u8).min(BINS - 1) }
}

/// The shortest gap in a bin.
pub fn edge(bin: u8) -> f32 {
    if bin < 2 { 0.0 } else { (f32::from(bin) / 2.0 - 1.0).exp2() }
}

/// One way in which a track may carry on from an earlier one.
#[derive(Clone, Copy)]
pub struct Origin {
    pub camera: CameraId,
    pub bin: u8,
    pub probability: f32,
}

/// The links in each bin, in `PARTS`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Gaps(BTreeMap<u8, u32>);

impl Gaps {
    fn add(&mut self, bin: u8, parts: i32) {
        let count = self.0.remove(&bin).unwrap_or(0).saturating_add_signed(parts);
        self.0.extend((count > 0).then_some((bin, count)));
    }

    fn halve(&mut self) {
        self.0.values_mut().for_each(|count| *count /= 2);
        self.0.retain(|_, count| *count > 0);
    }

    fn links(&self, bins: impl std::ops::RangeBounds<u8>) -> f32 {
        self.0.range(bins).map(|(_, count)| count).sum::<u32>() as f32 / PARTS as f32
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Counts {
    tracks: u32,
    /// The tracks that were somebody seen before, in `PARTS`.
    known: u32,
    sources: BTreeMap<CameraId, Gaps>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic(BTreeMap<CameraId, Counts>);

impl Traffic {
    /// Counts a track, in place of how it was counted `before`.
    pub fn count(&mut self, camera: CameraId, before: Option<&[Origin]>, origins: &[Origin]) {
        self.0.entry(camera).or_default().tracks += u32::from(before.is_none());
        before.into_iter().flatten().for_each(|&origin| self.add(camera, origin, -1));
        origins.iter().for_each(|&origin| self.add(camera, origin, 1));
        if let Some(counts) = self.0.get_mut(&camera).filter(|counts| counts.tracks >= MEMORY_TRACKS) {
            (counts.tracks, counts.known) = (counts.tracks / 2, counts.known / 2);
            // Links are shares of the tracks of the camera that they leave.
            self.0.values_mut().filter_map(|counts| counts.sources.get_mut(&camera)).for_each(Gaps::halve);
        }
    }

    fn add(&mut self, to: CameraId, Origin { camera: from, bin, probability }: Origin, sign: i32) {
        let (parts, counts) = (sign * (probability * PARTS as f32).round() as i32, self.0.entry(to).or_default());
        counts.known = counts.known.saturating_add_signed(parts);
        if probability < LEAST_ON_A_ROUTE {
            return;
        }
        counts.sources.entry(from).or_default().add(bin, parts);
        counts.sources.retain(|_, gaps| !gaps.0.is_empty());
        if counts.sources.len() > MAX_SOURCES {
            let others = counts.sources.iter().filter(|&(&source, _)| source != from);
            let rarest = others.min_by_key(|(_, gaps)| gaps.0.values().sum::<u32>());
            rarest.map(|(&source, _)| source).and_then(|source| counts.sources.remove(&source));
        }
    }

    pub fn forget(&mut self, camera: CameraId) {
        self.0.remove(&camera);
        self.0.values_mut().for_each(|counts| drop(counts.sources.remove(&camera)));
    }

    pub fn cameras(&self) -> impl Iterator<Item = CameraId> {
        self.0.keys().copied()
    }

    pub fn tracks(&self, camera: CameraId) -> f32 {
        self.0.get(&camera).map_or(0.0, |counts| counts.tracks as f32)
    }

    pub fn newcomers(&self, camera: CameraId) -> f32 {
        (self.tracks(camera) - self.0.get(&camera).map_or(0.0, |counts| counts.known as f32 / PARTS as f32)).max(0.0)
    }

    /// The links in a bin, smoothed with its neighbours.
    pub fn links(&self, [from, to]: [CameraId; 2], bin: u8) -> f32 {
        let Some(gaps) = self.0.get(&to).and_then(|counts| counts.sources.get(&from)) else { return 0.0 };
        if bin == 0 { gaps.links(..1) } else { gaps.links((bin - 1).max(1)..=bin + 1) / f32::from(bin.min(2) + 1) }
    }

    pub fn sources(&self, camera: CameraId) -> impl Iterator<Item = CameraId> {
        self.0.get(&camera).into_iter().flat_map(|counts| counts.sources.keys().copied())
    }

    /// Between different cameras, where there has been about one link or more.
    pub fn routes(&self) -> impl Iterator<Item = RouteSummary> {
        let all =
            self.0.iter().flat_map(|(&to, counts)| counts.sources.iter().map(move |(&from, gaps)| (from, to, gaps)));
        all.filter(|&(from, to, gaps)| from != to && gaps.links(..) > 0.6).map(|(from, to, gaps)| {
            let (links, at_once) = (gaps.links(..), gaps.links(..1));
            let median = (0..BINS).find(|&bin| gaps.links(..=bin) >= links / 2.0).unwrap_or(0);
            let typical_seconds = (edge(median) + edge(median + 1)) / 2.0;
            let overlap = at_once >= 2.0 && at_once >= links / 4.0;
            RouteSummary { from, to, links: links.round() as u32, typical_seconds, overlap }
        })
    }
}
