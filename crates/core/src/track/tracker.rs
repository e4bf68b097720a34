//! Matches each frame's detections to the tracks, and starts, splits and ends tracks.

use super::affinity::AffinityMatrix;
use super::appearance::{AppearanceModel, Template};
use super::crops::{is_covered, is_worth_embedding};
use super::interval::{DetectionRequest, next_detection};
use super::kalman::KalmanFilter;
use super::liveness::Change;
use super::tracklet::{PendingCrops, SwitchRisk, Trace, Tracklet};
use crate::domain::{Appearance, CameraId, Detection, Place, Presence, Rect, Sighting, Timestamp, TrackKey, UNIT};

/// Weak detections may continue a track whose path they fit well, but start none.
const WEAK_SCORE: f32 = 0.2;
const STARTING_SCORE: f32 = 0.5;
/// In pixels. A shorter box is as likely to be a foot or a sign.
const SHORTEST_BOX: f32 = 22.0;
/// The score of a box as exact as the motion model expects.
const USUAL_SCORE: f32 = 0.8;
/// Terms of a pair's log odds, beside its fit to the path: a constant, the weight of the log of the score, the costs
/// of each second of having been missed and of not being confirmed, and the weight of appearance.
const PAIRING: f32 = 0.8;
const SCORE_WEIGHT: f32 = 3.3;
const STALENESS: f32 = 0.6;
const UNCONFIRMED: f32 = 0.6;
const APPEARANCE_WEIGHT: f32 = 2.5;
const LOST_SECONDS: f32 = 2.8;
/// An unseen track has left once less of its predicted box than this is in the frame.
const MIN_SHARE_IN_FRAME: f32 = 0.3;
/// The odds that a track changes person between any two crops.
const MIN_RISK: f32 = 0.15;
/// How much less exact a box is in full overlap with another.
const OCCLUSION_NOISE: f32 = 1.0;
/// The log odds of a change of person under which pending crops are accepted, and over which the track is split.
const ACCEPTING: f32 = 1.3;
const SPLITTING: f32 = 1.0;
const MAX_PENDING: usize = 3;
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
    tracklets: Vec<Tracklet>,
    appearance_model: AppearanceModel,
    previous: Option<Timestamp>,
}

impl Tracker {
    pub fn new(camera: CameraId) -> Self {
        let newest = TrackKey { camera, number: 0 };
        Self { newest, tracklets: Vec::new(), appearance_model: AppearanceModel::default(), previous: None }
    }

    /// Whether nothing is in view but things that have never moved.
    pub fn is_idle(&self) -> bool {
        self.tracklets.iter().all(|tracklet| tracklet.is_confirmed() && !tracklet.is_person())
    }

    /// Where the people in view are at `now`, which may lie between steps.
    pub fn boxes(&self, now: Timestamp) -> impl Iterator<Item = (TrackKey, Rect)> {
        let stepped = self.previous.unwrap_or(now);
        self.tracklets.iter().filter(move |tracklet| tracklet.is_person() && !tracklet.is_hidden(stepped)).map(
            move |tracklet| {
                let mut motion = tracklet.motion;
                motion.predict(now.seconds_since(stepped).clamp(0.0, LOST_SECONDS));
                (tracklet.key, motion.rect().intersection(UNIT))
            },
        )
    }

    /// Whether a track may still give sightings or crops.
    pub fn is_open(&self, key: TrackKey) -> bool {
        self.tracklets.iter().any(|tracklet| tracklet.key == key)
    }

    pub fn next_detection(&self) -> DetectionRequest {
        next_detection(&self.tracklets, self.previous.unwrap_or_default())
    }

    /// The camera has swayed or panned since the last step, and the scene has moved by `[x, y]` of the frame.
    pub fn follow_camera(&mut self, shift: [f32; 2]) {
        for tracklet in &mut self.tracklets {
            tracklet.follow_camera(shift);
        }
    }

    /// Before the step at `now`, asks what has changed in the boxes of things that may not be people.
    pub fn note_changes(&mut self, now: Timestamp, change_in: impl Fn(Rect) -> Change) {
        let seconds = now.seconds_since(self.previous.unwrap_or(now)).max(0.0);
        for tracklet in self.tracklets.iter_mut().filter(|tracklet| !tracklet.liveness.is_alive()) {
            let rect = tracklet.motion.rect();
            tracklet.liveness.note_change(rect, change_in(rect), seconds);
        }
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
        for tracklet in &mut self.tracklets {
            tracklet.motion.predict(seconds);
        }
        let is_usable = |found: &Detection| found.score >= WEAK_SCORE && found.rect.h * frame[0] as f32 >= SHORTEST_BOX;
        let found: Vec<_> = detections.iter().copied().filter(is_usable).collect();

        // Motion alone chooses the crops to embed. Where it leaves a match in doubt, their appearance then decides.
        let by_motion = AffinityMatrix::new(self.tracklets.len(), found.len(), |tracklet, detection| {
            motion_affinity(&self.tracklets[tracklet], found[detection], previous)
        });
        let wanted = self.wanted_crops(now, frame, &found, &by_motion);
        let rects: Vec<_> = wanted.iter().map(|&detection| found[detection].rect).collect();
        let mut crops = vec![None; found.len()];
        for (&detection, crop) in wanted.iter().zip(embed(&rects)?) {
            crops[detection] = Some((Template::new(&crop), crop));
        }
        let with_appearance = AffinityMatrix::new(self.tracklets.len(), found.len(), |tracklet, detection| {
            let by_appearance = match &crops[detection] {
                Some((seen, _)) => self.appearance_model.log_odds(self.tracklets[tracklet].template.as_ref(), seen),
                None => 0.0,
            };
            by_motion.get(tracklet, detection) + APPEARANCE_WEIGHT * by_appearance
        });
        let mut pairs = with_appearance.best_assignment();

        let mut step = Step::default();
        self.update_matched(now, &found, &pairs, &by_motion);
        self.start_unmatched(now, frame[1] as f32 / frame[0] as f32, &found, &mut pairs);
        for &(tracklet, detection) in &pairs {
            let tracklet = &mut self.tracklets[tracklet];
            step.traces.push(Trace::Seen(tracklet.key, now, found[detection]));
            if let Some((template, crop)) = crops[detection].take() {
                tracklet.add_pending(template, crop, found[detection]);
            }
        }
        for tracklet in 0..self.tracklets.len() {
            self.resolve_pending_crops(now, tracklet, &mut step);
        }

        let lost = self.tracklets.extract_if(.., |tracklet| is_lost(tracklet, previous, now));
        step.sightings.extend(lost.filter_map(final_sighting));
        step.sightings.extend(self.tracklets.iter_mut().filter_map(|tracklet| tracklet.due_sighting(now, seconds)));
        Ok(step)
    }

    /// The indices of the detections to embed.
    fn wanted_crops(
        &self,
        now: Timestamp,
        frame: [usize; 2],
        found: &[Detection],
        by_motion: &AffinityMatrix,
    ) -> Vec<usize> {
        let pairs = by_motion.best_assignment();
        let is_wanted = |detection: usize| {
            let rect = found[detection].rect;
            // A covered crop can tell known people apart, but is no start for knowing somebody.
            let may_be_embedded_for = |tracklet: &Tracklet| tracklet.template.is_some() || !is_covered(rect, found);
            match pairs.iter().find(|&&(_, paired)| paired == detection) {
                Some(&pair @ (index, _)) => {
                    let tracklet = &self.tracklets[index];
                    may_be_embedded_for(tracklet) && tracklet.wants_crop(now, rect, by_motion.risk(&pairs, pair))
                }
                None => {
                    self.may_start(detection, found, &pairs)
                        && (!is_covered(rect, found) || self.tracklets.iter().any(may_be_embedded_for))
                }
            }
        };
        (0..found.len()).filter(|&index| is_worth_embedding(found[index], frame) && is_wanted(index)).collect()
    }

    /// Ends every track: the frames have stopped.
    pub fn finish(&mut self) -> Step {
        Step { sightings: self.tracklets.drain(..).filter_map(final_sighting).collect(), ..Step::default() }
    }

    fn update_matched(
        &mut self,
        now: Timestamp,
        found: &[Detection],
        pairs: &[(usize, usize)],
        by_motion: &AffinityMatrix,
    ) {
        let expected: Vec<_> = self.tracklets.iter().map(|tracklet| tracklet.motion.rect()).collect();
        for &(index, detection) in pairs {
            let tracklet = &mut self.tracklets[index];
            let Detection { rect, score } = found[detection];
            let others = expected.iter().enumerate().filter(|&(other, _)| other != index);
            let overlap = others.map(|(_, other)| other.iou(rect)).fold(0.0, f32::max);
            let place = Place { time: now, rect };
            tracklet.add_switch_risk(place, by_motion.risk(pairs, (index, detection)).min(1.0));
            tracklet.motion.correct(rect, (1.0 + OCCLUSION_NOISE * overlap) * USUAL_SCORE / score);
            tracklet.observe(place, score);
        }
    }

    fn may_start(&self, detection: usize, found: &[Detection], pairs: &[(usize, usize)]) -> bool {
        let is_taken = pairs.iter().any(|&(_, taken)| taken == detection);
        found[detection].score >= STARTING_SCORE && !is_taken && self.tracklets.len() < MAX_TRACKS
    }

    fn start_unmatched(&mut self, now: Timestamp, aspect: f32, found: &[Detection], pairs: &mut Vec<(usize, usize)>) {
        for (detection, &Detection { rect, score }) in found.iter().enumerate() {
            if self.may_start(detection, found, pairs) {
                let place = Place { time: now, rect };
                let tracklet = self.add_tracklet(place, KalmanFilter::new(rect, aspect));
                self.tracklets[tracklet].observe(place, score);
                pairs.push((tracklet, detection));
            }
        }
    }

    fn add_tracklet(&mut self, place: Place, motion: KalmanFilter) -> usize {
        self.newest.number += 1;
        self.tracklets.push(Tracklet::new(self.newest, place, motion));
        self.tracklets.len() - 1
    }

    /// Once a track's pending crops show who it is following, gives them and its present to that person's track, or
    /// to a new one.
    fn resolve_pending_crops(&mut self, now: Timestamp, index: usize, step: &mut Step) {
        let tracklet = &self.tracklets[index];
        let Some(pending) = &tracklet.pending else { return };
        if tracklet.last.time != now || !tracklet.has_new_crop() {
            return;
        }
        let mut owner = index;
        if let Some(switch) = tracklet.switch
            && tracklet.is_person()
            && tracklet.template.is_some()
        {
            let (log_odds, rival) = self.switch_log_odds(index, &switch, pending);
            if log_odds > SPLITTING && pending.crops.len() > 1 {
                owner = rival.unwrap_or_else(|| self.add_tracklet(switch.resumed, switch.motion));
                let [tracklet, other] =
                    self.tracklets.get_disjoint_mut([index, owner]).expect("a track is not its own rival");
                tracklet.swap_since_risk(other, now);
                step.traces.push(Trace::Swap { tracks: [tracklet.key, other.key], after: switch.last_sure.time });
            } else if log_odds > -ACCEPTING && pending.crops.len() < MAX_PENDING {
                self.tracklets[index].keep_pending();
                return;
            }
        }
        self.accept_crops(now, owner, step);
    }

    /// The log odds that a track has switched to somebody else, and the track that its pending crops fit best, if any.
    fn switch_log_odds(&self, index: usize, switch: &SwitchRisk, pending: &PendingCrops) -> (f32, Option<usize>) {
        let fit =
            |index: usize| self.appearance_model.log_odds(self.tracklets[index].template.as_ref(), &pending.template);
        let rival = (0..self.tracklets.len())
            .filter(|&other| other != index && self.tracklets[other].could_be_switched_to(switch))
            .map(|other| (other, fit(other)))
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|&(_, fit)| fit > 0.0);
        let rival_fit = rival.map_or(0.0, |(_, fit)| fit);
        let by_appearance = (rival_fit - fit(index)) * (pending.crops.len() as f32).sqrt();
        let by_motion = (MIN_RISK + switch.odds).min(1.0).ln();
        (by_motion + by_appearance, rival.map(|(other, _)| other))
    }

    /// Adds a track's pending crops to it. They also teach the appearance model.
    fn accept_crops(&mut self, now: Timestamp, owner: usize, step: &mut Step) {
        let Some(pending) = &self.tracklets[owner].pending else { return };
        for (other, tracklet) in self.tracklets.iter().enumerate().filter(|(_, tracklet)| tracklet.last.time == now) {
            // Crops of somebody standing still are all one picture, and would make any change look like a stranger.
            if other == owner && tracklet.motion.is_standing() {
                continue;
            }
            if let Some(similarity) = tracklet.template.as_ref().and_then(|own| own.similarity(&pending.template)) {
                self.appearance_model.learn(similarity, other == owner);
            }
        }
        step.crops.push((self.tracklets[owner].key, pending.newest));
        self.tracklets[owner].accept_pending(now);
    }
}

/// `previous` is the time of the step before this one.
fn is_lost(tracklet: &Tracklet, previous: Timestamp, now: Timestamp) -> bool {
    let unseen = tracklet.unseen_for(now);
    let left_frame = unseen > 0.0 && tracklet.motion.rect().share_in(UNIT) < MIN_SHARE_IN_FRAME;
    let flickered = !tracklet.is_confirmed() && tracklet.last.time < previous;
    unseen > LOST_SECONDS || left_frame || flickered
}

/// The log odds that a detection continues a track, by motion alone.
fn motion_affinity(tracklet: &Tracklet, Detection { rect, score }: Detection, previous: Timestamp) -> f32 {
    let lost = STALENESS * tracklet.unseen_for(previous);
    let unconfirmed = if tracklet.is_confirmed() { 0.0 } else { UNCONFIRMED };
    PAIRING + tracklet.motion.log_likelihood_ratio(rect) + SCORE_WEIGHT * (score / USUAL_SCORE).min(1.0).ln()
        - lost
        - unconfirmed
}

fn final_sighting(tracklet: Tracklet) -> Option<Sighting> {
    tracklet.is_person().then(|| tracklet.sighting(Presence::Ended))
}
