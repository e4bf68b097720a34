//! One track while its camera follows it: where it has been, its appearance, and when to report them.

use super::appearance::Template;
use super::kalman::KalmanFilter;
use super::liveness::Liveness;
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
/// After that only a possible switch or a new view is worth a crop. A view is new after a walk of this many heights.
const NEW_VIEW: f32 = 0.45;
/// The odds of having changed person at which a crop is taken to find out, and the least seconds between such crops.
const CHECKING_RISK: f32 = 0.05;
const CHECKING_PAUSE: f32 = 0.045;
/// Smaller risks are not added up, or somebody standing alone would in time seem to have switched.
const NO_RISK: f32 = 0.005;
/// The sum of scores at which a track is more than a flicker.
const CONFIRMING_SUPPORT: f32 = 1.1;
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

/// The chance of an identity switch: since its last crop, the track may have moved on to somebody else.
#[derive(Clone, Copy, Debug)]
pub struct SwitchRisk {
    pub odds: f32,
    /// The observations before and after the likeliest moment for that, with that step's risk and the path up to it.
    pub last_sure: Place,
    pub resumed: Place,
    risk: f32,
    pub motion: KalmanFilter,
}

/// Crops that stay out of the track until they show that they belong in it.
#[derive(Clone, Debug)]
pub struct PendingCrops {
    pub crops: Vec<Appearance>,
    pub template: Template,
    pub newest: Detection,
    evaluated: bool,
}

#[derive(Clone, Debug)]
pub struct Tracklet {
    pub key: TrackKey,
    pub motion: KalmanFilter,
    pub first: Place,
    pub last: Place,
    /// The sum of its detections' scores.
    support: f32,
    detections: f32,
    pub liveness: Liveness,
    pub switch: Option<SwitchRisk>,
    pub pending: Option<PendingCrops>,
    pub template: Option<Template>,
    pool: MaxPool,
    /// The number of crops accepted, and the places of the first and the last.
    crops: u32,
    cropped: Option<[Place; 2]>,
    /// The presence and the number of crops that the linker last heard of.
    reported: Option<(Presence, u32)>,
    reported_at: Timestamp,
}

impl Tracklet {
    pub fn new(key: TrackKey, place: Place, motion: KalmanFilter) -> Self {
        Self {
            key,
            motion,
            first: place,
            last: place,
            support: 0.0,
            detections: 0.0,
            liveness: Liveness::new(place.rect),
            switch: None,
            pending: None,
            template: None,
            pool: MaxPool::default(),
            crops: 0,
            cropped: None,
            reported: None,
            reported_at: place.time,
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.support >= CONFIRMING_SUPPORT
    }

    /// Too new for its speed to be known, or for its first answer.
    pub fn is_young(&self, now: Timestamp) -> bool {
        now.seconds_since(self.first.time) < 0.5
    }

    pub fn is_person(&self) -> bool {
        self.is_confirmed() && self.liveness.is_alive()
    }

    pub fn observe(&mut self, place: Place, score: f32) {
        self.last = place;
        self.support += score;
        self.detections += 1.0;
        self.liveness.observe(&self.motion, self.support / self.detections);
    }

    /// The scene has moved this far in the frame.
    pub fn follow_camera(&mut self, shift: [f32; 2]) {
        self.motion.shift(shift);
        self.liveness.follow_camera(shift);
        if let Some(switch) = &mut self.switch {
            switch.motion.shift(shift);
        }
    }

    pub fn unseen_for(&self, now: Timestamp) -> f32 {
        now.seconds_since(self.last.time)
    }

    pub fn is_hidden(&self, now: Timestamp) -> bool {
        self.unseen_for(now) > HIDDEN_AFTER
    }

    /// `risk` is the odds that `rect` is somebody else.
    pub fn wants_crop(&self, now: Timestamp, rect: Rect, risk: f32) -> bool {
        let Some([_, last]) = self.cropped else { return true };
        if self.crops < FIRST_REPORT_CROPS {
            return true;
        }
        let waited = now.seconds_since(last.time);
        let crops = self.crops as f32;
        let doubtful = risk + self.switch.map_or(0.0, |switch| switch.odds) > CHECKING_RISK;
        let unknown = crops < KNOWN_CROPS || self.motion.heights_between(last.rect, rect) > NEW_VIEW;
        let is_due = |pause: f32| waited >= pause * crops.min(KNOWN_CROPS);
        self.liveness.is_alive()
            && (self.pending.is_some() || doubtful && is_due(CHECKING_PAUSE) || unknown && is_due(PAUSE_FOR_EACH_CROP))
    }

    /// Notes that the step from `last` to `resumed` had these odds of changing person.
    pub fn add_switch_risk(&mut self, resumed: Place, risk: f32) {
        let step = SwitchRisk { odds: 0.0, last_sure: self.last, resumed, risk, motion: self.motion };
        let switch = self.switch.get_or_insert(step);
        // Pending crops are evidence about the steps before them.
        if risk > switch.risk && self.pending.is_none() {
            *switch = SwitchRisk { odds: switch.odds, ..step };
        }
        if risk > NO_RISK {
            switch.odds += risk;
        }
    }

    pub fn add_pending(&mut self, template: Template, crop: Appearance, newest: Detection) {
        match &mut self.pending {
            Some(pending) => {
                pending.template.blend(&template);
                pending.crops.push(crop);
                pending.newest = newest;
                pending.evaluated = false;
            }
            None => self.pending = Some(PendingCrops { crops: vec![crop], template, newest, evaluated: false }),
        }
    }

    pub fn has_new_crop(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| !pending.evaluated)
    }

    pub fn keep_pending(&mut self) {
        if let Some(pending) = &mut self.pending {
            pending.evaluated = true;
        }
    }

    pub fn accept_pending(&mut self, now: Timestamp) {
        let Some(pending) = self.pending.take() else { return };
        for crop in pending.crops.iter() {
            self.pool.add(crop);
        }
        self.crops += pending.crops.len() as u32;
        match &mut self.template {
            Some(template) => template.blend(&pending.template),
            None => self.template = Some(pending.template),
        }
        let place = Place { time: now, rect: pending.newest.rect };
        self.cropped = Some([self.cropped.map_or(place, |[first, _]| first), place]);
        self.switch = None;
    }

    /// Whether another track, at this `switch`, may have moved on to this one's person.
    pub fn could_be_switched_to(&self, switch: &SwitchRisk) -> bool {
        let place = self.switch.map_or(self.last, |own| own.last_sure);
        let reach = SWAP_REACH * (1.0 + place.time.seconds_since(switch.resumed.time).abs());
        self.is_person()
            && self.cropped.is_some_and(|[_, last]| last.time <= switch.last_sure.time)
            && self.motion.heights_between(place.rect, switch.resumed.rect) < reach
    }

    /// Gives what followed the likeliest moment of a switch to `other`. It takes what `other` followed meanwhile, or is
    /// lost from then on.
    pub fn swap_since_risk(&mut self, other: &mut Self, now: Timestamp) {
        let Some(mut switch) = self.switch else { return };
        let was_seen = other.template.is_some() && other.last.time > switch.last_sure.time;
        if other.template.is_none() {
            other.support = self.support;
            other.detections = self.detections;
            other.liveness = self.liveness;
        }
        std::mem::swap(&mut self.motion, &mut other.motion);
        std::mem::swap(&mut self.last, &mut other.last);
        std::mem::swap(&mut self.pending, &mut other.pending);
        if was_seen {
            if let Some(pending) = &mut self.pending {
                pending.evaluated &= self.last.time < now;
            }
        } else {
            switch.motion.predict(now.seconds_since(switch.resumed.time));
            self.motion = switch.motion;
            self.last = switch.last_sure;
            self.pending = None;
            self.switch = None;
        }
    }

    pub fn sighting(&self, presence: Presence) -> Sighting {
        let Self { key, first, last, .. } = *self;
        Sighting { key, presence, first, last, velocity: self.motion.velocity(), appearance: self.pool.appearance() }
    }

    /// A sighting, if the track has appeared, hidden or doubled its evidence since the last one. `interval` is the
    /// seconds between steps.
    pub fn due_sighting(&mut self, now: Timestamp, interval: f32) -> Option<Sighting> {
        let presence = if self.is_hidden(now) { Presence::Hidden } else { Presence::Visible };
        let (crops, reported_crops) = (self.crops, self.reported.map_or(0, |(_, crops)| crops));
        let waited =
            self.cropped.is_some_and(|[first, _]| now.seconds_since(first.time) + interval > FIRST_REPORT_SECONDS);
        let has_enough_crops = if reported_crops == 0 {
            crops >= FIRST_REPORT_CROPS || waited
        } else {
            crops >= (2 * reported_crops).min(reported_crops + 16)
        };
        let due = has_enough_crops || now.seconds_since(self.reported_at) >= REPEAT_SECONDS;
        let unchanged = self.reported.is_some_and(|(before, _)| before == presence);
        if !self.is_person() || (unchanged && !due) {
            return None;
        }
        let mut sighting = self.sighting(presence);
        if reported_crops == 0 && !has_enough_crops {
            sighting.appearance = None;
        }
        self.reported = Some((presence, if has_enough_crops { crops } else { reported_crops }));
        self.reported_at = now;
        Some(sighting)
    }
}
