//! Floating-point matrix products, and how a batch is shared between threads.

use super::simd::{Kernel, Simd};
use super::tile::{ROW_BLOCK, Rows, Word};
use rayon::prelude::*;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Writes `rows` times `panels` to `out`, row `i` at `targets[i]`.
pub struct Product<'a> {
    pub word: Word,
    pub rows: Rows<'a>,
    pub panels: &'a [u32],
    pub columns: usize,
    pub out: &'a mut [f32],
    pub targets: &'a [usize],
    pub accumulate: bool,
}

impl Kernel for Product<'_> {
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

impl Product<'_> {
    #[inline(always)]
    fn multiply<S: Simd>(self, simd: S, word: Word) {
        let (width, height) = (2 * S::LANES, Rows::in_tile::<S>(word));
        for block in (0..self.rows.count()).step_by(ROW_BLOCK) {
            for column in (0..self.columns).step_by(width) {
                let panel = &self.panels[column * self.rows.depth()..];
                for first in (block..self.rows.count().min(block + ROW_BLOCK)).step_by(height) {
                    let sums = self.rows.tile(simd, word, first, panel);
                    for row in 0..height.min(self.rows.count() - first) {
                        let target = self.targets[first + row];
                        let line = &mut self.out[target + column..target + self.columns];
                        for half in 0..line.len().div_ceil(S::LANES).min(2) {
                            let (sum, out) = (sums[row][half], &mut line[half * S::LANES..]);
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

fn share(items: usize) -> usize {
    items.div_ceil(rayon::current_num_threads()).max(1)
}

/// Makes `length` values in parallel, `size` at a time. `work` is given zeros and their place in the whole. They are
/// written just before, so that no thread waits for a whole batch to be cleared and they are still in its cache.
pub fn fill_chunks(length: usize, size: usize, work: impl Fn(Range<usize>, &mut [f32]) + Sync) -> Vec<f32> {
    let mut out = Vec::with_capacity(length);
    out.spare_capacity_mut()[..length].par_chunks_mut(size).enumerate().for_each(|(index, chunk)| {
        chunk.fill(MaybeUninit::new(0.0));
        // SAFETY: it has just been filled.
        work(index * size..index * size + chunk.len(), unsafe { chunk.assume_init_mut() });
    });
    // SAFETY: the chunks cover this length.
    unsafe { out.set_len(length) };
    out
}

/// Gives each thread its share of the items of `input` and of the result; `sizes` are of one item of each.
pub fn map_shares(input: &[f32], sizes: [usize; 2], work: impl Fn(&[f32], &mut [f32]) + Sync) -> Vec<f32> {
    let items = input.len() / sizes[0];
    let of_input = |at: usize| at / sizes[1] * sizes[0];
    fill_chunks(items * sizes[1], share(items) * sizes[1], |span, out| {
        work(&input[of_input(span.start)..of_input(span.end)], out);
    })
}

/// Adds up what each thread makes of its share of two batches, in a fixed order so that runs repeat exactly.
pub fn sum_shares(
    batches: [&[f32]; 2],
    sizes: [usize; 2],
    work: impl Fn(&[f32], &[f32]) -> Vec<f32> + Sync,
) -> Vec<f32> {
    let [first, second] = sizes.map(|size| size * share(batches[0].len() / sizes[0]));
    let parts: Vec<_> =
        batches[0].par_chunks(first).zip(batches[1].par_chunks(second)).map(|(a, b)| work(a, b)).collect();
    let total = parts.into_iter().reduce(|mut total, part| {
        total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
        total
    });
    total.unwrap_or_default()
}
