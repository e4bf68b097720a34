//! Decides when and where to run the detector: on the tracks when they are due, and on whatever else has moved.
//!
//! Each place is scaled by the height of its person. So a person costs much the same whether near or
//! far, and an empty part of the picture costs nothing.

use super::roi::{Roi, merged, total_cost};
use anyhow::Result;
use reidd_core::domain::{Detection, Rect, Timestamp, TrackKey, UNIT};
use reidd_core::track::{Step, Trace, Tracker};
use reidd_vision::{Boxes, Detector, Mask, MotionDetector, Picture, non_maximum_suppression};
use std::collections::{BTreeMap, VecDeque};

/// The network is shown a person at this share of their height, within these heights in its pixels. More of a small
/// person adds nothing, but near people overlap and leave the frame, and are told apart better in more detail.
const USUAL_SCALE: f32 = 0.7;
const SHOWN_HEIGHTS: [f32; 2] = [48.0, 88.0];
/// The least height at which it finds most people.
const MIN_HEIGHT: f32 = 32.0;
const MAX_SCALE: f32 = 1.0;
/// The `[height, width]` in the network's pixels that one walking person takes, over the benchmark scenes.
pub const TYPICAL_ROI: [f32; 2] = [112.0, 96.0];
/// What is shown around a person, in their heights.
const MARGIN: f32 = 0.2;
/// Motion this near somebody, in their heights, is their own.
const SWAY: f32 = 0.1;
/// Seconds between thorough runs, which also cover motion among the tracks and in places that always flicker.
const THOROUGH_SECONDS: f32 = 1.5;
/// A run is due at the last frame before its time, and frames come about this many seconds apart.
const EARLY: f32 = 0.22;
/// The least score of somebody worth a second region, and of a box that the tracker might use.
const LIKELY: f32 = 0.35;
const MIN_SCORE: f32 = 0.1;
/// The heights that are remembered, and the share of them that count as the camera's small people.
const HEIGHTS: usize = 200;
const SMALL_SHARE: f32 = 0.1;

#[derive(Default)]
pub struct DetectionScheduler {
    motion: MotionDetector,
    last_run: Option<Timestamp>,
    last_thorough_run: Option<Timestamp>,
    /// Where each open track was last seen, in fractions of the frame.
    last_boxes: BTreeMap<TrackKey, Rect>,
    /// Of the people lately seen, in fractions of the frame.
    heights: VecDeque<f32>,
}

fn grown(rect: Rect, by: f32) -> Rect {
    Rect::around(rect.centre(), rect.w + 2.0 * by, rect.h + 2.0 * by)
}

/// For a person `height` pixels tall, somewhere in `place`.
fn roi_around(place: Rect, height: f32, picture: Rect) -> Roi {
    let height = height.max(MIN_HEIGHT / MAX_SCALE);
    let place = Rect::around(place.centre(), place.w.max(0.5 * height), place.h.max(height));
    let shown = (USUAL_SCALE * height).clamp(SHOWN_HEIGHTS[0], SHOWN_HEIGHTS[1]);
    Roi { region: grown(place, MARGIN * height).intersection(picture), scale: (shown / height).min(MAX_SCALE) }
}

impl DetectionScheduler {
    /// The people in `picture`, in fractions of it; or `None` if the detector need not run on this frame.
    pub fn detect(
        &mut self,
        now: Timestamp,
        picture: Picture,
        mask: &Mask,
        tracker: &Tracker,
        detector: &Detector,
    ) -> Result<Option<Vec<Detection>>> {
        self.motion.observe(picture, mask);
        let bounds = picture.bounds();
        let whole = Roi { region: bounds, scale: detector.default_scale(picture.size()) };
        let Some(rois) = self.plan(now, tracker, whole) else { return Ok(None) };
        let rois = if detector.takes_any_size() { rois } else { vec![whole] };
        let Found { whole: mut people, truncated } = detect_in(detector, picture, &rois)?;

        // Somebody whom a region's edge cut in two is larger than was thought, or was not expected there.
        let is_missed =
            |part: &&Rect| people.iter().all(|found| found.score < LIKELY || part.share_in(found.rect) < 0.6);
        let around_part = |part: &Rect| roi_around(grown(*part, 0.4 * part.h), 1.3 * part.h, bounds);
        let second_rois = merged(truncated.iter().filter(is_missed).map(around_part));
        people.extend(detect_in(detector, picture, &second_rois)?.whole);

        let mut people = non_maximum_suppression(people, Boxes::Best);
        for person in &mut people {
            person.rect = person.rect.mapped(bounds, UNIT);
        }
        people.retain(|person| !mask.hides(person.rect));
        let likely: Vec<_> = people.iter().filter(|person| person.score >= LIKELY).map(|person| person.rect).collect();
        self.motion.update_background(&likely);
        self.last_run = Some(now);
        Ok(Some(people))
    }

    fn plan(&mut self, now: Timestamp, tracker: &Tracker, whole: Roi) -> Option<Vec<Roi>> {
        let is_due = |last: Option<Timestamp>, wait| last.is_none_or(|last| now.seconds_since(last) + EARLY >= wait);
        let request = tracker.next_detection();
        let bounds = whole.region;
        let thorough = is_due(self.last_thorough_run, THOROUGH_SECONDS);
        let with_sway = |rect: &Rect| {
            let rect = rect.mapped(UNIT, bounds);
            grown(rect, SWAY * rect.h).mapped(bounds, UNIT)
        };
        // Things that have never moved explain no motion: it may be their first.
        let tracks_explain_motion = !thorough && !tracker.is_idle();
        let mut explained = Vec::new();
        if tracks_explain_motion {
            explained.extend(self.last_boxes.values().map(with_sway));
        }
        // Somebody who sets off cannot wait for the time that suited them standing.
        let tracks_due = !tracker.is_idle() && is_due(self.last_run, request.seconds);
        if !tracks_due && self.motion.moving_regions(&explained, thorough).is_empty() {
            return None;
        }
        if tracks_explain_motion {
            explained.extend(request.regions.iter().map(with_sway));
        }
        if thorough {
            self.last_thorough_run = Some(now);
        }
        let mut rois = self.motion_rois(&self.motion.moving_regions(&explained, thorough), whole);
        for &region in &request.regions {
            let nearest = self.last_boxes.values().max_by(|a, b| a.iou(region).total_cmp(&b.iou(region)));
            let height = nearest.map_or(region.h, |person| person.h.min(region.h));
            rois.push(roi_around(region.mapped(UNIT, bounds), height * bounds.h, bounds));
        }
        Some(merged(rois))
    }

    fn motion_rois(&self, moving: &[Rect], whole: Roi) -> Vec<Roi> {
        let bounds = whole.region;
        // A large region may be many small people, or a change of light.
        let usual_scale = match self.small_height() {
            Some(height) => (MIN_HEIGHT / (height * bounds.h)).min(whole.scale),
            None => whole.scale,
        };
        let rois = merged(moving.iter().map(|region| {
            let region = region.mapped(UNIT, bounds);
            let roi = roi_around(region, region.h, bounds);
            Roi { scale: roi.scale.max(usual_scale), ..roi }
        }));
        // Rain, or a hedge in the wind.
        if total_cost(&rois) > whole.cost() { vec![Roi { scale: usual_scale, ..whole }] } else { rois }
    }

    fn small_height(&self) -> Option<f32> {
        let mut heights = Vec::from(self.heights.clone());
        let rank = (heights.len() as f32 * SMALL_SHARE) as usize;
        (heights.len() >= HEIGHTS / 10).then(|| *heights.select_nth_unstable_by(rank, f32::total_cmp).1)
    }

    /// Notes what the tracker made of the last detections.
    pub fn observe_tracks(&mut self, now: Timestamp, step: &Step, tracker: &Tracker) {
        for trace in &step.traces {
            if let Trace::Seen(key, _, found) = *trace {
                self.last_boxes.insert(key, found.rect);
            }
        }
        self.last_boxes.retain(|&key, _| tracker.is_open(key));
        for (_, person) in tracker.boxes(now) {
            self.heights.push_front(person.h);
        }
        self.heights.truncate(HEIGHTS);
    }
}

#[derive(Default)]
struct Found {
    whole: Vec<Detection>,
    /// Likely people whom the edge of a region cuts.
    truncated: Vec<Rect>,
}

fn detect_in(detector: &Detector, picture: Picture, rois: &[Roi]) -> Result<Found> {
    let mut found = Found::default();
    for roi in rois {
        for person in detector.detect_region(picture, roi.region, roi.scale)? {
            let is_truncated = roi.cuts(person.rect, picture.bounds());
            if is_truncated && person.score >= LIKELY {
                found.truncated.push(person.rect);
            } else if !is_truncated && person.score >= MIN_SCORE {
                found.whole.push(person);
            }
        }
    }
    Ok(found)
}
