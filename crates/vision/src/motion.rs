//! Finds where a camera's picture has changed since the detector last ran on it.

use super::camera_shift::{Cells, camera_shift};
use super::{Mask, Picture};
use reidd_core::domain::{Rect, UNIT};
use reidd_core::track::Change;
use reidd_kernels::grid;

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
/// A box's edge is uncertain by this many of its heights, and its surroundings reach this far.
const FRINGE: f32 = 0.08;
const SURROUNDINGS: f32 = 0.35;
/// A change is a box's own if it covers this many cells, and is this many times as dense as around the box.
const OWN_CELLS: f32 = 2.0;
const OWN_DENSITY: f32 = 5.0;

#[derive(Default)]
pub struct MotionDetector {
    /// `[rows, columns]`
    grid: [usize; 2],
    ignored: Vec<bool>,
    /// The cells' brightness in the latest picture, at the detector's last run, and at its last thorough one.
    latest: Vec<u8>,
    background: Vec<u8>,
    searched: Vec<u8>,
    /// How far the scene has moved from the background, in cells, and which cells differ from it even so.
    shift: Option<[f32; 2]>,
    changed: Vec<bool>,
    flicker: Vec<u8>,
}

impl MotionDetector {
    pub fn observe(&mut self, picture: Picture, mask: &Mask) {
        let [height, width] = picture.size();
        let cell = (height.min(width) / MIN_ROWS).clamp(1, MAX_CELL);
        let size = [height / cell, width / cell];
        if size != self.grid {
            let ignored = mask.raster(UNIT, size);
            let flicker = vec![0; size[0] * size[1]];
            *self = Self { grid: size, ignored, flicker, ..Self::default() };
        }
        picture.brightness(cell, &mut self.latest);
        self.changed = self.changed_from(&self.background);

        let background = Cells { levels: &self.background, size };
        let may_have_shifted = !self.background.is_empty() && self.changed.contains(&true);
        self.shift = may_have_shifted.then(|| camera_shift(background, &self.latest)).flatten();
        if let Some(shift) = self.shift {
            for ((changed, &now), at) in self.changed.iter_mut().zip(&self.latest).zip(grid(size)) {
                // A cell at a sharp edge can only be guessed from its neighbours.
                let differs =
                    |(level, span): (f32, u8)| (level - f32::from(now)).abs() >= f32::from(CHANGE) + f32::from(span);
                *changed &= background.shifted(at, shift).is_some_and(differs);
            }
        }
    }

    /// Which cells differ from `earlier`, outside the ignored areas. If there is no earlier picture, all do.
    fn changed_from(&self, earlier: &[u8]) -> Vec<bool> {
        let mut changed: Vec<_> = self.ignored.iter().map(|ignored| !ignored).collect();
        for ((changed, before), now) in changed.iter_mut().zip(earlier).zip(&self.latest) {
            *changed &= before.abs_diff(*now) >= CHANGE;
        }
        changed
    }

    /// How far the whole scene has moved since the detector's last run, in fractions of the frame.
    pub fn camera_shift(&self) -> Option<[f32; 2]> {
        self.shift.map(|[across, down]| [across / self.grid[1] as f32, down / self.grid[0] as f32])
    }

    /// The indices of the cells in `rect`, which is in fractions of the frame.
    fn cells_in(&self, rect: Rect) -> impl Iterator<Item = usize> + use<> {
        let all = Rect::of_size(self.grid);
        let [left, top, right, bottom] = rect.mapped(UNIT, all).intersection(all).edges().map(|at| at.round() as usize);
        let columns = self.grid[1];
        (top..bottom).flat_map(move |row| row * columns + left..row * columns + right)
    }

    fn outside(&self, rects: &[Rect], mut cells: Vec<bool>) -> Vec<bool> {
        for index in rects.iter().flat_map(|&rect| self.cells_in(rect)) {
            cells[index] = false;
        }
        cells
    }

    /// With a margin of this many of its heights.
    pub fn with_margin(&self, rect: Rect, heights: f32) -> Rect {
        let down = heights * rect.h;
        rect.grown([down * self.grid[0] as f32 / self.grid[1] as f32, down])
    }

    /// Boxes around what has moved outside `explained`, all in fractions of the frame. Places that keep changing with
    /// nobody there, such as trees, screens and clocks, do not count.
    pub fn moving_regions(&self, explained: &[Rect]) -> Vec<Rect> {
        let steady = self.changed.iter().zip(&self.flicker).map(|(&changed, &flicker)| changed && flicker < FLICKERING);
        self.regions(self.outside(explained, steady.collect()))
    }

    /// Boxes around all that differs from the last thorough search, whatever is known about it.
    pub fn unsearched_regions(&self) -> Vec<Rect> {
        self.regions(self.changed_from(&self.searched))
    }

    fn regions(&self, mut changed: Vec<bool>) -> Vec<Rect> {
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

    /// What has changed in `rect` since the detector's last run. `others` are where other people are or have just been.
    pub fn change_in(&self, rect: Rect, others: &[Rect]) -> Change {
        let others: Vec<_> = others.iter().map(|&other| self.with_margin(other, FRINGE)).collect();
        let unexplained = self.outside(&others, self.changed.clone());
        let count = |cells: &[bool], rect: Rect| self.cells_in(rect).filter(|&index| cells[index]).count() as f32;
        let area = |rect: Rect| self.cells_in(rect).count() as f32;
        let inner = self.with_margin(rect, FRINGE);
        let outer = self.with_margin(rect, SURROUNDINGS);
        let own = count(&unexplained, rect);
        let density_around =
            (count(&unexplained, outer) - count(&unexplained, inner)) / (area(outer) - area(inner)).max(1.0);
        // After a shift, what is left of the scene's own edges is as large as a small movement.
        let is_own = self.shift.is_none() && own >= OWN_CELLS.max(OWN_DENSITY * density_around * area(rect));
        Change { share: count(&self.changed, rect) / area(rect).max(1.0), is_own }
    }

    /// The detector has run on the latest picture, and found `people`.
    pub fn update_background(&mut self, people: &[Rect], thorough: bool) {
        for (changed, flicker) in self.outside(people, self.changed.clone()).into_iter().zip(&mut self.flicker) {
            *flicker = if changed { (*flicker + 2).min(MAX_FLICKER) } else { flicker.saturating_sub(1) };
        }
        self.background.clone_from(&self.latest);
        if thorough {
            self.searched.clone_from(&self.latest);
        }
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
    use proptest::prelude::*;
    use reidd_testing::seeded;

    const SIZE: [usize; 2] = [144, 256];

    fn show(motion: &mut MotionDetector, thing: Rect, mask: &Mask) {
        let inside =
            Mask(vec![[[0, 1], [2, 1], [2, 3], [0, 3]].map(|corner| corner.map(|edge| thing.edges()[edge])).to_vec()]);
        let bytes: Vec<_> =
            inside.raster(UNIT, SIZE).into_iter().flat_map(|inside| [if inside { 200 } else { 90 }; 3]).collect();
        motion.observe(Picture::rgb(&bytes, SIZE), mask);
    }

    fn after_an_empty_picture(mask: &Mask) -> MotionDetector {
        let mut motion = MotionDetector::default();
        show(&mut motion, Rect::default(), mask);
        motion.update_background(&[], true);
        motion
    }

    proptest! {
        #![proptest_config(seeded(30))]

        #[test]
        fn a_new_thing_is_boxed_unless_it_is_explained([x, y, w, h] in [0f32..0.7, 0f32..0.6, 0.1f32..0.3, 0.2f32..0.4]) {
            let mut motion = after_an_empty_picture(&Mask::default());
            let thing = Rect::new(x, y, w, h);
            show(&mut motion, thing, &Mask::default());
            let moving_regions = motion.moving_regions(&[]);
            prop_assert!(moving_regions.len() == 1 && moving_regions[0].iou(thing) > 0.75, "{moving_regions:?}");
            prop_assert!(motion.moving_regions(&[thing.grown([0.02; 2])]).is_empty());
        }
    }

    #[test]
    fn a_change_is_a_boxs_own_unless_it_goes_on_around_it_or_is_somebody_elses() {
        let seated = Rect::new(0.4, 0.3, 0.15, 0.4);
        let hand = Rect::new(0.45, 0.45, 0.03, 0.05);
        let is_own = |thing: Rect, others: &[Rect]| {
            let mut motion = after_an_empty_picture(&Mask::default());
            show(&mut motion, thing, &Mask::default());
            motion.change_in(seated, others).is_own
        };
        assert!(is_own(hand, &[]));
        assert!(!is_own(hand, &[Rect::new(0.43, 0.4, 0.2, 0.5)]));
        let shadow = Rect::new(0.2, 0.45, 0.6, 0.1);
        assert!(!is_own(shadow, &[]));
    }

    #[test]
    fn ignored_areas_never_count_and_flickering_ones_only_when_thorough() {
        let mask = Mask(vec![vec![[0.0, 0.0], [0.5, 0.0], [0.5, 1.0], [0.0, 1.0]]]);
        let mut motion = after_an_empty_picture(&mask);
        show(&mut motion, Rect::new(0.1, 0.1, 0.2, 0.4), &mask);
        assert!(motion.unsearched_regions().is_empty());
        let counts = [0.2, 0.0, 0.2, 0.0, 0.2].map(|width| {
            show(&mut motion, Rect::new(0.6, 0.1, width, 0.4), &mask);
            let counts = [motion.moving_regions(&[]).len(), motion.unsearched_regions().len()];
            motion.update_background(&[], true);
            counts
        });
        assert_eq!([counts[0], counts[4]], [[1, 1], [0, 1]]);
    }
}
