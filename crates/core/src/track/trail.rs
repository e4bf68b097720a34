//! One track: where it has been, how it looks, and when that is worth telling.

use super::likeness::Look;
use super::motion::Motion;
use super::pooling::MaxPool;
use crate::domain::{Appearance, Detection, Place, Presence, Rect, Sighting, Timestamp, TrackKey};
use serde::{Deserialize, Serialize};

/// Unseen for this many seconds, a track is reported as hidden.
const HIDDEN_AFTER: f32 = 0.4;
/// The first appearance is reported at this many crops, or at the last step within this many seconds of the first.
const FIRST_REPORT_CROPS: u32 = 3;
const FIRST_REPORT_SECONDS: f32 = 0.9;
/// A track with no news is reported this often, so that the linker can tell it from one whose machine has gone.
const REPEAT_SECONDS: f32 = 30.0;
/// Seconds between crops grow with the crops already had, until the track is known.
const PAUSE_FOR_EACH_CROP: f32 = 0.12;
const KNOWN_CROPS: f32 = 10.0;
/// After that only a doubt or a new view is worth a crop. A view is new after a walk of this many heights.
const NEW_VIEW: f32 = 1.2;
/// The odds of having changed person at which a crop is taken to find out, and the least seconds between such crops.
const CHECKING_RISK: f32 = 0.06;
const CHECKING_PAUSE: f32 = 0.045;
/// Smaller risks are not added up, or somebody standing alone would in time be in doubt.
const NO_RISK: f32 = 0.005;
/// The sum of scores at which a track is more than a flicker.
const ESTABLISHING_SUPPORT: f32 = 0.75;
/// Posters, mannequins and chairs score as people too, so a person is what has moved this many of its heights.
const LEAST_MOVEMENT: f32 = 0.15;
/// Two tracks can have changed places only if they came within this many heights of each other.
const SWAP_REACH: f32 = 1.5;

/// What `--mot-out` needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trace {
    Seen(TrackKey, Timestamp, Detection),
    /// What each track saw after this time was really the other's.
    Swap {
        tracks: [TrackKey; 2],
        after: Timestamp,
    },
}

/// Since its last crop the track may have jumped to somebody else.
#[derive(Clone, Copy, Debug)]
pub struct Doubt {
    pub odds: f32,
    /// The sights before and after the likeliest moment for that, with that step's risk and the path up to it.
    pub last_sure: Place,
    pub resumed: Place,
    risk: f32,
    pub motion: Motion,
}

/// Crops that stay out of the track until they show that they belong in it.
#[derive(Clone, Debug)]
pub struct Held {
    pub crops: Vec<Appearance>,
    pub look: Look,
    pub newest: Detection,
    weighed: bool,
}

#[derive(Clone, Debug)]
pub struct Trail {
    pub key: TrackKey,
    pub motion: Motion,
    pub first: Place,
    pub last: Place,
    /// The sum of its detections' scores.
    support: f32,
    moved: bool,
    pub doubt: Option<Doubt>,
    pub held: Option<Held>,
    pub look: Option<Look>,
    pool: MaxPool,
    /// The number of crops accepted, and the places of the first and the last.
    crops: u32,
    cropped: Option<[Place; 2]>,
    /// The presence and the number of crops that the linker last heard of.
    reported: Option<(Presence, u32)>,
    reported_at: Timestamp,
}

impl Trail {
    pub fn new(key: TrackKey, place: Place, motion: Motion) -> Self {
        Self {
            key,
            motion,
            first: place,
            last: place,
            support: 0.0,
            moved: false,
            doubt: None,
            held: None,
            look: None,
            pool: MaxPool::default(),
            crops: 0,
            cropped: None,
            reported: None,
            reported_at: place.time,
        }
    }

    pub fn is_established(&self) -> bool {
        self.support >= ESTABLISHING_SUPPORT
    }

    /// Too new for its speed to be known, or for its first answer.
    pub fn is_young(&self, now: Timestamp) -> bool {
        now.seconds_since(self.first.time) < 0.5
    }

    pub fn is_person(&self) -> bool {
        self.is_established() && self.moved
    }

    pub fn see(&mut self, place: Place, score: f32) {
        let (from, to) = (self.first.rect.edges(), self.motion.rect().edges());
        // One edge alone moves whenever something passes in front.
        let shift = |axis: usize| (to[axis] - from[axis]).abs().min((to[axis + 2] - from[axis + 2]).abs());
        let reach = (shift(0) * self.motion.aspect).max(shift(1));
        self.moved |= reach >= LEAST_MOVEMENT * self.first.rect.h;
        self.last = place;
        self.support += score;
    }

    pub fn unseen_for(&self, now: Timestamp) -> f32 {
        now.seconds_since(self.last.time)
    }

    pub fn is_hidden(&self, now: Timestamp) -> bool {
        self.unseen_for(now) > HIDDEN_AFTER
    }

    /// `risk` is the odds that `rect` is somebody else.
    pub fn wants_crop(&self, now: Timestamp, rect: Rect, risk: f32) -> bool {
        let (Some([_, last]), true) = (self.cropped, self.crops >= FIRST_REPORT_CROPS) else { return true };
        let (waited, crops) = (now.seconds_since(last.time), self.crops as f32);
        let doubtful = risk + self.doubt.map_or(0.0, |doubt| doubt.odds) > CHECKING_RISK;
        let unknown = crops < KNOWN_CROPS || self.motion.heights_between(last.rect, rect) > NEW_VIEW;
        let is_due = |pause: f32| waited >= pause * crops.min(KNOWN_CROPS);
        self.moved
            && (self.held.is_some() || doubtful && is_due(CHECKING_PAUSE) || unknown && is_due(PAUSE_FOR_EACH_CROP))
    }

    /// Notes that the step from `last` to `resumed` had these odds of changing person.
    pub fn risk_jump(&mut self, resumed: Place, risk: f32) {
        let step = Doubt { odds: 0.0, last_sure: self.last, resumed, risk, motion: self.motion };
        let doubt = self.doubt.get_or_insert(step);
        // Held crops are evidence about the steps before them.
        if risk > doubt.risk && self.held.is_none() {
            *doubt = Doubt { odds: doubt.odds, ..step };
        }
        doubt.odds += if risk > NO_RISK { risk } else { 0.0 };
    }

    pub fn hold(&mut self, look: Look, crop: Appearance, newest: Detection) {
        match &mut self.held {
            Some(held) => {
                held.look.blend(&look);
                held.crops.push(crop);
                (held.newest, held.weighed) = (newest, false);
            }
            None => self.held = Some(Held { crops: vec![crop], look, newest, weighed: false }),
        }
    }

    pub fn has_new_crop(&self) -> bool {
        self.held.as_ref().is_some_and(|held| !held.weighed)
    }

    pub fn keep_holding(&mut self) {
        self.held.iter_mut().for_each(|held| held.weighed = true);
    }

    pub fn accept_held(&mut self, now: Timestamp) {
        let Some(held) = self.held.take() else { return };
        held.crops.iter().for_each(|crop| self.pool.add(crop));
        self.crops += held.crops.len() as u32;
        match &mut self.look {
            Some(look) => look.blend(&held.look),
            None => self.look = Some(held.look),
        }
        let place = Place { time: now, rect: held.newest.rect };
        (self.cropped, self.doubt) = (Some([self.cropped.map_or(place, |[first, _]| first), place]), None);
    }

    /// Whether another track, in this doubt, may have jumped to this one's person.
    pub fn may_own(&self, doubt: &Doubt) -> bool {
        let place = self.doubt.map_or(self.last, |own| own.last_sure);
        let reach = SWAP_REACH * (1.0 + place.time.seconds_since(doubt.resumed.time).abs());
        self.is_person()
            && self.cropped.is_some_and(|[_, last]| last.time <= doubt.last_sure.time)
            && self.motion.heights_between(place.rect, doubt.resumed.rect) < reach
    }

    /// Gives what followed the doubt to `other`. It takes what `other` followed meanwhile, or is lost from then on.
    pub fn hand_over(&mut self, other: &mut Self, now: Timestamp) {
        let Some(mut doubt) = self.doubt else { return };
        let was_seen = other.look.is_some() && other.last.time > doubt.last_sure.time;
        if other.look.is_none() {
            (other.support, other.moved) = (self.support, self.moved);
        }
        std::mem::swap(&mut self.motion, &mut other.motion);
        std::mem::swap(&mut self.last, &mut other.last);
        std::mem::swap(&mut self.held, &mut other.held);
        if was_seen {
            self.held.iter_mut().for_each(|held| held.weighed &= self.last.time < now);
        } else {
            doubt.motion.advance(now.seconds_since(doubt.resumed.time));
            (self.motion, self.last, self.held, self.doubt) = (doubt.motion, doubt.last_sure, None, None);
        }
    }

    pub fn sighting(&self, presence: Presence) -> Sighting {
        let Self { key, first, last, .. } = *self;
        Sighting { key, presence, first, last, velocity: self.motion.velocity(), appearance: self.pool.appearance() }
    }

    /// A sighting, if the track has appeared, hidden or doubled its evidence since the last one. `interval` is the
    /// seconds between steps.
    pub fn news(&mut self, now: Timestamp, interval: f32) -> Option<Sighting> {
        let presence = if self.is_hidden(now) { Presence::Hidden } else { Presence::Visible };
        let (crops, told) = (self.crops, self.reported.map_or(0, |(_, crops)| crops));
        let waited =
            self.cropped.is_some_and(|[first, _]| now.seconds_since(first.time) + interval > FIRST_REPORT_SECONDS);
        let ripe = if told == 0 { crops >= FIRST_REPORT_CROPS || waited } else { crops >= (2 * told).min(told + 16) };
        let due = ripe || now.seconds_since(self.reported_at) >= REPEAT_SECONDS;
        if !self.is_person() || !due && self.reported.is_some_and(|(before, _)| before == presence) {
            return None;
        }
        let mut sighting = self.sighting(presence);
        sighting.appearance.take_if(|_| told == 0 && !ripe);
        (self.reported, self.reported_at) = (Some((presence, if ripe { crops } else { told })), now);
        Some(sighting)
    }
}
