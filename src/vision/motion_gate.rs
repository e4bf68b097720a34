//! Spares the detector the frames of an empty, still scene.

use super::picture::Picture;
use crate::domain::Timestamp;

/// The smallest people that are found cover a few of these cells.
const CELLS: [usize; 2] = [54, 96];
/// Grey levels; noise averages to far less over a cell.
const CHANGE: u8 = 8;
/// Seconds after which a frame is searched anyway.
const LONGEST_REST: f32 = 5.0;

#[derive(Default)]
pub struct MotionGate {
    /// The last frame that was let through.
    searched: Option<(Timestamp, Vec<u8>)>,
}

impl MotionGate {
    pub fn is_worth_searching(&mut self, now: Timestamp, picture: Picture) -> bool {
        let cells = picture.thumbnail(CELLS);
        let unchanged = self.searched.as_ref().is_some_and(|(time, before)| {
            now.seconds_since(*time) < LONGEST_REST
                && before.iter().zip(&cells).all(|(before, now)| before.abs_diff(*now) < CHANGE)
        });
        if !unchanged {
            self.searched = Some((now, cells));
        }
        !unchanged
    }
}
