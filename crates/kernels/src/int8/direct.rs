//! Convolution of bytes with any window, as one matrix product.

use super::conv::{Job, Layer};
use super::epilogue::Epilogue;
use crate::simd::{Kernel, Simd};
use crate::tile::{BYTE_RUN, ROW_BLOCK, RowLayout, Rows, Word, pack_panels};

const RUN_BYTES: usize = 4 * BYTE_RUN;

/// The most that the weights of one sign in a 16-bit sum may add up to: 128 times 255 still fits.
const RUN_LIMIT: f32 = 128.0;

pub(super) struct Direct {
    /// Words in one row of the window, padded to whole runs.
    steps: usize,
    panels: Vec<u32>,
    /// From integer sums to real values.
    factors: Vec<f32>,
    offsets: Vec<f32>,
}

/// The larger of the positive and negative totals, over the two 16-bit sums that a run of weights feeds.
fn run_load(run: &[f32; RUN_BYTES]) -> f32 {
    let mut positive = [0f32; 4];
    let mut negative = [0f32; 4];
    for word in run.as_chunks::<4>().0 {
        for byte in 0..4 {
            positive[byte] += word[byte].max(0.0);
            negative[byte] -= word[byte].min(0.0);
        }
    }
    (positive[0] + positive[1])
        .max(positive[2] + positive[3])
        .max(negative[0] + negative[1])
        .max(negative[2] + negative[3])
}

/// Rounds one filter with the finest step at which no run overflows, and returns that step. Each weight's
/// error is carried to the one `period` runs on, whose input should be alike, so that the errors cancel.
fn quantise(weights: &[f32], period: usize, bytes: &mut [i8]) -> f32 {
    let runs = weights.as_chunks::<RUN_BYTES>().0;
    let mut step = (runs.iter().map(run_load).fold(0.0, f32::max) / (RUN_LIMIT - 1.0)).max(1e-20);
    // Rounding may push a run over the limit.
    loop {
        let inverse = step.recip();
        let mut carried = vec![[0.0; RUN_BYTES]; period];
        let fits = runs.iter().zip(bytes.as_chunks_mut::<RUN_BYTES>().0).enumerate().all(|(index, (run, bytes))| {
            let mut rounded = [0.0; RUN_BYTES];
            let carried = &mut carried[index % period];
            for at in 0..RUN_BYTES {
                let wanted = run[at] * inverse + carried[at];
                bytes[at] = (wanted + 0.5f32.copysign(wanted)) as i8;
                rounded[at] = f32::from(bytes[at]);
                carried[at] = wanted - rounded[at];
            }
            run_load(&rounded) <= RUN_LIMIT
        });
        if fits {
            return step;
        }
        step *= 1.01;
    }
}

impl Direct {
    pub fn new(layer: &Layer) -> Self {
        let &Layer { isa, window, channels, filters, input, .. } = layer;
        let pitch = channels.next_multiple_of(4);
        let line = (window.size[1] * pitch).next_multiple_of(RUN_BYTES);
        let length = window.size[0] * line;
        let period = match (pitch.is_multiple_of(RUN_BYTES), window.taps()) {
            // Another channel, which at least shares the mean that the ReLU gave it.
            (true, 1) => 1,
            // The same channel of the next pixel, or of the next row: padding must stay zero.
            (true, _) => pitch / RUN_BYTES,
            (false, _) => line / RUN_BYTES,
        };
        let mut weights = vec![0.0; filters * length];
        for (row, values) in layer.weights.chunks(filters).enumerate() {
            let tap = row / channels;
            let channel = row % channels;
            let at = tap / window.size[1] * line + tap % window.size[1] * pitch + channel;
            for (filter, &value) in values.iter().enumerate() {
                weights[filter * length + at] = value;
            }
        }
        let mut words = vec![0u32; filters * length / 4];
        let mut factors = Vec::new();
        let mut offsets = Vec::new();
        let bytes = bytemuck::cast_slice_mut::<_, i8>(&mut words).chunks_mut(length);
        for ((weights, bytes), bias) in weights.chunks(length).zip(bytes).zip(&layer.biases) {
            let factor = quantise(weights, period, bytes) * input.step;
            let total: i32 = bytes.iter().map(|&byte| i32::from(byte)).sum();
            factors.push(factor);
            offsets.push(bias - factor * total as f32 * f32::from(input.zero));
        }
        let panels =
            pack_panels(isa.panel_width(), length / 4, filters, |step, filter| words[filter * length / 4 + step]);
        Self { steps: line / 4, panels, factors, offsets }
    }

    pub fn apply(&self, job: Job) {
        job.layer.isa.run(Apply { conv: self, job });
    }
}

struct Apply<'a, 'b> {
    conv: &'a Direct,
    job: Job<'b>,
}

/// The tallest window.
const MAX_SEGMENTS: usize = 16;

impl Kernel for Apply<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { conv, job: Job { layer, input, residual, target } } = self;
        let window = layer.window;
        let filters = layer.filters;
        let height = Rows::in_tile::<S>(Word::Bytes);
        let output = window.output(input.extent()).with_channels(filters);
        let segments: [usize; MAX_SEGMENTS] = std::array::from_fn(|y| (input.at(y, 0) - input.at(0, 0)) / 4);
        let layout = RowLayout { segments: &segments[..window.size[0]], steps: conv.steps, stride: 1 };

        let mut epilogue = Epilogue::new(simd, output, residual, target);
        let mut starts = [0; ROW_BLOCK];
        let mut places = [[0; 2]; ROW_BLOCK];
        for block in (0..output.pixels()).step_by(ROW_BLOCK) {
            let count = ROW_BLOCK.min(output.pixels() - block);
            let mut y = block / output.width;
            let mut x = block % output.width;
            for row in 0..count {
                starts[row] = input.at_padded(y * window.stride[0], x * window.stride[1], window.padding) / 4;
                places[row] = epilogue.place(y, x);
                (y, x) = if x + 1 < output.width { (y, x + 1) } else { (y + 1, 0) };
            }
            let rows = Rows::new(input.words(), &starts[..count], layout);
            for column in (0..filters).step_by(2 * S::LANES) {
                let panel = &conv.panels[column * layout.depth()..];
                let halves = (filters - column).div_ceil(S::LANES).min(2);
                let [mut factors, mut offsets] = [[simd.splat(0.0); 2]; 2];
                for half in 0..halves {
                    factors[half] = epilogue.steps(&conv.factors[column + half * S::LANES..]);
                    offsets[half] = epilogue.offsets(&conv.offsets[column + half * S::LANES..]);
                }
                for first in (0..count).step_by(height) {
                    let sums = rows.tile(simd, Word::Bytes, first, panel);
                    for row in first..count.min(first + height) {
                        for half in 0..halves {
                            let sum = simd.mul(simd.int_to_float(sums[row - first][half]), factors[half]);
                            epilogue.store(simd.add(sum, offsets[half]), places[row], column + half * S::LANES);
                        }
                    }
                }
            }
        }
    }
}
