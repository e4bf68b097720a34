//! Floating-point matrix products.

use super::simd::{Kernel, Simd};
use super::tile::{ROW_BLOCK, Rows, Word};

/// Writes `rows` times `panels` to `out`, row `i` at `targets[i]`.
pub struct MatMul<'a> {
    pub word: Word,
    pub rows: Rows<'a>,
    pub panels: &'a [u32],
    pub columns: usize,
    pub out: &'a mut [f32],
    pub targets: &'a [usize],
    pub accumulate: bool,
}

impl Kernel for MatMul<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        match self.word {
            Word::Float => self.multiply(simd, Word::Float),
            Word::Bf16Pair if S::HAS_BF16 => self.multiply(simd, Word::Bf16Pair),
            word => unreachable!("{word:?} is not a float format of this instruction set"),
        }
    }
}

impl MatMul<'_> {
    #[inline(always)]
    fn multiply<S: Simd>(self, simd: S, word: Word) {
        let width = 2 * S::LANES;
        let height = Rows::in_tile::<S>(word);
        for block in (0..self.rows.count()).step_by(ROW_BLOCK) {
            for column in (0..self.columns).step_by(width) {
                let panel = &self.panels[column * self.rows.depth()..];
                for first in (block..self.rows.count().min(block + ROW_BLOCK)).step_by(height) {
                    let sums = self.rows.tile(simd, word, first, panel);
                    for row in 0..height.min(self.rows.count() - first) {
                        let target = self.targets[first + row];
                        let line = &mut self.out[target + column..target + self.columns];
                        for half in 0..line.len().div_ceil(S::LANES).min(2) {
                            let sum = sums[row][half];
                            let out = &mut line[half * S::LANES..];
                            simd.store(if self.accumulate { simd.add(sum, simd.load(out)) } else { sum }, out);
                        }
                    }
                }
            }
        }
    }
}

/// `0, step, 2 step, ...`
pub fn multiples(count: usize, step: usize) -> Vec<usize> {
    (0..count).map(|index| index * step).collect()
}
