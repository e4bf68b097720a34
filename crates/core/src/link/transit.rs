//! Where and when people turn up: the odds of a link before appearance is looked at.

use super::rules::{Rules, Walk};
use super::side::Side;
use super::traffic::{Arrival, Share, Traffic, bin, edge};
use crate::domain::{CameraId, Presence, Sighting, Timestamp};
use std::collections::BTreeMap;

/// Before anything is learned: the chance that somebody is seen again by the same camera, by any other, and by
/// another at the same time.
const RETURNS: f32 = 0.15;
const MOVES_ON: f32 = 0.6;
const OVERLAPS: f32 = 0.12;
/// The chance that somebody takes a walk that the user stated, or is in both of two views stated to overlap.
const TAKES_STATED: f32 = 0.5;
/// The seconds within which a second camera that sees somebody at the same time starts its own track.
const OVERLAP_SECONDS: f32 = 5.0;
/// Each bin of a longer gap is taken to be this much rarer.
const THINNING: f32 = 0.92;
/// The chance that somebody is ever seen again.
const SEEN_AGAIN: f32 = 0.7;
const LEAST_STILL_AWAY: f32 = 0.15;
/// The tracks or links that a guess is worth: at a route's share, its gaps, its sides, a camera's sides and its share of
/// newcomers.
const ROUTE_CAUTION: f32 = 3.0;
const GAP_CAUTION: f32 = 5.0;
const PASSAGE_CAUTION: f32 = 3.0;
const ENTRY_CAUTION: f32 = 5.0;
const NEW_CAUTION: f32 = 10.0;
/// After this long out of sight, where somebody was last seen says only half as much about where they turn up.
const STRAYING_SECONDS: f32 = 1500.0;
const ANYWHERE_CAUTION: f32 = 50.0;
/// A walk says this much of how long the way back takes.
const WAY_BACK: f32 = 0.5;
/// Seconds over which the rate of arrivals is taken, and the seconds between arrivals that it starts from.
const RATE_SECONDS: f32 = 600.0;
const FIRST_INTERVAL: f32 = 40.0;
const FIRST_NEW_SHARE: f32 = 0.4;
/// Seconds in which a hidden person is ever less likely to be found along their path.
const PATH_SECONDS: f32 = 4.0;
const PATH_SPREAD: f32 = 0.25;
const PATH_DRIFT: f32 = 0.25;
/// The frame's area as a likelihood: nobody's place says more than this.
const MOST_FROM_PATH: f32 = 100.0;

/// A camera's recent tracks, fading with `RATE_SECONDS`.
struct Starts {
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
    starts: BTreeMap<CameraId, Starts>,
}

/// When a track stopped being seen, as far as is known.
pub fn seen_until(track: &Sighting) -> Timestamp {
    if track.presence == Presence::Visible { Timestamp::NEVER } else { track.last.time }
}

/// Seconds between two tracks; zero or less if they were seen at once.
pub fn gap(a: &Sighting, b: &Sighting) -> f32 {
    a.first.time.max(b.first.time).seconds_since(seen_until(a).min(seen_until(b)))
}

/// Whether they were seen at once in one camera.
pub fn are_side_by_side(a: &Sighting, b: &Sighting) -> bool {
    a.key.camera == b.key.camera && gap(a, b) <= 0.0
}

/// Whether the two are so close in one camera that where they are says more than how they look.
pub fn may_be_on_path(a: &Sighting, b: &Sighting) -> bool {
    a.key.camera == b.key.camera && gap(a, b) < 2.0 * PATH_SECONDS
}

pub fn arrival(from: &Sighting, to: &Sighting) -> Arrival {
    Arrival { from: from.key.camera, exit: Side::of_exit(from), bin: bin(gap(from, to)) }
}

impl Transit {
    pub fn set_rules(&mut self, rules: &Rules) {
        let both_ways = |&walk: &Walk| [(walk.between, walk), ([walk.between[1], walk.between[0]], walk)];
        self.cameras = rules.cameras;
        self.walks = rules.walks.iter().flat_map(both_ways).collect();
    }

    pub fn count_start(&mut self, camera: CameraId, now: Timestamp) {
        let starts = self.starts.entry(camera).or_insert(Starts { recent: 0.0, since: now, updated: now });
        let now = now.max(starts.updated);
        starts.recent = starts.recent * (-now.seconds_since(starts.updated) / RATE_SECONDS).exp() + 1.0;
        starts.updated = now;
    }

    /// The camera itself, and those that people are known or stated to reach it from.
    pub fn sources(&self, camera: CameraId) -> impl Iterator<Item = CameraId> {
        let learned = self.traffic.sources(camera);
        let stated = self.walks.range([camera, CameraId(0)]..=[camera, CameraId(usize::MAX)]).map(|(pair, _)| pair[1]);
        learned.chain(stated).chain([camera]).collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    /// Whether one person cannot have made both tracks.
    pub fn excludes(&self, a: &Sighting, b: &Sighting) -> bool {
        let gap = gap(a, b);
        let pair = [a.key.camera, b.key.camera];
        let too_soon = |walk: &Walk| {
            walk.shortest.is_some_and(|shortest| gap < shortest) || walk.overlap == Some(false) && gap <= 0.0
        };
        are_side_by_side(a, b) || self.walks.get(&pair).is_some_and(too_soon)
    }

    /// The log of how much likelier it is that `to` is the person of `from`, which started first, than somebody new,
    /// given that no other track is that person's next.
    pub fn log_odds(&self, from: &Sighting, to: &Sighting, now: Timestamp) -> f32 {
        let cameras = [from.key.camera, to.key.camera];
        let gap = gap(from, to);
        let walk = self.walks.get(&cameras);
        if walk.and_then(|walk| walk.longest).is_some_and(|longest| gap > longest) {
            return f32::NEG_INFINITY;
        }
        let each_second = if gap <= 0.0 {
            self.overlaps(cameras, walk) / OVERLAP_SECONDS
        } else {
            self.arrivals_each_second(cameras, walk, bin(gap)) * self.place_odds(from, to) / self.still_away(from, now)
        };
        (each_second / self.newcomers_each_second(cameras[1])).ln()
    }

    fn other_cameras(&self) -> f32 {
        self.cameras.saturating_sub(1).max(1) as f32
    }

    /// The chance that somebody in one camera is picked up by the other while still in view.
    fn overlaps(&self, cameras: [CameraId; 2], walk: Option<&Walk>) -> f32 {
        let is_stated = walk.is_some_and(|walk| walk.overlap == Some(true));
        let guess = if is_stated { TAKES_STATED } else { OVERLAPS / self.other_cameras() };
        let seen = Share { part: self.traffic.at_once(cameras), whole: self.traffic.tracks(cameras[0]) };
        seen.starting_from(guess, ROUTE_CAUTION)
    }

    /// The chance that somebody who left one camera turns up in the other during any one second of a bin.
    fn arrivals_each_second(&self, [from, to]: [CameraId; 2], walk: Option<&Walk>, bin: u8) -> f32 {
        let seconds = edge(bin + 1) - edge(bin);
        let (route_guess, gap_guess) = match walk {
            Some(&Walk { shortest, longest: Some(longest), .. }) => {
                (TAKES_STATED, seconds / (longest - shortest.unwrap_or(0.0)).max(seconds))
            }
            _ if from == to => (RETURNS, first_gaps(bin) - first_gaps(bin - 1)),
            _ => (MOVES_ON / self.other_cameras(), first_gaps(bin) - first_gaps(bin - 1)),
        };
        let mut gaps = self.traffic.gaps([from, to], bin);
        let route = Share { part: gaps.whole, whole: self.traffic.tracks(from) };
        if from != to {
            let back = self.traffic.gaps([to, from], bin);
            gaps.part += WAY_BACK * back.part;
            gaps.whole += WAY_BACK * back.whole;
        }
        let learned = route.starting_from(route_guess, ROUTE_CAUTION) * gaps.starting_from(gap_guess, GAP_CAUTION);
        let anywhere = self.traffic.gaps_to_anywhere(from, bin).starting_from(SEEN_AGAIN * gap_guess, ANYWHERE_CAUTION);
        let strayed = if walk.is_some() { 0.0 } else { edge(bin) / (edge(bin) + STRAYING_SECONDS) };
        ((1.0 - strayed) * learned + strayed * anywhere / self.cameras.max(1) as f32) / seconds
    }

    /// How much likelier `from` is to end and `to` to start where they did if they are one person, than if `to` is a
    /// newcomer.
    fn place_odds(&self, from: &Sighting, to: &Sighting) -> f32 {
        let cameras = [from.key.camera, to.key.camera];
        let exit = Side::of_exit(from);
        let entry = Side::of_entry(to);
        let any_side = (Side::COUNT as f32).recip();
        let by_chance = self.traffic.exits_by(cameras[0], exit).starting_from(any_side, ENTRY_CAUTION)
            * self.traffic.newcomers_by(cameras[1], entry).starting_from(any_side, ENTRY_CAUTION);
        let by_sides =
            self.traffic.passages(cameras, exit, entry).starting_from(by_chance, PASSAGE_CAUTION) / by_chance;
        if cameras[0] != cameras[1] {
            return by_sides;
        }
        let gap = gap(from, to);
        let on_path = 0.98 * (-gap / PATH_SECONDS).exp();
        on_path * along_path(from, to, gap) + (1.0 - on_path) * by_sides
    }

    /// The chance that somebody who left as `from` did has not been seen since. Where nearly everybody turns up again,
    /// somebody who has not is probably one of the tracks that seem new.
    fn still_away(&self, from: &Sighting, now: Timestamp) -> f32 {
        let bin = bin(now.seconds_since(from.last.time)).max(1);
        let seen_again = self.traffic.seen_again(from.key.camera, Side::of_exit(from), bin - 1);
        (1.0 - seen_again.starting_from(SEEN_AGAIN * first_gaps(bin - 1), ROUTE_CAUTION)).max(LEAST_STILL_AWAY)
    }

    /// The busier the camera, the less it means that any one person could have got there: this keeps the odds honest
    /// as the gallery grows.
    fn newcomers_each_second(&self, camera: CameraId) -> f32 {
        let new_share = self.traffic.newcomers(camera).starting_from(FIRST_NEW_SHARE, NEW_CAUTION);
        self.starts.get(&camera).map_or(FIRST_INTERVAL.recip(), |starts| {
            let watched = RATE_SECONDS * (1.0 - (-starts.updated.seconds_since(starts.since) / RATE_SECONDS).exp());
            new_share * starts.recent / (watched + FIRST_INTERVAL)
        })
    }
}

/// Before anything is learned: the share of gaps that end by the end of a bin.
fn first_gaps(bin: u8) -> f32 {
    1.0 - THINNING.powi(bin.into())
}

/// How much likelier `to` is to start where it did if it continues `from`, than if it could start anywhere.
fn along_path(from: &Sighting, to: &Sighting, gap: f32) -> f32 {
    let left = from.last.rect;
    let found = to.first.rect;
    let carried = gap.min(1.5);
    let spread = [1.0, 0.6].map(|share| share * left.h.max(found.h) * (PATH_SPREAD + PATH_DRIFT * gap));
    let miss =
        [0, 1].map(|axis| (found.centre()[axis] - left.centre()[axis] - from.velocity[axis] * carried) / spread[axis]);
    let area: f32 = spread.map(|spread| (2.5 * spread).min(1.0)).iter().product();
    ((-(miss[0].powi(2) + miss[1].powi(2)) / 2.0).exp() / area).min(MOST_FROM_PATH)
}
