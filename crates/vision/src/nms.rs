//! Non-maximum suppression: one box for each person.

use reidd_core::domain::Detection;

const MAX_CANDIDATES: usize = 3000;
const MAX_PEOPLE: usize = 300;
/// Boxes that overlap more than this are one person.
const SAME_PERSON_IOU: f32 = 0.55;
const VOTING_IOU: f32 = 0.7;

/// Which box stands for a person.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boxes {
    /// The one with the best score.
    Best,
    /// The mean, weighted by score, of those that overlap the best one closely.
    Voted,
}

/// Best first.
pub fn non_maximum_suppression(mut candidates: Vec<Detection>, boxes: Boxes) -> Vec<Detection> {
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates.truncate(MAX_CANDIDATES);
    let mut people = Vec::new();
    while people.len() < MAX_PEOPLE && !candidates.is_empty() {
        let best = candidates.remove(0);
        let mut rect = best.rect;
        let mut votes = best.score;
        for other in candidates.extract_if(.., |other| other.rect.iou(best.rect) > SAME_PERSON_IOU) {
            if boxes == Boxes::Voted && other.rect.iou(best.rect) > VOTING_IOU {
                votes += other.score;
                rect = rect.towards(other.rect, other.score / votes);
            }
        }
        people.push(Detection { rect, ..best });
    }
    people
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_core::domain::Rect;
    use reidd_testing::seeded;

    #[test]
    fn close_boxes_vote_by_their_scores() {
        let at = |x, score| Detection { rect: Rect::new(x, 0.0, 100.0, 100.0), score };
        let candidates = vec![at(8.0, 0.25), at(0.0, 0.75), at(25.0, 0.5), at(200.0, 0.1)];
        assert_eq!(non_maximum_suppression(candidates.clone(), Boxes::Voted), [at(2.0, 0.75), at(200.0, 0.1)]);
        assert_eq!(non_maximum_suppression(candidates, Boxes::Best), [at(0.0, 0.75), at(200.0, 0.1)]);
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_box_is_kept_unless_a_better_kept_one_overlaps_it(
            boxes in prop::collection::vec([0f32..40.0, 0f32..40.0, 20f32..50.0, 20f32..50.0, 0f32..1.0], 0..40),
        ) {
            let detection = |[x, y, w, h, score]: [f32; 5]| Detection { rect: Rect::new(x, y, w, h), score };
            let candidates: Vec<_> = boxes.into_iter().map(detection).collect();
            let kept = non_maximum_suppression(candidates.clone(), Boxes::Best);
            for one in candidates {
                let suppresses = |other: &Detection| other.score > one.score && one.rect.iou(other.rect) > SAME_PERSON_IOU;
                prop_assert_eq!(kept.contains(&one), !kept.iter().any(suppresses));
            }
        }
    }
}
