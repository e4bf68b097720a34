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
    Shorts,
    Bytes,
}

/// The words of a row, as offsets from its start: `steps` of them, `stride` apart, from each of `segments`.
#[derive(Clone, Copy)]
pub struct RowLayout<'a> {
    pub segments: &'a [usize],
    pub steps: usize,
    pub stride: usize,
}

impl RowLayout<'_> {
    #[inline(always)]
    pub fn depth(self) -> usize {
        self.segments.len() * self.steps
    }
}

/// The left operand of a product: rows that lie anywhere in `words`, and may overlap.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    words: &'a [u32],
    starts: &'a [usize],
    layout: RowLayout<'a>,
}

pub type Sums<S> = [[<S as Simd>::V; 2]; MAX_ROWS];

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn new(words: &'a [u32], starts: &'a [usize], layout: RowLayout<'a>) -> Self {
        let last = |offsets: &[usize]| offsets.iter().fold(0, |last, &offset| offset.max(last));
        let reach = last(starts) + last(layout.segments) + layout.steps.saturating_sub(1) * layout.stride;
        assert!(reach < words.len(), "a row runs past its buffer");
        Self { words, starts, layout }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.layout.depth()
    }

    #[inline(always)]
    pub const fn in_tile<S: Simd>(word: Word) -> usize {
        if matches!(word, Word::Shorts | Word::Bytes) { S::INTEGER_ROWS } else { S::FLOAT_ROWS }
    }

    /// Multiplies the tile of rows from `first` by `panel`, which is `[depth][2 vectors]`. The last row stands in
    /// for any past the end. `word` must be a constant, so that only its own arithmetic is compiled in.
    #[inline(always)]
    pub fn tile<S: Simd>(&self, simd: S, word: Word, first: usize, panel: &[u32]) -> Sums<S> {
        let rows = Self::in_tile::<S>(word);
        let zero = simd.splat_word(0);
        let (run, stride) = if word == Word::Bytes { (BYTE_RUN, 1) } else { (1, self.layout.stride) };
        let narrow = word == Word::Bytes && S::NARROW_SUMS;
        assert!(panel.len() >= self.depth() * 2 * S::LANES);
        assert!(self.layout.steps.is_multiple_of(run) && stride == self.layout.stride);

        let mut starts = [self.words.as_ptr(); MAX_ROWS];
        for row in 0..rows {
            starts[row] = starts[row].wrapping_add(self.starts[(first + row).min(self.count() - 1)]);
        }
        let mut column = panel.as_ptr().cast::<[S::V; 2]>();
        let mut sums = [[zero; 2]; MAX_ROWS];
        for &segment in self.layout.segments {
            let mut at = segment;
            for _ in 0..self.layout.steps / run {
                let mut partial = if narrow { [[zero; 2]; MAX_ROWS] } else { sums };
                for _ in 0..run {
                    // SAFETY: the panel holds `depth` pairs of vectors, as asserted above.
                    let weights = unsafe { column.read_unaligned() };
                    for row in 0..rows {
                        // SAFETY: `new` checked the furthest word of the furthest row.
                        let value = simd.splat_word(unsafe { *starts[row].add(at) });
                        for half in 0..2 {
                            let sum = &mut partial[row][half];
                            let weights = weights[half];
                            *sum = match word {
                                Word::Float => simd.mul_add(value, weights, *sum),
                                Word::Bf16Pair => simd.dot_bf16(value, weights, *sum),
                                Word::Shorts => simd.dot_shorts(value, weights, *sum),
                                Word::Bytes => simd.dot_bytes(value, weights, *sum),
                            };
                        }
                    }
                    column = column.wrapping_add(1);
                    at += stride;
                }
                for row in 0..rows {
                    for half in 0..2 {
                        let sum = &mut sums[row][half];
                        let partial = partial[row][half];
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
#[inline]
pub fn pack_panels(width: usize, depth: usize, columns: usize, word: impl Fn(usize, usize) -> u32) -> Vec<u32> {
    let mut panels = vec![0; columns.next_multiple_of(width) * depth];
    for (index, panel) in panels.chunks_mut((width * depth).max(1)).enumerate() {
        let first = index * width;
        for (step, line) in panel.chunks_mut(width).enumerate() {
            for column in 0..line.len().min(columns - first) {
                line[column] = word(step, first + column);
            }
        }
    }
    panels
}
