//! Finds where a camera's picture has changed since the detector last ran on it.

use super::{Mask, Picture};
use reidd_core::domain::{Rect, UNIT};

/// The picture is compared in square cells: at least this many rows of them, and none larger than this many pixels.
const MIN_ROWS: usize = 72;
const MAX_CELL: usize = 12;
/// Grey levels; noise averages to far less over a cell.
const CHANGE: u8 = 9;
/// The smallest people that can be found cover more cells than this.
const MIN_CELLS: usize = 4;
/// Changes this many cells apart, `[down, across]`, are one thing: plain clothes show motion only at their edges.
const REACH: [usize; 2] = [3, 2];
/// A cell's flicker rises by two whenever the detector finds it changed with nobody there, and otherwise falls by one.
const FLICKERING: u8 = 8;
const MAX_FLICKER: u8 = 16;

#[derive(Default)]
pub struct MotionDetector {
    /// `[rows, columns]`
    grid: [usize; 2],
    ignored: Vec<bool>,
    /// The cells' brightness at the detector's last run, and in the latest picture.
    background: Vec<u8>,
    latest: Vec<u8>,
    flicker: Vec<u8>,
}

impl MotionDetector {
    pub fn observe(&mut self, picture: Picture, mask: &Mask) {
        let [height, width] = picture.size();
        let cell = (height.min(width) / MIN_ROWS).clamp(1, MAX_CELL);
        let grid = [height / cell, width / cell];
        if grid != self.grid {
            let ignored = mask.raster(UNIT, grid);
            let flicker = vec![0; grid[0] * grid[1]];
            *self = Self { grid, ignored, flicker, ..Self::default() };
        }
        picture.brightness(cell, &mut self.latest);
    }

    /// Which cells have changed, outside the ignored areas and `explained`. Before the detector's first run, all have.
    fn changed(&self, explained: &[Rect]) -> Vec<bool> {
        let mut changed: Vec<_> = self.ignored.iter().map(|ignored| !ignored).collect();
        for ((changed, before), now) in changed.iter_mut().zip(&self.background).zip(&self.latest) {
            *changed &= before.abs_diff(*now) >= CHANGE;
        }
        let cells = Rect::of_size(self.grid);
        for rect in explained.iter().map(|rect| rect.mapped(UNIT, cells).intersection(cells)) {
            let [left, top, right, bottom] = rect.edges().map(|edge| edge.round() as usize);
            if rect.area() > 0.0 {
                for row in changed.chunks_mut(self.grid[1]).take(bottom).skip(top) {
                    row[left..right].fill(false);
                }
            }
        }
        changed
    }

    /// Boxes around what has moved outside `explained`, all in fractions of the frame. Places that keep changing with
    /// nobody there, such as trees, screens and clocks, count only if `thorough`.
    pub fn moving_regions(&self, explained: &[Rect], thorough: bool) -> Vec<Rect> {
        let mut changed = self.changed(explained);
        if !thorough {
            for (changed, &flicker) in changed.iter_mut().zip(&self.flicker) {
                *changed &= flicker < FLICKERING;
            }
        }
        let mut regions = Vec::new();
        let mut start = 0;
        while let Some(offset) = changed[start..].iter().position(|&changed| changed) {
            start += offset;
            let (cells, region) = take_component(&mut changed, self.grid, start);
            if cells >= MIN_CELLS {
                regions.push(region.mapped(Rect::of_size(self.grid), UNIT));
            }
        }
        regions
    }

    /// The detector has run on the latest picture, and found `people`.
    pub fn update_background(&mut self, people: &[Rect]) {
        for (changed, flicker) in self.changed(people).into_iter().zip(&mut self.flicker) {
            *flicker = if changed { (*flicker + 2).min(MAX_FLICKER) } else { flicker.saturating_sub(1) };
        }
        self.background.clone_from(&self.latest);
    }
}

/// Clears the connected component that holds the cell `start`. Returns its number of cells, and its box in cells.
fn take_component(changed: &mut [bool], [rows, columns]: [usize; 2], start: usize) -> (usize, Rect) {
    changed[start] = false;
    let mut frontier = vec![(start / columns, start % columns)];
    let mut cells = 0;
    let mut edges = [columns, rows, 0, 0];
    while let Some((y, x)) = frontier.pop() {
        cells += 1;
        edges = [edges[0].min(x), edges[1].min(y), edges[2].max(x + 1), edges[3].max(y + 1)];
        for near_y in y.saturating_sub(REACH[0])..rows.min(y + REACH[0] + 1) {
            for near_x in x.saturating_sub(REACH[1])..columns.min(x + REACH[1] + 1) {
                if std::mem::take(&mut changed[near_y * columns + near_x]) {
                    frontier.push((near_y, near_x));
                }
            }
        }
    }
    (cells, Rect::from_edges(edges.map(|edge| edge as f32)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::BytePlane;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    const SIZE: [usize; 2] = [144, 256];

    fn show(motion: &mut MotionDetector, thing: Rect, mask: &Mask) {
        let inside =
            Mask(vec![[[0, 1], [2, 1], [2, 3], [0, 3]].map(|corner| corner.map(|edge| thing.edges()[edge])).to_vec()]);
        let bytes: Vec<_> =
            inside.raster(UNIT, SIZE).into_iter().flat_map(|inside| [if inside { 200 } else { 90 }; 3]).collect();
        motion.observe(Picture::Rgb(BytePlane { bytes: &bytes, size: SIZE, stride: SIZE[1] }), mask);
    }

    fn after_an_empty_picture(mask: &Mask) -> MotionDetector {
        let mut motion = MotionDetector::default();
        show(&mut motion, Rect::default(), mask);
        motion.update_background(&[]);
        motion
    }

    proptest! {
            #![proptest_config(seeded(30))]

            #[test]
            fn a_new_thing_is_boxed_unless_it_is_explained([x, y, w, h] in [0f32..0.7, 0f32..0.6, 0.1f32..0.3, 0.2f32..0.4]) {
    let mut motion = after_an_empty_picture(&Mask::default());
    let thing = Rect::new(x, y, w, h);
                show(&mut motion, thing, &Mask::default());
                let moving_regions = motion.moving_regions(&[], false);
                prop_assert!(moving_regions.len() == 1 && moving_regions[0].iou(thing) > 0.75, "{moving_regions:?}");
                prop_assert!(motion.moving_regions(&[Rect::around(thing.centre(), w + 0.04, h + 0.04)], false).is_empty());
            }
        }

    #[test]
    fn ignored_areas_never_count_and_flickering_ones_only_when_thorough() {
        let mask = Mask(vec![vec![[0.0, 0.0], [0.5, 0.0], [0.5, 1.0], [0.0, 1.0]]]);
        let mut motion = after_an_empty_picture(&mask);
        show(&mut motion, Rect::new(0.1, 0.1, 0.2, 0.4), &mask);
        assert!(motion.moving_regions(&[], true).is_empty());
        let counts = [0.2, 0.0, 0.2, 0.0, 0.2].map(|width| {
            show(&mut motion, Rect::new(0.6, 0.1, width, 0.4), &mask);
            let counts = [false, true].map(|thorough| motion.moving_regions(&[], thorough).len());
            motion.update_background(&[]);
            counts
        });
        assert_eq!([counts[0], counts[4]], [[1, 1], [0, 1]]);
    }
}
