//! The detection interval: how soon the detector is needed again. Tracks are carried by their Kalman filters in
//! between.

use super::tracklet::Tracklet;
use crate::domain::{Rect, Timestamp};

/// Seconds between detections: for somebody new or fast, and for somebody still.
const SHORTEST_WAIT: f32 = 0.28;
const LONGEST_WAIT: f32 = 0.8;
/// How far somebody may walk between detections, in their heights.
const STRIDE: f32 = 0.45;
/// A track is looked for within this many standard deviations of its path, and at most this many of its heights.
/// Somebody who reappears further away is found by their motion.
const SPREADS: f32 = 2.5;
const MAX_MARGIN: f32 = 0.8;

/// When and where the tracker next needs the detector. It knows nothing of people who have yet to appear.
#[derive(Clone, Debug, PartialEq)]
pub struct DetectionRequest {
    /// Since the last step. Sooner does no harm.
    pub seconds: f32,
    pub tracks: Vec<Whereabouts>,
}

/// One track's, in fractions of the frame. They may reach outside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Whereabouts {
    /// Its box at the last step.
    pub last: Rect,
    /// Where it may be by the next.
    pub region: Rect,
    /// It is a person who was found at the last step, so what moves there is them.
    pub explains_motion: bool,
}

pub fn next_detection(tracklets: &[Tracklet], now: Timestamp) -> DetectionRequest {
    let wait = |tracklet: &Tracklet| {
        let rect = tracklet.motion.rect();
        let [across, down] = tracklet.motion.velocity();
        let aspect = tracklet.motion.aspect;
        if tracklet.is_young(now) {
            return SHORTEST_WAIT;
        }
        STRIDE * rect.h / (across * aspect).hypot(down)
    };
    let seconds = tracklets.iter().map(wait).fold(LONGEST_WAIT, f32::min).max(SHORTEST_WAIT);
    let whereabouts = |tracklet: &Tracklet| {
        let mut motion = tracklet.motion;
        motion.predict(seconds);
        let rect = motion.rect();
        let most = [MAX_MARGIN * rect.h / motion.aspect, MAX_MARGIN * rect.h];
        let margin = [0, 1].map(|axis| (SPREADS * motion.uncertainty()[axis]).min(most[axis]));
        let explains_motion = tracklet.is_person() && tracklet.last.time == now;
        Whereabouts { last: tracklet.motion.rect(), region: rect.grown(margin), explains_motion }
    };
    DetectionRequest { seconds, tracks: tracklets.iter().map(whereabouts).collect() }
}
