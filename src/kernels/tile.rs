//! The one inner loop of every convolution: a few rows times one panel of columns, summed in registers.

use super::simd::Simd;

pub const MAX_ROWS: usize = 8;

/// Words of bytes that are summed in 16 bits before widening. Weights are scaled so that this cannot overflow.
pub const BYTE_RUN: usize = 4;

/// What a 32-bit word of the operands holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Float,
    Bf16Pair,
    Bytes,
}

/// The words of a row, as offsets from its start: `steps` of them, `stride` apart, from each of `segments`.
#[derive(Clone, Copy)]
pub struct Walk<'a> {
    pub segments: &'a [usize],
    pub steps: usize,
    pub stride: usize,
}

impl Walk<'_> {
    pub fn depth(self) -> usize {
        self.segments.len() * self.steps
    }
}

/// The left operand of a product: rows that lie anywhere in `words`, and may overlap.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    words: &'a [u32],
    starts: &'a [usize],
    walk: Walk<'a>,
}

pub type Sums<S> = [[<S as Simd>::V; 2]; MAX_ROWS];

impl<'a> Rows<'a> {
    pub fn new(words: &'a [u32], starts: &'a [usize], walk: Walk<'a>) -> Self {
        let last = |offsets: &[usize]| offsets.iter().copied().max().unwrap_or(0);
        let reach = last(starts) + last(walk.segments) + walk.steps.saturating_sub(1) * walk.stride;
        assert!(reach < words.len(), "a row runs past its buffer");
        Self { words, starts, walk }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    pub fn depth(&self) -> usize {
        self.walk.depth()
    }

    #[inline(always)]
    pub const fn in_tile<S: Simd>(word: Word) -> usize {
        if matches!(word, Word::Bytes) { S::BYTE_ROWS } else { S::FLOAT_ROWS }
    }

    /// Multiplies the tile of rows from `first` by `panel`, which is `[depth][2 vectors]`. The last row stands in
    /// for any past the end. `word` must be a constant, so that only its own arithmetic is compiled in.
    #[inline(always)]
    pub fn tile<S: Simd>(&self, simd: S, word: Word, first: usize, panel: &[u32]) -> Sums<S> {
        let (rows, zero) = (Self::in_tile::<S>(word), simd.splat_word(0));
        let (run, stride) = if word == Word::Bytes { (BYTE_RUN, 1) } else { (1, self.walk.stride) };
        let narrow = word == Word::Bytes && S::NARROW_SUMS;
        assert!(panel.len() >= self.depth() * 2 * S::LANES);
        assert!(self.walk.steps.is_multiple_of(run) && stride == self.walk.stride);

        let mut starts = [self.words.as_ptr(); MAX_ROWS];
        for (row, start) in starts[..rows].iter_mut().enumerate() {
            *start = start.wrapping_add(self.starts[(first + row).min(self.count() - 1)]);
        }
        let mut column = panel.as_ptr().cast::<[S::V; 2]>();
        let mut sums = [[zero; 2]; MAX_ROWS];
        for &segment in self.walk.segments {
            let mut at = segment;
            for _ in 0..self.walk.steps / run {
                let mut partial = if narrow { [[zero; 2]; MAX_ROWS] } else { sums };
                for _ in 0..run {
                    // SAFETY: the panel holds `depth` pairs of vectors, as asserted above.
                    let weights = unsafe { column.read_unaligned() };
                    for row in 0..rows {
                        // SAFETY: `new` checked the furthest word of the furthest row.
                        let value = simd.splat_word(unsafe { *starts[row].add(at) });
                        for (sum, weights) in partial[row].iter_mut().zip(weights) {
                            *sum = match word {
                                Word::Float => simd.mul_add(value, weights, *sum),
                                Word::Bf16Pair => simd.dot_bf16(value, weights, *sum),
                                Word::Bytes => simd.dot_bytes(value, weights, *sum),
                            };
                        }
                    }
                    column = column.wrapping_add(1);
                    at += stride;
                }
                for row in 0..rows {
                    for (sum, partial) in sums[row].iter_mut().zip(partial[row]) {
                        *sum = if narrow { simd.widen(partial, *sum) } else { partial };
                    }
                }
            }
        }
        sums
    }
}

/// Rows that share a panel before the next panel is fetched; a multiple of every tile height.
pub const ROW_BLOCK: usize = 96;

/// Lays a `depth` by `columns` matrix out as `[panel][depth][width]`, zero past the last column.
pub fn pack_panels(width: usize, depth: usize, columns: usize, word: impl Fn(usize, usize) -> u32) -> Vec<u32> {
    let mut panels = vec![0; columns.next_multiple_of(width) * depth];
    for (index, panel) in panels.chunks_mut((width * depth).max(1)).enumerate() {
        let first = index * width;
        for (step, line) in panel.chunks_mut(width).enumerate() {
            for (slot, column) in line.iter_mut().zip(first..columns) {
                *slot = word(step, column);
            }
        }
    }
    panels
}
