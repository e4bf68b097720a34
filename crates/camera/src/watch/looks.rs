//! The parts of a picture that the detector is shown, and at what scale.

use reidd_core::domain::{Detection, Rect};

/// What starting the network costs, in its pixels.
const OVERHEAD: f32 = 1500.0;
/// A box this near the edge of a look, in the network's pixels, may go on beyond it.
const EDGE: f32 = 2.0;
const SAME_PERSON_IOU: f32 = 0.55;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Look {
    /// In the picture's pixels, and inside it.
    pub region: Rect,
    /// Network pixels for each of the picture's.
    pub scale: f32,
}

impl Look {
    pub fn cost(self) -> f32 {
        self.region.area() * self.scale * self.scale + OVERHEAD
    }

    pub fn with(self, other: Self) -> Self {
        let ([left, top, right, bottom], other_edges) = (self.region.edges(), other.region.edges());
        let edges =
            [left.min(other_edges[0]), top.min(other_edges[1]), right.max(other_edges[2]), bottom.max(other_edges[3])];
        Self { region: Rect::from_edges(edges), scale: self.scale.max(other.scale) }
    }

    /// Whether `rect` ends at an edge of this look that is not one of the picture's.
    pub fn cuts(self, rect: Rect, picture: Rect) -> bool {
        let edges = self.region.edges().into_iter().zip(picture.edges()).zip(rect.edges());
        edges
            .into_iter()
            .any(|((own, outer), edge)| (own - outer).abs() > 1.0 && (own - edge).abs() * self.scale < EDGE)
    }
}

pub fn total_cost(looks: &[Look]) -> f32 {
    looks.iter().map(|look| look.cost()).sum()
}

/// Joins looks wherever one costs less than two.
pub fn merged(looks: impl IntoIterator<Item = Look>) -> Vec<Look> {
    let mut kept: Vec<Look> = Vec::new();
    for mut look in looks.into_iter().filter(|look| look.region.area() > 0.0) {
        while let Some(index) = kept.iter().position(|&other| look.with(other).cost() < look.cost() + other.cost()) {
            look = look.with(kept.swap_remove(index));
        }
        kept.push(look);
    }
    let whole = kept.iter().copied().reduce(Look::with).filter(|whole| whole.cost() < total_cost(&kept));
    whole.map_or(kept, |whole| vec![whole])
}

/// Keeps the best box of each person that looks which overlap have both found.
pub fn distinct(mut found: Vec<Detection>) -> Vec<Detection> {
    found.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut people: Vec<Detection> = Vec::new();
    for next in found {
        if people.iter().all(|person| person.rect.iou(next.rect) <= SAME_PERSON_IOU) {
            people.push(next);
        }
    }
    people
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn merging_shows_everything_as_closely_for_no_more(
            wanted in prop::collection::vec([0f32..900.0, 0f32..500.0, 9f32..200.0, 9f32..300.0, 0.1f32..1.0], 0..20),
        ) {
            let wanted: Vec<_> = wanted.iter().map(|&[x, y, w, h, scale]| Look { region: Rect::new(x, y, w, h), scale }).collect();
            let looks = merged(wanted.clone());
            prop_assert!(total_cost(&looks) <= total_cost(&wanted) + 1.0);
            for part in wanted {
                prop_assert!(looks.iter().any(|look| look.scale >= part.scale && part.region.share_in(look.region) > 0.999));
            }
        }
    }
}
