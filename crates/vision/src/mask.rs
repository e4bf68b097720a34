//! The parts of a camera's picture that are ignored.

use reidd_core::domain::Rect;

/// A box is judged at this many points, `[down, across]`.
const PROBES: [usize; 2] = [9, 5];

/// Polygons with corners `[x, y]` in fractions of the frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mask(pub Vec<Vec<[f32; 2]>>);

impl Mask {
    /// Whether each cell of a grid of `[height, width]` over `region` has its centre in a polygon, row by row.
    pub fn raster(&self, region: Rect, [height, width]: [usize; 2]) -> Vec<bool> {
        let mut covered = vec![false; height * width];
        let mut crossings = Vec::new();
        let column = |x: f32| (((x - region.x) / region.w * width as f32).round() as usize).min(width);
        for (index, row) in covered.chunks_mut(width).enumerate() {
            let y = region.y + (index as f32 + 0.5) / height as f32 * region.h;
            for corners in &self.0 {
                let edges = corners.iter().zip(corners.iter().cycle().skip(1));
                let crossing = edges.filter(|(from, to)| (from[1] > y) != (to[1] > y));
                crossings.clear();
                crossings.extend(crossing.map(|([x0, y0], [x1, y1])| column(x0 + (y - y0) / (y1 - y0) * (x1 - x0))));
                crossings.sort_unstable();
                for &[from, to] in crossings.as_chunks().0.iter() {
                    row[from..to].fill(true);
                }
            }
        }
        covered
    }

    /// Whether more than half of `rect` is covered.
    pub fn hides(&self, rect: Rect) -> bool {
        2 * self.raster(rect, PROBES).into_iter().filter(|&covered| covered).count() > PROBES[0] * PROBES[1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_core::domain::UNIT;
    use reidd_testing::seeded;

    #[test]
    fn the_notch_of_a_concave_polygon_is_not_hidden_and_an_overlap_is() {
        let u = vec![[0.0, 0.0], [0.2, 0.0], [0.2, 0.8], [0.8, 0.8], [0.8, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
        let mask = Mask(vec![u, vec![[0.0, 0.0], [0.2, 0.0], [0.2, 0.5], [0.0, 0.5]]]);
        let hidden = [0.0, 0.13, 0.17, 0.5, 0.9].map(|x| mask.hides(Rect::new(x, 0.1, 0.1, 0.3)));
        assert_eq!(hidden, [true, true, false, false, true]);
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_triangle_covers_its_area(corners in [[0f32..1.0, 0f32..1.0], [0f32..1.0, 0f32..1.0], [0f32..1.0, 0f32..1.0]]) {
            let [[ax, ay], [bx, by], [cx, cy]] = corners;
            let area = ((bx - ax) * (cy - ay) - (cx - ax) * (by - ay)).abs() / 2.0;
            let cells = Mask(vec![corners.to_vec()]).raster(UNIT, [100, 100]).into_iter().filter(|&cell| cell).count();
            prop_assert!((cells as f32 / 1e4 - area).abs() < 0.01);
        }
    }
}
