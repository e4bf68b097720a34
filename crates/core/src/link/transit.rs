//! Where and when people turn up: the odds of a link before appearance is looked at.

use super::rules::{Rules, Walk};
use super::traffic::{Origin, Traffic, bin, edge};
use crate::domain::{CameraId, Presence, Sighting, Timestamp};
use std::collections::BTreeMap;

/// Before anything is learned: the chance that somebody is seen again by the same camera, by any other, and by
/// another at the same time.
const RETURNS: f32 = 0.3;
const MOVES_ON: f32 = 0.6;
const OVERLAPS: f32 = 0.25;
/// The chance that somebody takes a walk that the user stated, or is in both of two views stated to overlap.
const TAKES_STATED: f32 = 0.5;
/// The seconds within which a second camera that sees somebody at the same time starts its own track.
const OVERLAP_SECONDS: f32 = 5.0;
/// Each bin of a longer gap is taken to be this much rarer.
const THINNING: f32 = 0.89;
/// The tracks that those guesses are worth.
const CAUTION: f32 = 10.0;
/// Seconds over which the rate of arrivals is taken, and the seconds between arrivals that it starts from.
const RATE_SECONDS: f32 = 600.0;
const FIRST_INTERVAL: f32 = 40.0;
const FIRST_NEW_SHARE: f32 = 0.25;
/// Seconds in which a hidden person is ever less likely to be found along their path.
const PATH_SECONDS: f32 = 4.0;
const PATH_SPREAD: f32 = 0.25;
const PATH_DRIFT: f32 = 0.25;
/// The frame's area as a likelihood: nobody's place says more than this.
const MOST_FROM_PATH: f32 = 100.0;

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
    pub traffic: Traffic,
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

/// Whether they were seen at once in one camera.
pub fn are_side_by_side(a: &Sighting, b: &Sighting) -> bool {
    a.key.camera == b.key.camera && gap(a, b) <= 0.0
}

pub fn origin(from: &Sighting, to: &Sighting, probability: f32) -> Origin {
    Origin { camera: from.key.camera, bin: bin(gap(from, to)), probability }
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

    /// The camera itself, and those that people are known or stated to reach it from.
    pub fn sources(&self, camera: CameraId) -> impl Iterator<Item = CameraId> {
        let learned = self.traffic.sources(camera);
        let stated = self.walks.range([camera, CameraId(0)]..=[camera, CameraId(usize::MAX)]).map(|(pair, _)| pair[1]);
        learned.chain(stated).chain([camera]).collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    /// Whether one person cannot have made both tracks.
    pub fn excludes(&self, a: &Sighting, b: &Sighting) -> bool {
        let (gap, pair) = (gap(a, b), [a.key.camera, b.key.camera]);
        let too_soon = |walk: &Walk| {
            walk.shortest.is_some_and(|shortest| gap < shortest) || walk.overlap == Some(false) && gap <= 0.0
        };
        are_side_by_side(a, b) || self.walks.get(&pair).is_some_and(too_soon)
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
        let others = self.cameras.saturating_sub(1).max(1) as f32;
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
        let departures = self.traffic.tracks(cameras[0]);
        let each_second = (self.traffic.links(cameras, bin) + CAUTION * guess) / (departures + CAUTION) / seconds;
        let place = if cameras[0] == cameras[1] { along_path(from, to, gap) } else { 1.0 };
        (each_second * place / self.newcomers_each_second(cameras[1])).ln()
    }

    /// The busier the camera, the less it means that any one person could have got there: this keeps the odds honest
    /// as the gallery grows.
    fn newcomers_each_second(&self, camera: CameraId) -> f32 {
        let new_share =
            (self.traffic.newcomers(camera) + CAUTION * FIRST_NEW_SHARE) / (self.traffic.tracks(camera) + CAUTION);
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
