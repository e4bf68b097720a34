//! Tells people from posters, mannequins and chairs: people go somewhere, or at least stir.

use super::kalman::KalmanFilter;
use crate::domain::Rect;

/// Whatever has gone this many of its heights is a person.
const MIN_MOVEMENT: f32 = 0.15;
/// A box has not really moved, whatever the detector says, if less than this share of its picture has changed.
const MIN_CHANGE: f32 = 0.1;
/// Whatever scores this well is a person once it has stirred this often. Stirs fade over these seconds.
const SURE_SCORE: f32 = 0.7;
const STIRS: f32 = 2.5;
const STIR_SECONDS: f32 = 15.0;

/// What has changed in a box's part of the picture since the last step, leaving out the camera's own movement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// Of the box's area.
    pub share: f32,
    /// Some of it is neither another person's, nor shared with the surroundings as a shadow would be.
    pub is_own: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Liveness {
    /// Where the box would be if it had never really moved.
    origin: Rect,
    /// Where it was before this step, if its picture has not changed since.
    unchanged_from: Option<Rect>,
    stirs: f32,
    is_alive: bool,
}

impl Liveness {
    pub fn new(origin: Rect) -> Self {
        Self { origin, unchanged_from: None, stirs: 0.0, is_alive: false }
    }

    pub fn is_alive(&self) -> bool {
        self.is_alive
    }

    pub fn follow_camera(&mut self, shift: [f32; 2]) {
        self.origin = self.origin.moved(shift);
    }

    /// `rect` is the box before the coming step, which is `seconds` after the last.
    pub fn note_change(&mut self, rect: Rect, change: Change, seconds: f32) {
        self.unchanged_from = (change.share < MIN_CHANGE).then_some(rect);
        self.stirs = self.stirs * (-seconds / STIR_SECONDS).exp() + f32::from(change.is_own);
    }

    /// The track has been matched, and `motion` corrected. `score` is the mean of its detections'.
    pub fn observe(&mut self, motion: &KalmanFilter, score: f32) {
        let rect = motion.rect();
        if let Some(before) = self.unchanged_from.take() {
            self.origin = self.origin.mapped(before, rect);
        }
        let from = self.origin.edges();
        let to = rect.edges();
        // One edge alone moves whenever something passes in front.
        let shift = |axis: usize| (to[axis] - from[axis]).abs().min((to[axis + 2] - from[axis + 2]).abs());
        let has_moved = (shift(0) * motion.aspect).max(shift(1)) >= MIN_MOVEMENT * self.origin.h;
        self.is_alive |= has_moved || score >= SURE_SCORE && self.stirs >= STIRS;
    }
}
