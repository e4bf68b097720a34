//! Matches each frame's detections to the tracks, and starts, splits and ends tracks.

use super::assign::Gains;
use super::crops::is_worth_embedding;
use super::likeness::{Likeness, Look};
use super::motion::Motion;
use super::pace::{Need, need};
use super::trail::{Trace, Trail};
use crate::domain::{Appearance, CameraId, Detection, Place, Presence, Rect, Sighting, Timestamp, TrackKey, UNIT};

/// Weak detections may continue a track whose path they fit well, but start none.
const WEAK_SCORE: f32 = 0.25;
const STARTING_SCORE: f32 = 0.35;
/// The score of a box as exact as the motion model expects.
const USUAL_SCORE: f32 = 0.58;
/// Terms of a pair's log odds, beside its fit to the path: a constant, the weight of the log of the score, the costs
/// of having been missed, of each second of that and of not being established, and the weight of appearance.
const PAIRING: f32 = 0.1;
const SCORE_WEIGHT: f32 = 5.5;
const MISSED: f32 = 0.6;
const STALENESS: f32 = 0.65;
const UNPROVEN: f32 = 0.79;
const LOOK_WEIGHT: f32 = 2.2;
/// A box this far inside a tracked person is a part of them.
const PART_SHARE: f32 = 0.94;
const LOST_SECONDS: f32 = 2.3;
/// The odds that a track changes person: between any two crops, and at a step in full overlap with another.
const LEAST_RISK: f32 = 0.01;
const CONTACT_RISK: f32 = 0.3;
/// How much less exact a box is in full overlap with another.
const CONTACT_NOISE: f32 = 1.5;
/// The log odds of a change of person under which held crops are accepted, and over which the track is split.
const ACCEPTING: f32 = 1.3;
const SPLITTING: f32 = 2.4;
const MOST_HELD: usize = 3;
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
    likeness: Likeness,
    previous: Option<Timestamp>,
}

impl Tracker {
    pub fn new(camera: CameraId) -> Self {
        let newest = TrackKey { camera, number: 0 };
        Self { newest, trails: Vec::new(), likeness: Likeness::default(), previous: None }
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
        let previous = self.previous.replace(now).unwrap_or(now);
        let seconds = now.seconds_since(previous).clamp(0.0, LOST_SECONDS);
        self.trails.iter_mut().for_each(|trail| trail.motion.advance(seconds));
        let found: Vec<_> = detections.iter().copied().filter(|found| found.score >= WEAK_SCORE).collect();

        // Paths alone say which crops are needed, and then the crops have their say.
        let by_path =
            Gains::new(self.trails.len(), found.len(), |trail, at| gain(&self.trails[trail], found[at], previous));
        let pairs = by_path.best_pairs();
        let is_wanted = |&at: &usize| match pairs.iter().find(|pair| pair.1 == at) {
            Some(&pair) => self.trails[pair.0].wants_crop(now, found[at].rect, by_path.risk(&pairs, pair)),
            None => self.may_start(at, &found, &pairs),
        };
        let wanted: Vec<_> =
            (0..found.len()).filter(is_wanted).filter(|&at| is_worth_embedding(at, &found, frame)).collect();
        let mut crops = vec![None; found.len()];
        for (&at, crop) in wanted.iter().zip(embed(&wanted.iter().map(|&at| found[at].rect).collect::<Vec<_>>())?) {
            crops[at] = Some((Look::new(&crop), crop));
        }
        let with_looks = Gains::new(self.trails.len(), found.len(), |trail, at| {
            let look = |(seen, _): &(Look, _)| self.likeness.log_odds(self.trails[trail].look.as_ref(), seen);
            by_path.get(trail, at) + LOOK_WEIGHT * crops[at].as_ref().map_or(0.0, look)
        });
        let mut pairs = with_looks.best_pairs();

        let mut step = Step::default();
        self.follow(now, &found, &pairs, &by_path);
        self.start(now, frame[1] as f32 / frame[0] as f32, &found, &mut pairs);
        step.traces.extend(pairs.iter().map(|&(trail, at)| Trace::Seen(self.trails[trail].key, now, found[at])));
        for &(trail, at) in &pairs {
            if let Some((look, crop)) = crops[at].take() {
                self.trails[trail].hold(look, crop, found[at]);
            }
        }
        (0..self.trails.len()).for_each(|trail| self.weigh_held_crops(now, trail, &mut step));

        let gone = |trail: &mut Trail| {
            let (unseen, left_frame) = (trail.unseen_for(now), trail.motion.rect().share_in(UNIT) < 0.3);
            unseen > LOST_SECONDS || unseen > 0.0 && left_frame || !trail.is_established() && trail.last.time < previous
        };
        step.sightings.extend(self.trails.extract_if(.., gone).filter_map(ending));
        step.sightings.extend(self.trails.iter_mut().filter_map(|trail| trail.news(now, seconds)));
        Ok(step)
    }

    /// Ends every track: the frames have stopped.
    pub fn finish(&mut self) -> Step {
        Step { sightings: self.trails.drain(..).filter_map(ending).collect(), ..Step::default() }
    }

    fn follow(&mut self, now: Timestamp, found: &[Detection], pairs: &[(usize, usize)], by_path: &Gains) {
        let expected: Vec<_> = self.trails.iter().map(|trail| trail.motion.rect()).collect();
        for &(index, at) in pairs {
            let (trail, Detection { rect, score }) = (&mut self.trails[index], found[at]);
            let others = expected.iter().enumerate().filter(|&(other, _)| other != index);
            let contact = others.map(|(_, other)| other.iou(rect)).fold(0.0, f32::max);
            let place = Place { time: now, rect };
            trail.risk_jump(place, by_path.risk(pairs, (index, at)).min(1.0) + CONTACT_RISK * contact.powi(2));
            trail.motion.correct(rect, (1.0 + CONTACT_NOISE * contact) * USUAL_SCORE / score);
            trail.see(place, score);
        }
    }

    fn may_start(&self, at: usize, found: &[Detection], pairs: &[(usize, usize)]) -> bool {
        let Detection { rect, score } = found[at];
        let accounts_for = |&(_, other): &(usize, usize)| {
            other == at || found[other].score > score && rect.share_in(found[other].rect) > PART_SHARE
        };
        score >= STARTING_SCORE && self.trails.len() < MAX_TRACKS && !pairs.iter().any(accounts_for)
    }

    fn start(&mut self, now: Timestamp, aspect: f32, found: &[Detection], pairs: &mut Vec<(usize, usize)>) {
        for (at, &Detection { rect, score }) in found.iter().enumerate() {
            if self.may_start(at, found, pairs) {
                let place = Place { time: now, rect };
                let trail = self.add_trail(place, Motion::new(rect, aspect));
                self.trails[trail].see(place, score);
                pairs.push((trail, at));
            }
        }
    }

    fn add_trail(&mut self, place: Place, motion: Motion) -> usize {
        self.newest.number += 1;
        self.trails.push(Trail::new(self.newest, place, motion));
        self.trails.len() - 1
    }

    /// Once a track's held crops show who it is following, gives them and its present to that person's track, or to a
    /// new one.
    fn weigh_held_crops(&mut self, now: Timestamp, index: usize, step: &mut Step) {
        let trail = &self.trails[index];
        let Some(held) = trail.held.as_ref().filter(|_| trail.last.time == now && trail.has_new_crop()) else { return };
        let mut owner = index;
        if let Some(doubt) = trail.doubt.filter(|_| trail.is_person() && trail.look.is_some()) {
            let claim = |trail: &Trail| self.likeness.log_odds(trail.look.as_ref(), &held.look);
            let rivals =
                self.trails.iter().enumerate().filter(|&(other, rival)| other != index && rival.may_own(&doubt));
            let rival = rivals.map(|(other, rival)| (other, claim(rival))).max_by(|a, b| a.1.total_cmp(&b.1));
            let rival = rival.filter(|&(_, claim)| claim > 0.0);
            let looks = (rival.map_or(0.0, |(_, claim)| claim) - claim(trail)) * (held.crops.len() as f32).sqrt();
            let jumped = (LEAST_RISK + doubt.odds).min(1.0).ln() + looks;
            if jumped > SPLITTING && held.crops.len() > 1 {
                owner = rival.map_or_else(|| self.add_trail(doubt.resumed, doubt.motion), |(other, _)| other);
                let [trail, other] =
                    self.trails.get_disjoint_mut([index, owner]).expect("a track is not its own rival");
                trail.hand_over(other, now);
                step.traces.push(Trace::Swap { tracks: [trail.key, other.key], after: doubt.last_sure.time });
            } else if jumped > -ACCEPTING && held.crops.len() < MOST_HELD {
                return self.trails[index].keep_holding();
            }
        }
        let Some(held) = &self.trails[owner].held else { return };
        for (other, trail) in self.trails.iter().enumerate().filter(|(_, trail)| trail.last.time == now) {
            // Crops of somebody standing still are all one picture, and would make any change look like a stranger.
            if other == owner && trail.motion.is_standing() {
                continue;
            }
            if let Some(similarity) = trail.look.as_ref().and_then(|look| look.similarity(&held.look)) {
                self.likeness.learn(similarity, other == owner);
            }
        }
        step.crops.push((self.trails[owner].key, held.newest));
        self.trails[owner].accept_held(now);
    }
}

/// The log odds that a detection continues a track, by its path alone.
fn gain(trail: &Trail, Detection { rect, score }: Detection, previous: Timestamp) -> f32 {
    let missed = trail.unseen_for(previous);
    let lost = if missed > 0.0 { MISSED + STALENESS * missed } else { 0.0 };
    let unproven = if trail.is_established() { 0.0 } else { UNPROVEN };
    PAIRING + trail.motion.log_fit(rect) + SCORE_WEIGHT * (score / USUAL_SCORE).min(1.0).ln() - lost - unproven
}

fn ending(trail: Trail) -> Option<Sighting> {
    trail.is_person().then(|| trail.sighting(Presence::Ended))
}
