//! How far a camera has swayed or panned between two small grey pictures.

use reidd_kernels::grid;

/// The greatest shift that is found, `[down, across]` in cells.
const REACH: [isize; 2] = [6, 12];
/// A cell counts for no more grey levels than this, so that people cannot outweigh the scene.
const MAX_DIFFERENCE: u8 = 24;
/// The picture is judged in this many blocks each way.
const BLOCKS: usize = 4;
/// A block has a say if the shift changes its mean difference by this many grey levels, and by this factor.
const LEAST_GAIN: f32 = 0.4;
const LEAST_FACTOR: f32 = 1.25;
/// The blocks for a shift, less those against it. Somebody close to the camera may fill fewer.
const MAJORITY: i32 = 7;

/// Grey levels, row by row.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub levels: &'a [u8],
    /// `[rows, columns]`
    pub size: [usize; 2],
}

impl Cells<'_> {
    /// What would be at `(row, column)` after a shift of `[x, y]` cells: its level, and the span of the levels that it is
    /// mixed from. `None` if it comes from outside the picture.
    pub fn shifted(self, (row, column): (usize, usize), shift: [f32; 2]) -> Option<(f32, u8)> {
        let [rows, columns] = self.size;
        let x = column as f32 - shift[0];
        let y = row as f32 - shift[1];
        if x < 0.0 || y < 0.0 || x >= (columns - 1) as f32 || y >= (rows - 1) as f32 {
            return None;
        }
        let at = y as usize * columns + x as usize;
        let [a, b, c, d] = [at, at + 1, at + columns, at + columns + 1].map(|at| self.levels[at]);
        let across = x - (x as usize) as f32;
        let down = y - (y as usize) as f32;
        let mix = |from: f32, to: f32, share: f32| from + (to - from) * share;
        let level = mix(mix(a.into(), b.into(), across), mix(c.into(), d.into(), across), down);
        Some((level, a.max(b).max(c).max(d) - a.min(b).min(c).min(d)))
    }
}

/// `[x, y]` in cells by which the scene has moved in the picture, or `None` if only things in it have.
pub fn camera_shift(before: Cells, after: &[u8]) -> Option<[f32; 2]> {
    if before.size.iter().zip(REACH).any(|(&side, reach)| side as isize <= 2 * reach) {
        return None;
    }
    let unshifted = block_differences(before, after, [0.0; 2]);
    let could_gain = unshifted.iter().filter(|&&difference| difference >= LEAST_GAIN);
    if (could_gain.count() as i32) < MAJORITY {
        return None;
    }
    let shift = refined(before, after, whole_shift(before, after));
    let beats = |better: f32, worse: f32| i32::from(worse >= (better + LEAST_GAIN).max(better * LEAST_FACTOR));
    let pairs = block_differences(before, after, shift).into_iter().zip(unshifted);
    let votes: i32 = pairs.map(|(with, without)| beats(with, without) - beats(without, with)).sum();
    (votes >= MAJORITY).then_some(shift)
}

/// The best shift by whole cells, judged on the part of the picture that every shift keeps in view.
fn whole_shift(before: Cells, after: &[u8]) -> [f32; 2] {
    let [rows, columns] = before.size.map(|side| side as isize);
    let length = (columns - 2 * REACH[1]) as usize;
    let difference = |&[across, down]: &[isize; 2]| -> u32 {
        let row_difference = |row: isize| -> u32 {
            let now = &after[(row * columns + REACH[1]) as usize..][..length];
            let then = &before.levels[((row - down) * columns + REACH[1] - across) as usize..][..length];
            now.iter().zip(then).map(|(now, then)| u32::from(now.abs_diff(*then).min(MAX_DIFFERENCE))).sum()
        };
        (REACH[0]..rows - REACH[0]).step_by(2).map(row_difference).sum()
    };
    let shifts = (-REACH[0]..=REACH[0]).flat_map(|down| (-REACH[1]..=REACH[1]).map(move |across| [across, down]));
    shifts.min_by_key(difference).unwrap_or_default().map(|cells| cells as f32)
}

/// To a sixteenth of a cell.
fn refined(before: Cells, after: &[u8], mut shift: [f32; 2]) -> [f32; 2] {
    let difference = |shift: [f32; 2]| block_differences(before, after, shift).iter().sum::<f32>();
    let mut least = difference(shift);
    for step in [0.5, 0.25, 0.125, 0.0625] {
        for (axis, step) in [(0, step), (0, -step), (1, step), (1, -step)] {
            let mut tried = shift;
            tried[axis] += step;
            let found = difference(tried);
            if found < least {
                least = found;
                shift = tried;
            }
        }
    }
    shift
}

/// The mean difference in each block, from a quarter of its cells.
fn block_differences(before: Cells, after: &[u8], shift: [f32; 2]) -> [f32; BLOCKS * BLOCKS] {
    let [rows, columns] = before.size;
    let mut blocks = [(0.0, 0.0); BLOCKS * BLOCKS];
    for (row, column) in grid([rows / 2, columns / 2]).map(|(row, column)| (2 * row, 2 * column)) {
        let Some((level, _)) = before.shifted((row, column), shift) else { continue };
        let (sum, count) = &mut blocks[row * BLOCKS / rows * BLOCKS + column * BLOCKS / columns];
        *sum += (level - f32::from(after[row * columns + column])).abs().min(MAX_DIFFERENCE.into());
        *count += 1.0;
    }
    blocks.map(|(sum, count)| sum / f32::max(count, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    const SIZE: [usize; 2] = [72, 128];

    fn pattern(x: f32, y: f32) -> u8 {
        (128.0 + 40.0 * (0.31 * x + (0.17 * y).sin()).sin() + 40.0 * (0.23 * y + 0.0011 * x * x).cos()) as u8
    }

    fn drawn(level: impl Fn(f32, f32) -> u8) -> Vec<u8> {
        grid(SIZE).map(|(y, x)| level(x as f32, y as f32)).collect()
    }

    proptest! {
        #![proptest_config(seeded(30))]

        #[test]
        fn a_shift_is_found_beside_somebody_who_moves_another_way(across in 0.5f32..11.0, down in -5f32..5.0) {
            let with_walker = |left: f32, shift: [f32; 2]| {
                drawn(move |x, y| if (left..left + 20.0).contains(&x) { 10 } else { pattern(x - shift[0], y - shift[1]) })
            };
            let before = Cells { levels: &with_walker(50.0, [0.0; 2]), size: SIZE };
            let [x, y] = camera_shift(before, &with_walker(42.0, [across, down])).unwrap();
            prop_assert!((x - across).hypot(y - down) < 0.2, "{x}, {y}");
        }
    }

    #[test]
    fn neither_somebody_close_before_a_plain_wall_nor_a_change_of_light_is_a_shift() {
        let close = |left: f32| drawn(|x, y| if (left..left + 28.0).contains(&x) { pattern(x - left, y) } else { 90 });
        assert_eq!(camera_shift(Cells { levels: &close(33.0), size: SIZE }, &close(36.0)), None);
        let brighter = drawn(|x, y| pattern(x, y) + 12);
        assert_eq!(camera_shift(Cells { levels: &drawn(pattern), size: SIZE }, &brighter), None);
    }
}
