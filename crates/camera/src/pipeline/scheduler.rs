//! Decides when and where to run the detector: on the tracks when they are due, and on whatever else has moved.
//!
//! Each place is scaled by the height of its person. So a person costs much the same whether near or
//! far, and an empty part of the picture costs nothing. A thorough run trusts none of that: it looks widely around all
//! that has changed, as a search of the whole picture would.

use super::roi::{Roi, merged, total_cost};
use anyhow::Result;
use reidd_core::domain::{Detection, Rect, Timestamp, UNIT};
use reidd_core::track::{DetectionRequest, Tracker};
use reidd_vision::{Boxes, Detector, Mask, MotionDetector, Picture, non_maximum_suppression};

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
/// Seconds between thorough runs, and what they show around each change, in the picture's heights. A hand may be all
/// that moves of somebody large.
const THOROUGH_SECONDS: f32 = 1.5;
const THOROUGH_MARGIN: f32 = 0.2;
/// A run is due at the last frame before its time, and frames come about this many seconds apart.
const EARLY: f32 = 0.22;
/// The least score of somebody worth a second region, and of a box that the tracker might use.
const LIKELY: f32 = 0.45;
const MIN_SCORE: f32 = 0.1;
/// Two boxes are a part and the whole of one person if they overlap this much, and this share of one is in the other.
const PART_IOU: f32 = 0.4;
const PART_SHARE: f32 = 0.85;
/// Boxes that overlap a track's this much are its own.
const OWN_IOU: f32 = 0.5;

#[derive(Default)]
pub struct DetectionScheduler {
    motion: MotionDetector,
    last_run: Option<Timestamp>,
    last_thorough_run: Option<Timestamp>,
}

/// For a person `height` pixels tall, somewhere in `place`.
fn roi_around(place: Rect, height: f32, picture: Rect) -> Roi {
    let height = height.max(MIN_HEIGHT / MAX_SCALE);
    let place = Rect::around(place.centre(), place.w.max(0.5 * height), place.h.max(height));
    let shown = (USUAL_SCALE * height).clamp(SHOWN_HEIGHTS[0], SHOWN_HEIGHTS[1]);
    Roi { region: place.grown([MARGIN * height; 2]).intersection(picture), scale: (shown / height).min(MAX_SCALE) }
}

impl DetectionScheduler {
    /// The people in `picture`, in fractions of it; or `None` if the detector need not run on this frame. Otherwise
    /// `tracker` is told what has moved, and must take a step.
    pub fn detect(
        &mut self,
        now: Timestamp,
        picture: Picture,
        mask: &Mask,
        tracker: &mut Tracker,
        detector: &Detector,
    ) -> Result<Option<Vec<Detection>>> {
        self.motion.observe(picture, mask);
        if let Some(shift) = self.motion.camera_shift() {
            tracker.follow_camera(shift);
        }
        let bounds = picture.bounds();
        let whole = Roi { region: bounds, scale: detector.default_scale(picture.size()) };
        let request = tracker.next_detection();
        let is_due = |last: Option<Timestamp>, wait| last.is_none_or(|last| now.seconds_since(last) + EARLY >= wait);
        let thorough = is_due(self.last_thorough_run, THOROUGH_SECONDS);
        let unsearched = if thorough { self.motion.unsearched_regions() } else { Vec::new() };
        let tracks_due = !tracker.is_idle() && is_due(self.last_run, request.seconds);
        if !tracks_due && unsearched.is_empty() && !self.has_new_motion(&request) {
            return Ok(None);
        }

        let rois = if detector.takes_any_size() { self.rois(&request, &unsearched, whole) } else { vec![whole] };
        let mut people = find_people(detector, picture, &rois)?;
        people.retain(|person| !mask.hides(person.rect));
        let likely: Vec<_> = people.iter().filter(|person| person.score >= LIKELY).map(|person| person.rect).collect();
        tracker.note_changes(now, |rect| {
            let everybody = likely.iter().copied().chain(request.tracks.iter().map(|track| track.last));
            self.motion.change_in(rect, &everybody.filter(|other| other.iou(rect) < OWN_IOU).collect::<Vec<_>>())
        });
        self.motion.update_background(&likely, !unsearched.is_empty());
        self.last_run = Some(now);
        if !unsearched.is_empty() {
            self.last_thorough_run = Some(now);
        }
        Ok(Some(people))
    }

    /// Somebody who sets off cannot wait for the time that suited them standing.
    fn has_new_motion(&self, request: &DetectionRequest) -> bool {
        let people = request.tracks.iter().filter(|track| track.explains_motion);
        let explained: Vec<_> = people.map(|track| self.motion.with_margin(track.last, SWAY)).collect();
        self.motion.camera_shift().is_some() || !self.motion.moving_regions(&explained).is_empty()
    }

    fn rois(&self, request: &DetectionRequest, unsearched: &[Rect], whole: Roi) -> Vec<Roi> {
        let bounds = whole.region;
        let people = request.tracks.iter().filter(|track| track.explains_motion);
        let places = people.flat_map(|track| [track.last, track.region]);
        let explained: Vec<_> = places.map(|place| self.motion.with_margin(place, SWAY)).collect();
        let around_motion = merged(self.motion.moving_regions(&explained).into_iter().map(|region| {
            let region = region.mapped(UNIT, bounds);
            let roi = roi_around(region, region.h, bounds);
            // A large region may be many small people.
            Roi { scale: roi.scale.max(whole.scale), ..roi }
        }));
        // Rain, or a hedge in the wind.
        let mut rois = if total_cost(&around_motion) > whole.cost() { vec![whole] } else { around_motion };
        for track in &request.tracks {
            rois.push(roi_around(track.region.mapped(UNIT, bounds), track.last.h * bounds.h, bounds));
        }
        for region in unsearched {
            let region = region.mapped(UNIT, bounds).grown([THOROUGH_MARGIN * bounds.h; 2]).intersection(bounds);
            rois.push(Roi { region, ..whole });
        }
        merged(rois)
    }
}

/// In fractions of the picture.
fn find_people(detector: &Detector, picture: Picture, rois: &[Roi]) -> Result<Vec<Detection>> {
    let bounds = picture.bounds();
    let Found { whole: mut people, truncated } = detect_in(detector, picture, rois)?;

    // Somebody whom a region's edge cut in two is larger than was thought, or was not expected there.
    let is_missed = |part: &&Rect| people.iter().all(|found| found.score < LIKELY || part.share_in(found.rect) < 0.6);
    let around_part = |part: &Rect| roi_around(part.grown([0.4 * part.h; 2]), 1.3 * part.h, bounds);
    let second_rois = merged(truncated.iter().filter(is_missed).map(around_part));
    people.extend(detect_in(detector, picture, &second_rois)?.whole);

    let mut distinct: Vec<Detection> = Vec::new();
    for Detection { rect, score } in non_maximum_suppression(people, Boxes::Best) {
        let rect = rect.mapped(bounds, UNIT);
        if !distinct.iter().any(|better| are_part_and_whole(better.rect, rect)) {
            distinct.push(Detection { rect, score });
        }
    }
    Ok(distinct)
}

fn are_part_and_whole(a: Rect, b: Rect) -> bool {
    a.iou(b) > PART_IOU && a.share_in(b).max(b.share_in(a)) > PART_SHARE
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
