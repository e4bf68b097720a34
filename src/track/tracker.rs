//! Matches each frame's detections to the tracks, and starts, splits and ends tracks.

use super::assign::best_pairs;
use super::crops::is_worth_embedding;
use super::motion::Motion;
use super::pace::{Need, need};
use super::pooling::MaxPool;
use super::trail::{Trace, Trail};
use crate::domain::{Appearance, CameraId, Detection, Place, Presence, Rect, Sighting, Timestamp, TrackKey, UNIT};

/// Detections from `STRONG_SCORE` are matched first. Weak ones may only continue a track that was just seen.
const STRONG_SCORE: f32 = 0.45;
const WEAK_SCORE: f32 = 0.25;
const STARTING_SCORE: f32 = 0.4;
const STRONG_OVERLAP: f32 = 0.27;
const WEAK_OVERLAP: f32 = 0.68;
const WEAK_REACH_SECONDS: f32 = 0.5;
/// Boxes are compared after growing by this many standard deviations of the track's position.
const MARGIN: f32 = 0.7;
/// What each second unseen costs a track when it competes for a detection.
const STALENESS: f32 = 0.1;
/// A box this far inside a tracked person is a part of them.
const PART_SHARE: f32 = 0.85;
const LOST_SECONDS: f32 = 2.7;
/// Overlap with another track from which a swap is possible.
const CONTACT: f32 = 0.2;
/// Crops that settle a doubt, and the likeness under which they are somebody else.
const SETTLING_CROPS: usize = 2;
const LEAST_LIKENESS: f32 = 0.55;
/// They are somebody else too if another track looks this much more like them.
const RIVAL_LEAD: f32 = 0.04;
/// The score of a box as exact as the motion model expects.
const USUAL_SCORE: f32 = 0.7;
const MAX_TRACKS: usize = 400;

/// What one frame gave.
#[derive(Debug, Default)]
pub struct Step {
    pub sightings: Vec<Sighting>,
    pub traces: Vec<Trace>,
    /// This frame's crops that are now part of a track. It may not have been sighted yet, and may never be.
    pub crops: Vec<(TrackKey, Detection)>,
}

pub struct Tracker {
    /// The key of the newest track.
    newest: TrackKey,
    trails: Vec<Trail>,
    previous: Option<Timestamp>,
}

fn overlap(trail: &Trail, seen: Rect) -> f32 {
    let [across, down] = trail.motion.uncertainty().map(|deviation| 2.0 * MARGIN * deviation);
    let grown = |rect: Rect| Rect::around(rect.centre(), rect.w + across, rect.h + down);
    grown(trail.motion.rect().intersection(UNIT)).iou(grown(seen))
}

impl Tracker {
    pub fn new(camera: CameraId) -> Self {
        Self { newest: TrackKey { camera, number: 0 }, trails: Vec::new(), previous: None }
    }

    /// Whether nothing is in view but things that have never moved.
    pub fn is_idle(&self) -> bool {
        self.trails.iter().all(|trail| trail.is_established() && !trail.is_person())
    }

    /// Where the people in view are at `now`, which may lie between steps.
    pub fn boxes(&self, now: Timestamp) -> impl Iterator<Item = (TrackKey, Rect)> {
        let stepped = self.previous.unwrap_or(now);
        self.trails.iter().filter(move |trail| trail.is_person() && !trail.is_hidden(stepped)).map(move |trail| {
            let mut motion = trail.motion;
            motion.advance(now.seconds_since(stepped).clamp(0.0, LOST_SECONDS));
            (trail.key, motion.rect().intersection(UNIT))
        })
    }

    /// Whether a track may still give sightings or crops.
    pub fn is_open(&self, key: TrackKey) -> bool {
        self.trails.iter().any(|trail| trail.key == key)
    }

    pub fn need(&self) -> Need {
        need(&self.trails, self.previous.unwrap_or_default())
    }

    /// `frame` is `[height, width]` in pixels. `embed` describes the people in some of the boxes.
    pub fn step<E>(
        &mut self,
        now: Timestamp,
        frame: [usize; 2],
        detections: &[Detection],
        embed: impl FnOnce(&[Rect]) -> Result<Vec<Appearance>, E>,
    ) -> Result<Step, E> {
        let mut step = Step::default();
        let previous = self.previous.replace(now).unwrap_or(now);
        self.trails
            .iter_mut()
            .for_each(|trail| trail.motion.advance(now.seconds_since(previous).clamp(0.0, LOST_SECONDS)));

        let mut pairs = self.associate(now, detections);
        self.follow(now, previous, detections, &pairs);
        self.start(now, frame[1] as f32 / frame[0] as f32, detections, &mut pairs);
        step.traces
            .extend(pairs.iter().map(|&(trail, found)| Trace::Seen(self.trails[trail].key, now, detections[found])));

        pairs.retain(|&(trail, found)| {
            self.trails[trail].wants_crop(now) && is_worth_embedding(found, detections, frame)
        });
        let crops = embed(&pairs.iter().map(|&(_, found)| detections[found].rect).collect::<Vec<_>>())?;
        for (&(trail, found), crop) in pairs.iter().zip(crops) {
            self.take_crop(now, trail, crop, &mut step);
            if self.trails[trail].doubt.is_none() {
                step.crops.push((self.trails[trail].key, detections[found]));
            }
        }

        let gone = |trail: &mut Trail| {
            let (unseen, left_frame) = (trail.unseen_for(now), trail.motion.rect().share_in(UNIT) < 0.3);
            unseen > LOST_SECONDS || unseen > 0.0 && left_frame || !trail.is_established() && trail.last.time < previous
        };
        step.sightings.extend(self.trails.extract_if(.., gone).filter_map(ending));
        step.sightings.extend(self.trails.iter_mut().filter_map(|trail| trail.news(now)));
        Ok(step)
    }

    /// Ends every track: the frames have stopped.
    pub fn finish(&mut self) -> Step {
        Step { sightings: self.trails.drain(..).filter_map(ending).collect(), ..Step::default() }
    }

    /// Pairs of a track's index and a detection's.
    fn associate(&self, now: Timestamp, detections: &[Detection]) -> Vec<(usize, usize)> {
        let mut pairs: Vec<(usize, usize)> = Vec::new();
        let rounds = [
            (true, STRONG_SCORE, STRONG_OVERLAP, f32::MAX),
            (true, WEAK_SCORE, WEAK_OVERLAP, WEAK_REACH_SECONDS),
            (false, STRONG_SCORE, STRONG_OVERLAP, f32::MAX),
        ];
        for (established, least_score, least_overlap, reach) in rounds {
            let waiting = |&index: &usize| {
                let trail = &self.trails[index];
                trail.is_established() == established
                    && trail.unseen_for(now) <= reach
                    && pairs.iter().all(|pair| pair.0 != index)
            };
            let free =
                |&index: &usize| detections[index].score >= least_score && pairs.iter().all(|pair| pair.1 != index);
            let rows: Vec<_> = (0..self.trails.len()).filter(waiting).collect();
            let columns: Vec<_> = (0..detections.len()).filter(free).collect();
            pairs.extend(best_pairs(&rows, &columns, |trail, found| {
                let trail = &self.trails[trail];
                overlap(trail, detections[found].rect)
                    - least_overlap
                    - STALENESS * trail.unseen_for(now).min(LOST_SECONDS)
            }));
        }
        pairs
    }

    fn follow(&mut self, now: Timestamp, previous: Timestamp, detections: &[Detection], pairs: &[(usize, usize)]) {
        let expected: Vec<_> = self.trails.iter().map(|trail| trail.motion.rect()).collect();
        for &(index, found) in pairs {
            let (trail, Detection { rect, score }) = (&mut self.trails[index], detections[found]);
            let others = expected.iter().enumerate().filter(|&(other, _)| other != index);
            let contact = others.map(|(_, other)| other.iou(rect)).fold(0.0, f32::max);
            let risk = contact + previous.seconds_since(trail.last.time).min(1.0);
            let place = Place { time: now, rect };
            if risk > CONTACT {
                trail.risk_jump(place, risk);
            }
            trail.motion.correct(rect, (1.0 + 2.0 * contact) * USUAL_SCORE / score);
            trail.see(place, score);
        }
    }

    fn start(&mut self, now: Timestamp, aspect: f32, detections: &[Detection], pairs: &mut Vec<(usize, usize)>) {
        for (index, &Detection { rect, score }) in detections.iter().enumerate() {
            let accounts_for = |&(_, found): &(usize, usize)| {
                found == index || detections[found].score > score && rect.share_in(detections[found].rect) > PART_SHARE
            };
            if score >= STARTING_SCORE && self.trails.len() < MAX_TRACKS && !pairs.iter().any(accounts_for) {
                let mut trail = self.new_trail(Place { time: now, rect }, Motion::new(rect, aspect));
                trail.see(trail.first, score);
                pairs.push((self.trails.len(), index));
                self.trails.push(trail);
            }
        }
    }

    fn new_trail(&mut self, place: Place, motion: Motion) -> Trail {
        self.newest.number += 1;
        Trail::new(self.newest, place, motion)
    }

    /// Adds a crop to its track or, if the track turns out to have changed person, to a new one split from it.
    fn take_crop(&mut self, now: Timestamp, index: usize, crop: Appearance, step: &mut Step) {
        let trail = &mut self.trails[index];
        let Some(doubt) = &mut trail.doubt else { return trail.add_crop(now, crop) };
        doubt.crops.push(crop);
        let Some(doubt) = trail.doubt.take_if(|doubt| doubt.crops.len() >= SETTLING_CROPS) else { return };

        let since = MaxPool::from_iter(&doubt.crops).appearance();
        let likeness = |trail: &Trail| trail.likeness(&since.as_ref()?.descriptor);
        let own = likeness(&self.trails[index]).unwrap_or(1.0);
        let rival = self.trails.iter().filter_map(likeness).fold(own, f32::max);
        if own < LEAST_LIKENESS || rival > own + RIVAL_LEAD {
            let mut new = self.new_trail(doubt.resumed, self.trails[index].motion);
            new.carry_on_from(&self.trails[index]);
            let old = std::mem::replace(&mut self.trails[index], new);
            step.traces.push(Trace::Split { from: old.key, to: self.newest, after: doubt.last_sure.time });
            step.sightings.extend(ending(old).map(|old| Sighting {
                last: doubt.last_sure,
                velocity: doubt.velocity,
                ..old
            }));
        }
        doubt.crops.into_iter().for_each(|crop| self.trails[index].add_crop(now, crop));
    }
}

fn ending(trail: Trail) -> Option<Sighting> {
    trail.is_person().then(|| trail.sighting(Presence::Ended))
}
