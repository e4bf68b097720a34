//! Finds where a camera's picture has changed since it was last searched.

use super::{Mask, Picture};
use reidd_core::domain::{Rect, UNIT};

/// The picture is compared in square cells: at least this many rows of them, and none larger than this many pixels.
const LEAST_ROWS: usize = 72;
const LARGEST_CELL: usize = 12;
/// Grey levels; noise averages to far less over a cell.
const CHANGE: u8 = 9;
/// The smallest people that can be found cover more cells than this.
const LEAST_CELLS: usize = 4;
/// Changes this many cells apart, `[down, across]`, are one thing: plain clothes show motion only at their edges.
const REACH: [usize; 2] = [3, 2];
/// A cell's unrest rises by two at each search that finds it changed with nobody there, and otherwise falls by one.
const RESTLESS: u8 = 8;
const MOST_UNREST: u8 = 16;

#[derive(Default)]
pub struct Movement {
    /// `[rows, columns]`
    grid: [usize; 2],
    ignored: Vec<bool>,
    /// The cells' brightness at the last search, and in the latest picture.
    searched: Vec<u8>,
    latest: Vec<u8>,
    unrest: Vec<u8>,
}

impl Movement {
    pub fn observe(&mut self, picture: Picture, mask: &Mask) {
        let [height, width] = picture.size();
        let cell = (height.min(width) / LEAST_ROWS).clamp(1, LARGEST_CELL);
        let grid = [height / cell, width / cell];
        if grid != self.grid {
            let (ignored, unrest) = (mask.raster(UNIT, grid), vec![0; grid[0] * grid[1]]);
            *self = Self { grid, ignored, unrest, ..Self::default() };
        }
        picture.brightness(cell, &mut self.latest);
    }

    /// Which cells have changed, outside the ignored areas and `explained`. Before the first search, all have.
    fn changed(&self, explained: &[Rect]) -> Vec<bool> {
        let mut changed: Vec<_> = self.ignored.iter().map(|ignored| !ignored).collect();
        for ((changed, before), now) in changed.iter_mut().zip(&self.searched).zip(&self.latest) {
            *changed &= before.abs_diff(*now) >= CHANGE;
        }
        let cells = Rect::of_size(self.grid);
        for rect in explained.iter().map(|rect| rect.mapped(UNIT, cells).intersection(cells)) {
            let [left, top, right, bottom] = rect.edges().map(|edge| edge.round() as usize);
            if rect.area() > 0.0 {
                changed.chunks_mut(self.grid[1]).take(bottom).skip(top).for_each(|row| row[left..right].fill(false));
            }
        }
        changed
    }

    /// Boxes around what has moved outside `explained`, all in fractions of the frame. Places that keep changing with
    /// nobody there, such as trees, screens and clocks, count only if `thorough`.
    pub fn patches(&self, explained: &[Rect], thorough: bool) -> Vec<Rect> {
        let (mut changed, [rows, columns]) = (self.changed(explained), self.grid);
        if !thorough {
            changed.iter_mut().zip(&self.unrest).for_each(|(changed, &unrest)| *changed &= unrest < RESTLESS);
        }
        let (mut patches, mut frontier, mut start) = (Vec::new(), Vec::new(), 0);
        while let Some(offset) = changed[start..].iter().position(|&changed| changed) {
            start += offset;
            changed[start] = false;
            frontier.push((start / columns, start % columns));
            let (mut cells, mut edges) = (0, [columns, rows, 0, 0]);
            while let Some((y, x)) = frontier.pop() {
                (cells, edges) =
                    (cells + 1, [edges[0].min(x), edges[1].min(y), edges[2].max(x + 1), edges[3].max(y + 1)]);
                for y in y.saturating_sub(REACH[0])..rows.min(y + REACH[0] + 1) {
                    let near = x.saturating_sub(REACH[1])..columns.min(x + REACH[1] + 1);
                    frontier.extend(near.filter(|x| std::mem::take(&mut changed[y * columns + x])).map(|x| (y, x)));
                }
            }
            if cells >= LEAST_CELLS {
                patches.push(Rect::from_edges(edges.map(|edge| edge as f32)).mapped(Rect::of_size(self.grid), UNIT));
            }
        }
        patches
    }

    /// The latest picture has been searched, and holds `people`.
    pub fn settle(&mut self, people: &[Rect]) {
        for (changed, unrest) in self.changed(people).into_iter().zip(&mut self.unrest) {
            *unrest = if changed { (*unrest + 2).min(MOST_UNREST) } else { unrest.saturating_sub(1) };
        }
        self.searched.clone_from(&self.latest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::BytePlane;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    const SIZE: [usize; 2] = [144, 256];

    fn show(movement: &mut Movement, thing: Rect, mask: &Mask) {
        let inside =
            Mask(vec![[[0, 1], [2, 1], [2, 3], [0, 3]].map(|corner| corner.map(|edge| thing.edges()[edge])).to_vec()]);
        let bytes: Vec<_> =
            inside.raster(UNIT, SIZE).into_iter().flat_map(|inside| [if inside { 200 } else { 90 }; 3]).collect();
        movement.observe(Picture::Rgb(BytePlane { bytes: &bytes, size: SIZE, stride: SIZE[1] }), mask);
    }

    fn after_an_empty_picture(mask: &Mask) -> Movement {
        let mut movement = Movement::default();
        show(&mut movement, Rect::default(), mask);
        movement.settle(&[]);
        movement
    }

    proptest! {
        #![proptest_config(seeded(30))]

        #[test]
        fn a_new_thing_is_boxed_unless_it_is_explained([x, y, w, h] in [0f32..0.7, 0f32..0.6, 0.1f32..0.3, 0.2f32..0.4]) {
            let (mut movement, thing) = (after_an_empty_picture(&Mask::default()), Rect::new(x, y, w, h));
            show(&mut movement, thing, &Mask::default());
            let patches = movement.patches(&[], false);
            prop_assert!(patches.len() == 1 && patches[0].iou(thing) > 0.75, "{patches:?}");
            prop_assert!(movement.patches(&[Rect::around(thing.centre(), w + 0.04, h + 0.04)], false).is_empty());
        }
    }

    #[test]
    fn ignored_areas_never_count_and_restless_ones_only_when_thorough() {
        let mask = Mask(vec![vec![[0.0, 0.0], [0.5, 0.0], [0.5, 1.0], [0.0, 1.0]]]);
        let mut movement = after_an_empty_picture(&mask);
        show(&mut movement, Rect::new(0.1, 0.1, 0.2, 0.4), &mask);
        assert!(movement.patches(&[], true).is_empty());
        let counts = [0.2, 0.0, 0.2, 0.0, 0.2].map(|width| {
            show(&mut movement, Rect::new(0.6, 0.1, width, 0.4), &mask);
            let counts = [false, true].map(|thorough| movement.patches(&[], thorough).len());
            movement.settle(&[]);
            counts
        });
        assert_eq!([counts[0], counts[4]], [[1, 1], [0, 1]]);
    }
}
