//! Where and when people turn up: the odds of a link before appearance is looked at.

use super::learned::RouteSummary;
use super::rules::{Rules, Walk};
use crate::domain::{CameraId, Presence, Sighting, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Gaps are counted in bins, two to each doubling, from under a second to 18 hours. Bin 0 is for being seen in both
/// cameras at once.
const BINS: u8 = 34;
/// Before anything is learned: the chance that somebody is seen again by the same camera, by any other, and by
/// another at the same time.
const RETURNS: f32 = 0.3;
const MOVES_ON: f32 = 0.6;
const OVERLAPS: f32 = 0.1;
/// The chance that somebody takes a walk that the user stated, or is in both of two views stated to overlap.
const TAKES_STATED: f32 = 0.5;
/// The seconds within which a second camera that sees somebody at the same time starts its own track.
const OVERLAP_SECONDS: f32 = 5.0;
/// Each bin of a longer gap is taken to be this much rarer.
const THINNING: f32 = 0.89;
/// The tracks that those guesses are worth.
const CAUTION: f32 = 20.0;
/// The cameras that somebody could walk to next, however many the site has.
const NEIGHBOURS: usize = 6;
/// For each camera, the most cameras that people are remembered to have come from.
const MAX_SOURCES: usize = 24;
/// At this many tracks a camera's counts are halved, so that it follows a site that changes.
const MEMORY_TRACKS: u32 = 20_000;
/// Seconds over which the rate of arrivals is taken, and the seconds between arrivals that it starts from.
const RATE_SECONDS: f32 = 600.0;
const FIRST_INTERVAL: f32 = 20.0;
const FIRST_NEW_SHARE: f32 = 0.35;
/// Seconds in which a hidden person is ever less likely to be found along their path.
const PATH_SECONDS: f32 = 4.0;
const PATH_SPREAD: f32 = 0.25;
const PATH_DRIFT: f32 = 0.25;
/// The frame's area as a likelihood: nobody's place says more than this.
const MOST_FROM_PATH: f32 = 100.0;

/// The links in each bin of gaps.
type Gaps = BTreeMap<u8, u32>;

/// What one camera has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    /// Ended tracks, and those of them that were somebody seen before.
    tracks: u32,
    known: u32,
    sources: BTreeMap<CameraId, Gaps>,
}

impl Traffic {
    pub fn tracks(&self) -> u32 {
        self.tracks
    }

    pub fn routes(&self, to: CameraId) -> impl Iterator<Item = RouteSummary> {
        self.sources.iter().filter(move |&(&from, _)| from != to).map(move |(&from, gaps)| {
            let (links, mut passed) = (gaps.values().sum::<u32>(), 0);
            let median = gaps.iter().find(|&(_, count)| {
                passed += count;
                2 * passed >= links
            });
            let typical_seconds = median.map_or(0.0, |(&bin, _)| (edge(bin) + edge(bin + 1)) / 2.0);
            let overlap = gaps.get(&0).is_some_and(|&at_once| at_once >= 3 && 4 * at_once >= links);
            RouteSummary { from, to, links, typical_seconds, overlap }
        })
    }

    pub fn forget(site: &mut BTreeMap<CameraId, Self>, camera: CameraId) {
        site.remove(&camera);
        site.values_mut().for_each(|traffic| drop(traffic.sources.remove(&camera)));
    }
}

/// A camera's recent tracks, fading with `RATE_SECONDS`.
struct Arrivals {
    recent: f32,
    since: Timestamp,
    updated: Timestamp,
}

#[derive(Default)]
pub struct Transit {
    cameras: usize,
    /// Under both orders of their cameras.
    walks: BTreeMap<[CameraId; 2], Walk>,
    pub traffic: BTreeMap<CameraId, Traffic>,
    arrivals: BTreeMap<CameraId, Arrivals>,
}

/// When a track stopped being seen, as far as is known.
pub fn seen_until(track: &Sighting) -> Timestamp {
    if track.presence == Presence::Visible { Timestamp::NEVER } else { track.last.time }
}

/// Seconds between two tracks; zero or less if they were seen at once.
fn gap(a: &Sighting, b: &Sighting) -> f32 {
    a.first.time.max(b.first.time).seconds_since(seen_until(a).min(seen_until(b)))
}

fn bin(gap: f32) -> u8 {
    if gap <= 0.0 { 0 } else { ((2.0 * gap.log2() + 2.0).max(1.0) as u8).min(BINS - 1) }
}

/// The shortest gap in a bin.
fn edge(bin: u8) -> f32 {
    if bin < 2 { 0.0 } else { (f32::from(bin) / 2.0 - 1.0).exp2() }
}

impl Transit {
    pub fn set_rules(&mut self, rules: &Rules) {
        let both_ways = |&walk: &Walk| [(walk.between, walk), ([walk.between[1], walk.between[0]], walk)];
        (self.cameras, self.walks) = (rules.cameras, rules.walks.iter().flat_map(both_ways).collect());
    }

    pub fn count_start(&mut self, camera: CameraId, now: Timestamp) {
        let arrivals = self.arrivals.entry(camera).or_insert(Arrivals { recent: 0.0, since: now, updated: now });
        let now = now.max(arrivals.updated);
        arrivals.recent = arrivals.recent * (-now.seconds_since(arrivals.updated) / RATE_SECONDS).exp() + 1.0;
        arrivals.updated = now;
    }

    /// `from` is where the track's person was before, now that all of the track has been seen.
    pub fn count_end(&mut self, from: Option<&Sighting>, track: &Sighting) {
        let camera = track.key.camera;
        let traffic = self.traffic.entry(camera).or_default();
        traffic.tracks += 1;
        if let Some(from) = from {
            traffic.known += 1;
            if traffic.sources.len() >= MAX_SOURCES && !traffic.sources.contains_key(&from.key.camera) {
                let rarest = traffic.sources.iter().min_by_key(|(_, gaps)| gaps.values().sum::<u32>());
                rarest.map(|(&source, _)| source).and_then(|source| traffic.sources.remove(&source));
            }
            *traffic.sources.entry(from.key.camera).or_default().entry(bin(gap(from, track))).or_default() += 1;
        }
        if traffic.tracks >= MEMORY_TRACKS {
            (traffic.tracks, traffic.known) = (traffic.tracks / 2, traffic.known / 2);
            // Links are shares of the tracks of the camera that they leave.
            for gaps in self.traffic.values_mut().filter_map(|traffic| traffic.sources.get_mut(&camera)) {
                gaps.values_mut().for_each(|count| *count /= 2);
                gaps.retain(|_, count| *count > 0);
            }
        }
    }

    /// The camera itself, and those that people are known or stated to reach it from.
    pub fn sources(&self, camera: CameraId) -> impl Iterator<Item = CameraId> {
        let learned = self.traffic.get(&camera).into_iter().flat_map(|traffic| traffic.sources.keys().copied());
        let stated = self.walks.range([camera, CameraId(0)]..=[camera, CameraId(usize::MAX)]).map(|(pair, _)| pair[1]);
        learned.chain(stated).chain([camera]).collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    /// Whether one person cannot have made both tracks.
    pub fn excludes(&self, a: &Sighting, b: &Sighting) -> bool {
        let (gap, pair) = (gap(a, b), [a.key.camera, b.key.camera]);
        let too_soon = |walk: &Walk| {
            walk.shortest.is_some_and(|shortest| gap < shortest) || walk.overlap == Some(false) && gap <= 0.0
        };
        pair[0] == pair[1] && gap <= 0.0 || self.walks.get(&pair).is_some_and(too_soon)
    }

    /// The log of how much likelier it is that `to` is the person of `from`, which started first, than somebody new.
    pub fn log_odds(&self, from: &Sighting, to: &Sighting) -> f32 {
        let (cameras, gap) = ([from.key.camera, to.key.camera], gap(from, to));
        let walk = self.walks.get(&cameras);
        if walk.and_then(|walk| walk.longest).is_some_and(|longest| gap > longest) {
            return f32::NEG_INFINITY;
        }
        let bin = bin(gap);
        let seconds = if bin == 0 { OVERLAP_SECONDS } else { edge(bin + 1) - edge(bin) };
        let others = self.cameras.saturating_sub(1).clamp(1, NEIGHBOURS) as f32;
        let thinned = (1.0 - THINNING) * THINNING.powi(i32::from(bin) - 1);
        let guess = match (bin, walk) {
            (0, Some(Walk { overlap: Some(true), .. })) => TAKES_STATED,
            (0, _) => OVERLAPS / others,
            (_, Some(&Walk { shortest, longest: Some(longest), .. })) => {
                TAKES_STATED * seconds / (longest - shortest.unwrap_or(0.0)).max(seconds)
            }
            _ if cameras[0] == cameras[1] => RETURNS * thinned,
            _ => MOVES_ON / others * thinned,
        };
        let gaps = self.traffic.get(&cameras[1]).and_then(|traffic| traffic.sources.get(&cameras[0]));
        let count = |bin: u8| gaps.and_then(|gaps| gaps.get(&bin)).map_or(0.0, |&count| count as f32);
        let seen = if bin == 0 { count(0) } else { (count((bin - 1).max(1)) + count(bin) + count(bin + 1)) / 3.0 };
        let departures = self.traffic.get(&cameras[0]).map_or(0.0, |traffic| traffic.tracks as f32);
        let each_second = (seen + CAUTION * guess) / (departures + CAUTION) / seconds;
        let place = if cameras[0] == cameras[1] { along_path(from, to, gap) } else { 1.0 };
        (each_second * place / self.newcomers_each_second(cameras[1])).ln()
    }

    /// The busier the camera, the less it means that any one person could have got there: this keeps the odds honest
    /// as the gallery grows.
    fn newcomers_each_second(&self, camera: CameraId) -> f32 {
        let (tracks, known) = self.traffic.get(&camera).map_or((0, 0), |traffic| (traffic.tracks, traffic.known));
        let new_share = (tracks.saturating_sub(known) as f32 + CAUTION * FIRST_NEW_SHARE) / (tracks as f32 + CAUTION);
        self.arrivals.get(&camera).map_or(FIRST_INTERVAL.recip(), |arrivals| {
            let watched = RATE_SECONDS * (1.0 - (-arrivals.updated.seconds_since(arrivals.since) / RATE_SECONDS).exp());
            new_share * arrivals.recent / (watched + FIRST_INTERVAL)
        })
    }
}

/// How much likelier `to` is to start where it did if it continues `from`, than if it could start anywhere.
fn along_path(from: &Sighting, to: &Sighting, gap: f32) -> f32 {
    let (left, found) = (from.last.rect, to.first.rect);
    let (height, carried) = (left.h.max(found.h), gap.clamp(0.0, 1.5));
    let spread = [1.0, 0.6].map(|share| share * height * (PATH_SPREAD + PATH_DRIFT * gap.max(0.0)));
    let miss =
        [0, 1].map(|axis| (found.centre()[axis] - left.centre()[axis] - from.velocity[axis] * carried) / spread[axis]);
    let density = (-(miss[0].powi(2) + miss[1].powi(2)) / 2.0).exp()
        / spread.map(|spread| (2.5 * spread).min(1.0)).iter().product::<f32>();
    let on_path = 0.98 * (-gap.max(0.0) / PATH_SECONDS).exp();
    on_path * density.min(MOST_FROM_PATH) + 1.0 - on_path
}
