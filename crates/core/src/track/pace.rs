//! How soon the detector is needed again. Tracks are carried on their paths in between.

use super::trail::Trail;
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
pub struct Need {
    /// Since the last step. Sooner does no harm.
    pub seconds: f32,
    /// Where the tracks may be by then, in fractions of the frame. They overlap, and may reach outside it.
    pub regions: Vec<Rect>,
}

pub fn need(trails: &[Trail], now: Timestamp) -> Need {
    let wait = |trail: &Trail| {
        let (rect, [across, down], aspect) = (trail.motion.rect(), trail.motion.velocity(), trail.motion.aspect);
        let near = |other: &Trail| {
            other.key != trail.key
                && other.is_person()
                && trail.motion.heights_between(rect, other.motion.rect()) < NEAR
        };
        if trail.is_young(now) || trail.is_person() && trails.iter().any(near) {
            return SHORTEST_WAIT;
        }
        STRIDE * rect.h / (across * aspect).hypot(down)
    };
    let seconds = trails.iter().map(wait).fold(LONGEST_WAIT, f32::min).max(SHORTEST_WAIT);
    let region = |trail: &Trail| {
        let mut motion = trail.motion;
        motion.advance(seconds);
        let (rect, [across, down]) = (motion.rect(), motion.uncertainty());
        Rect::around(rect.centre(), rect.w + 5.0 * across, rect.h + 5.0 * down)
    };
    Need { seconds, regions: trails.iter().map(region).collect() }
}
