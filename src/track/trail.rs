//! One track: where it has been, how it looks, and when that is worth telling.

use super::motion::Motion;
use super::pooling::MaxPool;
use crate::domain::{Appearance, Descriptor, Detection, Place, Presence, Sighting, Timestamp, TrackKey};

/// Unseen for this many seconds, a track is reported as hidden.
const HIDDEN_AFTER: f32 = 0.4;
/// The first appearance is reported at this many crops, or this many seconds after the first crop.
const FIRST_REPORT_CROPS: u32 = 4;
const FIRST_REPORT_SECONDS: f32 = 0.8;
/// Seconds between crops grow with the crops already had, up to a limit.
const PAUSE_FOR_EACH_CROP: f32 = 0.025;
const LONGEST_PAUSE: f32 = 2.0;
/// The sum of scores at which a track is more than a flicker.
const ESTABLISHING_SUPPORT: f32 = 1.0;
/// Posters, mannequins and chairs score as people too, so a person is what has moved this many of its heights.
const LEAST_MOVEMENT: f32 = 0.2;
/// A track with no news is reported this often, so that the linker can tell it from one whose machine has gone.
const REPEAT_SECONDS: f32 = 30.0;
const RECENT_CROPS: usize = 5;

/// What `--mot-out` needs to know.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Trace {
    Seen(TrackKey, Timestamp, Detection),
    /// What `from` saw after this time was really `to`.
    Split {
        from: TrackKey,
        to: TrackKey,
        after: Timestamp,
    },
}

/// The track may have jumped to somebody else. Its crops are held back until they show whether it did.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub last_sure: Place,
    pub velocity: [f32; 2],
    /// The first sight after the likeliest moment for a jump.
    pub resumed: Place,
    /// How risky that moment was: overlap with another track, plus seconds unseen.
    pub risk: f32,
    pub crops: Vec<Appearance>,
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
    pool: MaxPool,
    /// The latest crops, which look most like the next one.
    recent: Vec<Appearance>,
    /// The times of the first and the last crop.
    cropped: Option<[Timestamp; 2]>,
    /// The presence and the number of crops that the linker last heard of.
    reported: Option<(Presence, u32)>,
    reported_at: Timestamp,
}

impl Trail {
    pub fn new(key: TrackKey, place: Place, motion: Motion) -> Self {
        let (pool, recent) = (MaxPool::default(), Vec::new());
        Self {
            key,
            motion,
            first: place,
            last: place,
            support: 0.0,
            moved: false,
            doubt: None,
            pool,
            recent,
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
        self.moved |= (shift(0) * self.motion.aspect).max(shift(1)) >= LEAST_MOVEMENT * self.first.rect.h;
        self.last = place;
        self.support += score;
    }

    /// Takes over the present of a track that this one was split from.
    pub fn carry_on_from(&mut self, old: &Self) {
        (self.last, self.support, self.moved) = (old.last, old.support, old.moved);
    }

    pub fn unseen_for(&self, now: Timestamp) -> f32 {
        now.seconds_since(self.last.time)
    }

    pub fn is_hidden(&self, now: Timestamp) -> bool {
        self.unseen_for(now) > HIDDEN_AFTER
    }

    pub fn wants_crop(&self, now: Timestamp) -> bool {
        let pause = (self.pool.crops() as f32 * PAUSE_FOR_EACH_CROP).min(LONGEST_PAUSE);
        let due = self.doubt.is_some() || self.cropped.is_none_or(|[_, last]| now.seconds_since(last) >= pause);
        due && (self.moved || self.pool.crops() < FIRST_REPORT_CROPS)
    }

    pub fn add_crop(&mut self, now: Timestamp, crop: Appearance) {
        self.pool.add(&crop);
        if self.recent.len() >= RECENT_CROPS {
            self.recent.remove(0);
        }
        self.recent.push(crop);
        self.cropped = Some([self.cropped.map_or(now, |[first, _]| first), now]);
    }

    /// How much `crop` looks like this track, if that has a look yet.
    pub fn likeness(&self, crop: &Descriptor) -> Option<f32> {
        let lately = MaxPool::from_iter(&self.recent).appearance()?.descriptor.similarity(crop);
        Some(lately.max(self.pool.appearance()?.descriptor.similarity(crop)))
    }

    /// Notes that the step from `last` to `place` had this `risk` of changing person.
    pub fn risk_jump(&mut self, place: Place, risk: f32) {
        if self.is_person()
            && self.pool.crops() >= FIRST_REPORT_CROPS
            && self.doubt.as_ref().is_none_or(|doubt| risk > doubt.risk)
        {
            let crops = Vec::new();
            self.doubt =
                Some(Doubt { last_sure: self.last, velocity: self.motion.velocity(), resumed: place, risk, crops });
        }
    }

    pub fn sighting(&self, presence: Presence) -> Sighting {
        let Self { key, first, last, .. } = *self;
        Sighting { key, presence, first, last, velocity: self.motion.velocity(), appearance: self.pool.appearance() }
    }

    /// A sighting, if the track has appeared, hidden or doubled its evidence since the last one.
    pub fn news(&mut self, now: Timestamp) -> Option<Sighting> {
        let presence = if self.is_hidden(now) { Presence::Hidden } else { Presence::Visible };
        let (crops, told) = (self.pool.crops(), self.reported.map_or(0, |(_, crops)| crops));
        let waited = self.cropped.is_some_and(|[first, _]| now.seconds_since(first) >= FIRST_REPORT_SECONDS);
        let ripe = if told == 0 { crops >= FIRST_REPORT_CROPS || waited } else { crops >= (2 * told).min(told + 16) };
        let due = ripe || now.seconds_since(self.reported_at) >= REPEAT_SECONDS;
        if !self.is_person() || !due && self.reported.is_some_and(|(before, _)| before == presence) {
            return None;
        }
        let mut sighting = self.sighting(presence);
        sighting.appearance.take_if(|_| told == 0 && !ripe);
        self.reported = Some((presence, if ripe { crops } else { told }));
        self.reported_at = now;
        Some(sighting)
    }
}
