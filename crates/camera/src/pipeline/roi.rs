//! Regions of interest: the parts of a picture that the detector is shown, and at what scale.

use reidd_core::domain::Rect;

/// What starting the network costs, in its pixels.
const OVERHEAD: f32 = 1500.0;
/// A box this near the edge of a region, in the network's pixels, may go on beyond it.
const EDGE: f32 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roi {
    /// In the picture's pixels, and inside it.
    pub region: Rect,
    /// Network pixels for each of the picture's.
    pub scale: f32,
}

impl Roi {
    pub fn cost(self) -> f32 {
        self.region.area() * self.scale * self.scale + OVERHEAD
    }

    pub fn union(self, other: Self) -> Self {
        let [left, top, right, bottom] = self.region.edges();
        let theirs = other.region.edges();
        let edges = [left.min(theirs[0]), top.min(theirs[1]), right.max(theirs[2]), bottom.max(theirs[3])];
        Self { region: Rect::from_edges(edges), scale: self.scale.max(other.scale) }
    }

    /// Whether `rect` ends at an edge of this region that is not one of the picture's.
    pub fn cuts(self, rect: Rect, picture: Rect) -> bool {
        let edges = self.region.edges().into_iter().zip(picture.edges()).zip(rect.edges());
        edges
            .into_iter()
            .any(|((own, outer), edge)| (own - outer).abs() > 1.0 && (own - edge).abs() * self.scale < EDGE)
    }
}

pub fn total_cost(rois: &[Roi]) -> f32 {
    rois.iter().map(|roi| roi.cost()).sum()
}

/// Joins regions wherever one costs less than two.
pub fn merged(rois: impl IntoIterator<Item = Roi>) -> Vec<Roi> {
    let mut kept: Vec<Roi> = Vec::new();
    for mut roi in rois.into_iter().filter(|roi| roi.region.area() > 0.0) {
        while let Some(index) = kept.iter().position(|&other| roi.union(other).cost() < roi.cost() + other.cost()) {
            roi = roi.union(kept.swap_remove(index));
        }
        kept.push(roi);
    }
    match kept.iter().copied().reduce(Roi::union) {
        Some(whole) if whole.cost() < total_cost(&kept) => vec![whole],
        _ => kept,
    }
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
            let wanted: Vec<_> = wanted.iter().map(|&[x, y, w, h, scale]| Roi { region: Rect::new(x, y, w, h), scale }).collect();
            let rois = merged(wanted.clone());
            prop_assert!(total_cost(&rois) <= total_cost(&wanted) + 1.0);
            for part in wanted {
                prop_assert!(rois.iter().any(|roi| roi.scale >= part.scale && part.region.share_in(roi.region) > 0.999));
            }
        }
    }
}
