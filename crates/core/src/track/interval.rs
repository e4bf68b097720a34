//! The detection interval: how soon the detector is needed again. Tracks are carried by their Kalman filters in
//! between.

use super::tracklet::Tracklet;
use crate::domain::{Rect, Timestamp};

/// Seconds between detections: for somebody new or in a crowd, and for somebody alone and still.
const SHORTEST_WAIT: f32 = 0.28;
const LONGEST_WAIT: f32 = 0.8;
/// How far somebody may walk between detections, in their heights.
const STRIDE: f32 = 0.45;
/// People this near each other, in heights, may be confused.
const NEAR: f32 = 0.6;

/// When and where the tracker next needs the detector. It knows nothing of people who have yet to appear.
#[derive(Clone, Debug, PartialEq)]
pub struct DetectionRequest {
    /// Since the last step. Sooner does no harm.
    pub seconds: f32,
    /// Where the tracks may be by then, in fractions of the frame. They overlap, and may reach outside it.
    pub regions: Vec<Rect>,
}

pub fn next_detection(tracklets: &[Tracklet], now: Timestamp) -> DetectionRequest {
    let wait = |tracklet: &Tracklet| {
        let rect = tracklet.motion.rect();
        let [across, down] = tracklet.motion.velocity();
        let aspect = tracklet.motion.aspect;
        let near = |other: &Tracklet| {
            other.key != tracklet.key
                && other.is_person()
                && tracklet.motion.heights_between(rect, other.motion.rect()) < NEAR
        };
        if tracklet.is_young(now) || tracklet.is_person() && tracklets.iter().any(near) {
            return SHORTEST_WAIT;
        }
        STRIDE * rect.h / (across * aspect).hypot(down)
    };
    let seconds = tracklets.iter().map(wait).fold(LONGEST_WAIT, f32::min).max(SHORTEST_WAIT);
    let region = |tracklet: &Tracklet| {
        let mut motion = tracklet.motion;
        motion.predict(seconds);
        let rect = motion.rect();
        let [across, down] = motion.uncertainty();
        Rect::around(rect.centre(), rect.w + 5.0 * across, rect.h + 5.0 * down)
    };
    DetectionRequest { seconds, regions: tracklets.iter().map(region).collect() }
}
