//! Which crops show one whole person, large enough to describe.

use crate::domain::{Detection, Rect};

const MIN_CROP_SCORE: f32 = 0.33;
const MIN_PIXELS: f32 = 32.0;
/// Height over width. Squatter boxes at the frame's top or bottom are half a person, and thinner ones at its sides.
const WHOLE_SQUATTEST: f32 = 1.6;
const WHOLE_THINNEST: f32 = 4.4;
const MAX_COVERED: f32 = 0.6;
/// Somebody behind hides nothing, but still shows in the crop.
const BEHIND_COUNTS: f32 = 0.25;
const MIN_NEIGHBOUR_SCORE: f32 = 0.3;
const EDGE: f32 = 0.004;
/// A crop is partial if it is this near the frame's side, or covered more than this.
const PARTIAL_EDGE: f32 = 0.01;
const PARTIAL_COVERED: f32 = 0.25;

/// `frame` is `[height, width]` in pixels.
pub fn is_worth_embedding(index: usize, detections: &[Detection], frame: [usize; 2]) -> bool {
    let Detection { rect, score } = detections[index];
    let height = rect.h * frame[0] as f32;
    let width = rect.w * frame[1] as f32;
    let cut_off = (rect.y < EDGE || rect.bottom() > 1.0 - EDGE) && height < WHOLE_SQUATTEST * width
        || (rect.x < EDGE || rect.right() > 1.0 - EDGE) && height > WHOLE_THINNEST * width;
    score >= MIN_CROP_SCORE && height >= MIN_PIXELS && !cut_off && covered(rect, detections) <= MAX_COVERED
}

/// Whether the frame's side cuts a `person`, or another of the `detections` is in their box.
pub fn is_partial(person: Rect, detections: &[Detection]) -> bool {
    person.x < PARTIAL_EDGE || person.right() > 1.0 - PARTIAL_EDGE || covered(person, detections) > PARTIAL_COVERED
}

/// The share of one of the `detections` that the others cover.
fn covered(person: Rect, detections: &[Detection]) -> f32 {
    let neighbours = detections.iter().filter(|found| found.rect != person && found.score >= MIN_NEIGHBOUR_SCORE);
    neighbours.map(|found| intrusion(person, found.rect)).sum()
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
        assert_eq!(found.map(|person| is_partial(person.rect, &found)), [true, true, true, false, false]);
    }
}
