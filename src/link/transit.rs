//! Where and when people turn up: the odds of a link before appearance is looked at.

use crate::domain::{CameraId, Presence, Sighting, Timestamp};
use std::collections::BTreeMap;

/// Gaps are counted in bins that double, from under 2 seconds to 18 hours. Bin 0 is for being seen in both at once.
const BINS: usize = 17;
/// Before anything is learned: the chance that somebody is seen again by the same camera, by any other, and by
/// another at the same time.
const RETURNS: f32 = 0.3;
const MOVES_ON: f32 = 0.6;
const OVERLAPS: f32 = 0.1;
/// The seconds within which a second camera that sees somebody at the same time starts its own track.
const OVERLAP_SECONDS: f32 = 5.0;
/// Each bin of a longer gap is taken to be this much rarer.
const THINNING: f32 = 0.8;
/// The tracks that those guesses are worth.
const CAUTION: f32 = 20.0;
/// The cameras that somebody could walk to next, however many the site has.
const NEIGHBOURS: usize = 6;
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

/// A walk that the user states. It holds both ways.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walk {
    pub between: [CameraId; 2],
    /// Seconds.
    pub shortest: f32,
}

struct Traffic {
    /// Ended tracks, and those of them that were somebody seen before.
    tracks: f32,
    known: f32,
    /// Recent tracks, fading with `RATE_SECONDS`.
    recent: f32,
    since: Timestamp,
    updated: Timestamp,
}

pub struct Transit {
    cameras: usize,
    walks: Vec<Walk>,
    traffic: BTreeMap<CameraId, Traffic>,
    links: BTreeMap<(CameraId, CameraId), [f32; BINS]>,
}

/// When a track stopped being seen, as far as is known.
pub fn seen_until(track: &Sighting) -> Timestamp {
    if track.presence == Presence::Visible { Timestamp::NEVER } else { track.last.time }
}

/// Seconds between two tracks; zero or less if they were seen at once.
fn gap(a: &Sighting, b: &Sighting) -> f32 {
    a.first.time.max(b.first.time).seconds_since(seen_until(a).min(seen_until(b)))
}

/// A gap's bin, and the bin's width in seconds.
fn bin(gap: f32) -> (usize, f32) {
    match gap {
        ..=0.0 => (0, OVERLAP_SECONDS),
        ..2.0 => (1, 2.0),
        _ => {
            let power = (gap.log2() as usize).min(BINS - 2);
            (power + 1, (1 << power) as f32)
        }
    }
}

impl Transit {
    pub fn new(cameras: usize, walks: Vec<Walk>) -> Self {
        Self { cameras, walks, traffic: BTreeMap::new(), links: BTreeMap::new() }
    }

    pub fn count_start(&mut self, camera: CameraId, now: Timestamp) {
        let traffic = self.traffic.entry(camera).or_insert(Traffic {
            tracks: 0.0,
            known: 0.0,
            recent: 0.0,
            since: now,
            updated: now,
        });
        traffic.recent = traffic.recent * (-now.seconds_since(traffic.updated).max(0.0) / RATE_SECONDS).exp() + 1.0;
        traffic.updated = now;
    }

    /// `from` is where the track's person was before, now that all of the track has been seen.
    pub fn count_end(&mut self, from: Option<&Sighting>, track: &Sighting) {
        self.traffic.entry(track.key.camera).and_modify(|traffic| {
            traffic.tracks += 1.0;
            traffic.known += f32::from(from.is_some());
        });
        if let Some(from) = from {
            self.links.entry((from.key.camera, track.key.camera)).or_default()[bin(gap(from, track)).0] += 1.0;
        }
    }

    /// Whether one person cannot have made both tracks.
    pub fn excludes(&self, a: &Sighting, b: &Sighting) -> bool {
        let (gap, pair) = (gap(a, b), [a.key.camera, b.key.camera]);
        let too_far = |walk: &Walk| (walk.between == pair || walk.between == [pair[1], pair[0]]) && gap < walk.shortest;
        pair[0] == pair[1] && gap <= 0.0 || self.walks.iter().any(too_far)
    }

    /// The log of how much likelier it is that `to` is the person of `from`, which started first, than somebody new.
    pub fn log_odds(&self, from: &Sighting, to: &Sighting) -> f32 {
        let (cameras, gap) = ((from.key.camera, to.key.camera), gap(from, to));
        let (bin, seconds) = bin(gap);
        let others = (self.cameras - 1).clamp(1, NEIGHBOURS) as f32;
        let guess = match bin {
            0 => OVERLAPS / others,
            _ => {
                (if cameras.0 == cameras.1 { RETURNS } else { MOVES_ON / others })
                    * (1.0 - THINNING)
                    * THINNING.powi(bin as i32 - 1)
            }
        };
        let seen = self.links.get(&cameras).map_or(0.0, |bins| bins[bin]);
        let departures = self.traffic.get(&cameras.0).map_or(0.0, |traffic| traffic.tracks);
        let each_second = (seen + CAUTION * guess) / (departures + CAUTION) / seconds;
        let place = if cameras.0 == cameras.1 { along_path(from, to, gap) } else { 1.0 };
        (each_second * place / self.newcomers_each_second(cameras.1)).ln()
    }

    /// The busier the camera, the less it means that any one person could have got there: this keeps the odds honest
    /// as the gallery grows.
    fn newcomers_each_second(&self, camera: CameraId) -> f32 {
        self.traffic.get(&camera).map_or(FIRST_INTERVAL.recip(), |traffic| {
            let watched = RATE_SECONDS * (1.0 - (-traffic.updated.seconds_since(traffic.since) / RATE_SECONDS).exp());
            let new_share = (traffic.tracks - traffic.known + CAUTION * FIRST_NEW_SHARE) / (traffic.tracks + CAUTION);
            new_share * traffic.recent / (watched + FIRST_INTERVAL)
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
