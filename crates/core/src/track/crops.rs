//! Which crops are worth describing, and which of those show one whole person.

use crate::domain::{Detection, Rect};

/// Of somebody worth a crop, or who may be in another's.
const MIN_CROP_SCORE: f32 = 0.55;
const MIN_PIXELS: f32 = 32.0;
/// The shares of a box that another person may cover, for a track's first crop and for a whole one.
const MAX_COVERED: f32 = 0.6;
const WHOLE_COVERED: f32 = 0.3;
/// Somebody behind hides nothing, but still shows in the crop.
const BEHIND_COUNTS: f32 = 0.25;
/// A box this near the frame's side, in its widths, goes on beyond it.
const AT_SIDE: f32 = 0.01;
/// Height over width. Somebody thinner is half behind a pillar or a door.
const THINNEST: f32 = 3.4;

/// `frame` is `[height, width]` in pixels.
pub fn is_worth_embedding(Detection { rect, score }: Detection, frame: [usize; 2]) -> bool {
    score >= MIN_CROP_SCORE && rect.h * frame[0] as f32 >= MIN_PIXELS
}

/// Whether a crop of `person` would show as much of another of the `detections`.
pub fn is_covered(person: Rect, detections: &[Detection]) -> bool {
    covered(person, detections) > MAX_COVERED
}

/// Whether the frame's side or something upright cuts a `person`, or another of the `detections` is in their box.
pub fn is_partial(person: Rect, detections: &[Detection], [height, width]: [usize; 2]) -> bool {
    let is_at_side = person.x < AT_SIDE || person.right() > 1.0 - AT_SIDE;
    let is_thin = person.h * height as f32 > THINNEST * person.w * width as f32;
    is_at_side || is_thin || covered(person, detections) > WHOLE_COVERED
}

fn covered(person: Rect, detections: &[Detection]) -> f32 {
    let others = detections.iter().filter(|found| found.rect != person && found.score >= MIN_CROP_SCORE);
    others.map(|other| intrusion(person, other.rect)).fold(0.0, f32::max)
}

/// Whoever's feet are lower in the picture is in front.
fn intrusion(rect: Rect, other: Rect) -> f32 {
    let behind = other.bottom() < rect.bottom() - 0.03 * rect.h;
    rect.share_in(other) * if behind { BEHIND_COUNTS } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crop_is_partial_at_the_side_or_behind_somebody_but_not_in_front_of_them() {
        let at = |x, y| Detection { rect: Rect::new(x, y, 0.1, 0.4), score: 0.8 };
        let found = [at(0.0, 0.3), at(0.9, 0.3), at(0.5, 0.3), at(0.54, 0.4), at(0.2, 0.6)];
        assert_eq!(found.map(|person| is_partial(person.rect, &found, [360, 640])), [true, true, true, false, false]);
        assert!(is_partial(Rect::new(0.3, 0.1, 0.05, 0.4), &[], [360, 640]));
    }
}
