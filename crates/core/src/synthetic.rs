//! Made-up people, for tests and benchmarks: how they look, and how they walk past cameras.

use crate::domain::{
    Appearance, CameraId, Descriptor, Place, Presence, Rect, Sighting, Thumbnail, Timestamp, TrackKey, UNIT, add_scaled,
};
use crate::report::{CameraMessage, Report};
use crate::track::Step;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::collections::BTreeSet;
use std::ops::Range;

/// The values in a look, as many as the built-in embedder gives.
const WIDTH: usize = 256;
const STYLES: u64 = 1000;
/// Far from the seeds of people, which count up from 0, and of poses, which count down from the top.
const FIRST_STYLE_SEED: u64 = 1 << 62;

/// A look is a weighted sum of three random vectors: a style of dress that others share, the person's own, and a pose.
pub struct Looks {
    style: f64,
    own: f64,
    pose: f64,
    /// Whether the variance falls from each feature to the next, as a real embedder's principal components do.
    uneven: bool,
}

impl Looks {
    /// Two poses of one person have a cosine of about 0.86, and different people are unrelated.
    pub const DISTINCT: Self = Self { style: 0.0, own: 1.0, pose: 0.4, uneven: false };
    /// Two poses of one person have a cosine of about 0.6, and two people of one style 0.25. Strangers' cosines spread
    /// by about 0.1, as on Market-1501.
    pub const CONFUSABLE: Self = Self { style: 0.5, own: 0.59, pose: 0.63, uneven: true };

    pub fn of(&self, person: u64, pose: u64) -> Descriptor {
        let parts = [(self.style, FIRST_STYLE_SEED + person % STYLES), (self.own, person), (self.pose, !pose)];
        let mut values = [0.0; WIDTH];
        for (weight, seed) in parts {
            let mut random = StdRng::seed_from_u64(seed);
            for value in &mut values {
                *value += weight * f64::from(random.random_range(-1f32..1.0));
            }
        }
        if self.uneven {
            for (feature, value) in values.iter_mut().enumerate() {
                *value /= (feature as f64 + 6.0).sqrt();
            }
        }
        Descriptor::new(&values.map(|value| value as f32))
    }
}

/// How one of many people who are easy to tell apart looks in one of many crops.
pub fn look(person: u64, crop: u64) -> Descriptor {
    Looks::DISTINCT.of(person, crop)
}

/// A track whose place in the picture is unknown, seen over `span` seconds.
pub fn sighting(
    camera: usize,
    number: u64,
    span: [f32; 2],
    presence: Presence,
    appearance: Option<Appearance>,
) -> Sighting {
    let [first, last] = span.map(|seconds| Place { time: Timestamp(0).plus(seconds), rect: UNIT });
    Sighting {
        key: TrackKey { camera: CameraId(camera), number },
        presence,
        first,
        last,
        velocity: [0.0; 2],
        appearance,
    }
}

/// When a track is reported, as shares of its length, and with how many crops.
const STAGES: [(f32, u32); 4] = [(0.05, 0), (0.15, 3), (0.5, 6), (1.0, 9)];
/// The length of one crop's own noise, beside its track's unit vector.
const CROP_NOISE: f32 = 0.5;
/// The share of the picture's width that a box crosses.
const CROSSING: f32 = 0.9;
const THUMBNAIL_BYTES: usize = 2000;
const CAMERAS_IN_A_VISIT: usize = 4;
/// From entering one camera to entering the next, in lengths of a track.
const WALK: Range<f32> = 2.0..3.3;
/// The share of visits that are by known people, while there are any who have not come back.
const RETURNING: f64 = 0.2;

/// Somebody crossing one camera's view from left to right, at one of the moments when their track is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Glimpse {
    /// It comes first, so that glimpses sort by it.
    pub time: Timestamp,
    pub start: Timestamp,
    pub person: u64,
    key: TrackKey,
    pose: u64,
    stage: usize,
}

impl Glimpse {
    /// Whether it is the first of its track to have an appearance.
    pub fn has_first_crops(&self) -> bool {
        self.stage == 1
    }

    pub fn is_last(&self) -> bool {
        self.stage + 1 == STAGES.len()
    }

    fn at_stage(self, stage: usize, track_seconds: f32) -> Self {
        Self { time: self.start.plus(STAGES[stage].0 * track_seconds), stage, ..self }
    }

    pub fn sighting(&self) -> Sighting {
        let (share, crops) = STAGES[self.stage];
        let appearance = (crops > 0).then(|| {
            let mut values = Vec::from(Looks::CONFUSABLE.of(self.person, self.pose));
            let seed = self.pose.wrapping_add(self.stage as u64);
            add_scaled(&mut values, CROP_NOISE / (crops as f32).sqrt(), Looks::CONFUSABLE.of(seed, seed).values());
            Appearance::new(values.into(), crops)
        });
        let place = |time, x| Place { time, rect: Rect::new(x, 0.3, 0.1, 0.4) };
        Sighting {
            key: self.key,
            presence: if self.is_last() { Presence::Ended } else { Presence::Visible },
            first: place(self.start, 0.0),
            last: place(self.time, CROSSING * share),
            velocity: [CROSSING * share / self.time.seconds_since(self.start), 0.0],
            appearance,
        }
    }

    /// What its camera sends. The thumbnail is random bytes.
    pub fn report(&self) -> Report {
        let mut thumbnails = Vec::new();
        if self.has_first_crops() {
            let bytes = StdRng::seed_from_u64(self.pose).random_iter().take(THUMBNAIL_BYTES);
            thumbnails.push((self.key, Thumbnail(bytes.collect())));
        }
        let step = Step { sightings: vec![self.sighting()], ..Step::default() };
        let message = CameraMessage::Tracks { frame: 1, size: [360, 640], step, thumbnails };
        Report { camera: self.key.camera, time: self.time, message }
    }
}

/// People who come at random times to a ring of cameras, pass four of them in a row, and leave.
pub struct Crowd {
    random: StdRng,
    cameras: usize,
    track_seconds: f32,
    tracks_a_second: f32,
    /// The known people who have not come back.
    away: Range<u64>,
    /// When it began.
    since: Option<Timestamp>,
    next_visit: Timestamp,
    next_number: u64,
    /// The next glimpse of each track that is planned or under way.
    due: BTreeSet<Glimpse>,
    /// Tracks that have been glimpsed.
    pub tracks: u64,
}

impl Crowd {
    /// Each camera has one person in view, on average.
    pub fn new(seed: u64, cameras: usize, track_seconds: f32) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            cameras,
            track_seconds,
            tracks_a_second: cameras as f32 / track_seconds,
            away: 0..0,
            since: None,
            next_visit: Timestamp(0),
            next_number: 0,
            due: BTreeSet::new(),
            tracks: 0,
        }
    }

    /// Over all cameras.
    pub fn with_tracks_a_second(self, tracks_a_second: f32) -> Self {
        Self { tracks_a_second, ..self }
    }

    /// The end of a track of `person` from before the crowd, who may then come back in it. Count people up from 0.
    pub fn meet(&mut self, person: u64, start: Timestamp) -> Glimpse {
        self.away.end = person + 1;
        let camera = self.random.random_range(0..self.cameras);
        self.new_track(person, camera, start).at_stage(STAGES.len() - 1, self.track_seconds)
    }

    /// Lets tracks start from `time`. It is as busy then as later, since visits that began earlier are under way.
    pub fn begin(&mut self, time: Timestamp) {
        self.since = Some(time);
        self.next_visit = time.plus(-(CAMERAS_IN_A_VISIT as f32) * WALK.end * self.track_seconds);
    }

    /// As a tracker that is restarted does.
    pub fn lose_tracks(&mut self) {
        self.due.clear();
        self.since = None;
    }

    /// The next glimpse, if it is due by `now`. A crowd that has not begun begins now.
    pub fn glimpse(&mut self, now: Timestamp) -> Option<Glimpse> {
        if self.since.is_none() {
            self.begin(now);
        }
        while self.due.first().is_none_or(|first| self.next_visit < first.time) {
            self.plan_visit();
        }
        let glimpse = *self.due.first().filter(|first| first.time <= now)?;
        self.due.remove(&glimpse);
        if !glimpse.is_last() {
            self.due.insert(glimpse.at_stage(glimpse.stage + 1, self.track_seconds));
        }
        self.tracks += u64::from(glimpse.stage == 0);
        Some(glimpse)
    }

    fn plan_visit(&mut self) {
        let known = if self.random.random_bool(RETURNING) { self.away.next() } else { None };
        let person = known.unwrap_or_else(|| self.random.random());
        let entrance = self.random.random_range(0..self.cameras);
        let mut start = self.next_visit;
        for step in 0..CAMERAS_IN_A_VISIT {
            if self.since.is_some_and(|since| start >= since) {
                let first = self.new_track(person, (entrance + step) % self.cameras, start);
                self.due.insert(first);
            }
            start = start.plus(self.random.random_range(WALK) * self.track_seconds);
        }
        // Exponential gaps make the arrivals a Poisson process.
        let gap = -(1.0 - self.random.random::<f32>()).ln();
        self.next_visit = self.next_visit.plus(gap * CAMERAS_IN_A_VISIT as f32 / self.tracks_a_second);
    }

    fn new_track(&mut self, person: u64, camera: usize, start: Timestamp) -> Glimpse {
        self.next_number += 1;
        let key = TrackKey { camera: CameraId(camera), number: self.next_number };
        Glimpse { time: start, start, person, key, pose: self.random.random(), stage: 0 }
            .at_stage(0, self.track_seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn looks_are_as_alike_as_they_claim() {
        for (looks, same_person, same_style) in [(Looks::DISTINCT, 0.86, 0.0), (Looks::CONFUSABLE, 0.6, 0.25)] {
            for (people_apart, claimed) in [(0, same_person), (STYLES, same_style), (1, 0.0)] {
                let cosine =
                    |person| looks.of(person, person).similarity(&looks.of(person + people_apart, person + 200));
                let mean = (0..200).map(cosine).sum::<f32>() / 200.0;
                assert!((mean - claimed).abs() < 0.03, "{mean}, not {claimed}");
            }
        }
    }

    #[test]
    fn a_crowd_keeps_its_rate_and_walks_from_camera_to_camera() {
        let mut crowd = Crowd::new(0, 50, 5.0).with_tracks_a_second(40.0);
        for person in 0..100 {
            crowd.meet(person, Timestamp(0).plus(-100.0));
        }
        crowd.begin(Timestamp(0));
        let glimpses: Vec<_> = std::iter::from_fn(|| crowd.glimpse(Timestamp(0).plus(200.0))).collect();
        assert!(glimpses.is_sorted_by_key(|glimpse| glimpse.time));
        assert!((7400..8600).contains(&crowd.tracks), "{}", crowd.tracks);

        let mut journeys: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for glimpse in glimpses.iter().filter(|glimpse| glimpse.is_last()) {
            journeys.entry(glimpse.person).or_default().push(glimpse.key.camera.0);
        }
        for cameras in journeys.values() {
            assert!(cameras.len() <= 4 && cameras.windows(2).all(|pair| pair[1] == (pair[0] + 1) % 50), "{cameras:?}");
        }
        assert!(journeys.range(..100).count() > 50, "known people come back");
    }
}
