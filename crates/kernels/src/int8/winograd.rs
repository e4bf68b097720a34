//! Winograd's F(4x4, 3x3) on bytes. The transformed pixels need 16 bits, which halves the rate of multiplication, but
//! only a quarter of the multiplications are left.

use super::conv::{Job, Layer};
use super::epilogue::Epilogue;
use super::image::QuantisedImage;
use crate::simd::{Kernel, Simd};
use crate::tile::{MAX_ROWS, RowLayout, Rows, Word};
use crate::winograd::{FILTER, INPUT, MATRICES, TO_OUTPUT};
use crate::{Extent, Window};
use std::cell::RefCell;

const POINTS: usize = 36;
/// Channels that are transformed together.
const RUN: usize = 16;
/// Tiles that share one pass over the weights.
const BLOCK: usize = 3 * MAX_ROWS;
/// The input transform makes a byte at most 100 times as large, so this total of weights cannot overflow 32 bits.
const WEIGHT_LIMIT: f32 = i32::MAX as f32 / (100.0 * 255.0);

type Shorts = [i16; RUN];

thread_local! {
    /// `[tile][point][channel]`
    static TRANSFORMED: RefCell<Vec<u32>> = RefCell::default();
}

/// Tiles that overhang the image, and rows of a product that have no tile, are wasted work. The rule is the
/// same on every instruction set, so that all give the same result.
pub(super) fn is_faster(window: Window, input: Extent) -> bool {
    let output = window.output(input);
    let tiles = (output.height.div_ceil(4) * output.width.div_ceil(4)).next_multiple_of(MAX_ROWS);
    window.size == [3, 3] && window.stride == [1, 1] && input.channels >= RUN && output.pixels() >= 9 * tiles
}

pub(super) struct Winograd {
    /// `[panel][point][pair of channels][filter]`
    panels: Vec<u32>,
    /// `[panel][point][filter]`: from integer sums to real values.
    factors: Vec<f32>,
}

/// `[channel][filter]`: the weights of one point, from those of the nine taps.
#[inline(always)]
fn transform_filters(taps: &[f32], point: usize, out: &mut [f32]) {
    out.fill(0.0);
    for (tap, weights) in taps.chunks(out.len()).enumerate() {
        let share = FILTER[point / 6][tap / 3] * FILTER[point % 6][tap % 3];
        let weights = &weights[..out.len()];
        if share != 0.0 {
            for at in 0..out.len() {
                out[at] += share * weights[at];
            }
        }
    }
}

/// For each filter of `[channel][filter]`, the finest step at which neither a weight nor a sum overflows.
#[inline(always)]
fn finest_steps(weights: &[f32], filters: usize) -> Vec<f32> {
    let mut totals = vec![0f32; filters];
    let mut max = vec![1e-20f32; filters];
    for row in weights.chunks_exact(filters) {
        for filter in 0..filters {
            totals[filter] += row[filter].abs();
            max[filter] = max[filter].max(row[filter].abs());
        }
    }
    // Rounding adds up to a half to each weight.
    let limit = WEIGHT_LIMIT - (weights.len() / filters) as f32;
    totals.iter().zip(max).map(|(total, max)| (total / limit).max(max / f32::from(i16::MAX - 1))).collect()
}

/// The low 16 bits of the nearest integer, which adding this much leaves at the bottom of a float.
#[inline(always)]
fn short(value: f32) -> u32 {
    (value + 12_582_912.0).to_bits() & 0xffff
}

impl Winograd {
    pub fn new(layer: &Layer) -> Self {
        let filters = layer.filters;
        let pairs = layer.channels.div_ceil(2);
        let width = layer.isa.panel_width();
        let lines = filters.div_ceil(width) * POINTS;
        let mut panels = vec![0; lines * pairs * width];
        let mut factors = vec![0.0; lines * width];
        let mut weights = vec![0.0; 2 * pairs * filters];
        layer.isa.vectorise(
            #[inline(always)]
            || {
                for point in 0..POINTS {
                    transform_filters(&layer.weights, point, &mut weights[..layer.channels * filters]);
                    for (panel, steps) in finest_steps(&weights, filters).chunks(width).enumerate() {
                        let line = panel * POINTS + point;
                        let count = steps.len();
                        for at in 0..count {
                            factors[line * width + at] = steps[at] * layer.input.step;
                        }
                        for pair in 0..pairs {
                            let words = &mut panels[(line * pairs + pair) * width..][..count];
                            let low = &weights[2 * pair * filters + panel * width..][..count];
                            let high = &weights[(2 * pair + 1) * filters + panel * width..][..count];
                            for at in 0..count {
                                words[at] = short(low[at] / steps[at]) | short(high[at] / steps[at]) << 16;
                            }
                        }
                    }
                }
            },
        );
        Self { panels, factors }
    }

    pub fn apply(&self, job: Job) {
        TRANSFORMED.with_borrow_mut(|transformed| {
            job.layer.isa.run(Apply { winograd: self, job, transformed });
        });
    }
}

#[inline(always)]
fn transform_line(values: [Shorts; 6]) -> [Shorts; 6] {
    let mut out = [[0i16; RUN]; 6];
    for row in 0..6 {
        for column in 0..6 {
            for lane in 0..RUN {
                let term = (INPUT[row][column] as i16).wrapping_mul(values[column][lane]);
                out[row][lane] = out[row][lane].wrapping_add(term);
            }
        }
    }
    out
}

/// Writes `[point][channel]` for the tile whose first output pixel is `(top, left)`. Channels past the last hold
/// anything, since their weights are zero.
#[inline(always)]
fn transform_tile(input: &QuantisedImage, padding: [usize; 2], (top, left): (usize, usize), out: &mut [Shorts]) {
    let extent = input.extent();
    let zero = i16::from(input.scale.zero);
    let runs = out.len() / POINTS;
    let height = extent.height + 2 * padding[0] - top;
    let width = extent.width + 2 * padding[1] - left;
    let corner = input.at_padded(top, left, padding);
    let down = input.at(1, 0) - input.at(0, 0);
    let across = input.at(0, 1) - input.at(0, 0);
    for run in 0..runs {
        let mut lines = [[[0; RUN]; 6]; 6];
        for y in 0..6 {
            let mut line = [[0; RUN]; 6];
            for x in 0..6 {
                // Cells past the padding reach only outputs that are dropped, so the nearest may stand in.
                let start = corner + y.min(height - 1) * down + x.min(width - 1) * across + run * RUN;
                let bytes = &input.bytes()[start..][..RUN];
                for lane in 0..RUN {
                    line[x][lane] = i16::from(bytes[lane]) - zero;
                }
            }
            lines[y] = transform_line(line);
        }
        for x in 0..6 {
            let column = transform_line([lines[0][x], lines[1][x], lines[2][x], lines[3][x], lines[4][x], lines[5][x]]);
            for y in 0..6 {
                out[(y * 6 + x) * runs + run] = column[y];
            }
        }
    }
}

struct Apply<'a, 'b> {
    winograd: &'a Winograd,
    job: Job<'b>,
    transformed: &'a mut Vec<u32>,
}

impl Kernel for Apply<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { winograd, job: Job { layer, input, residual, target }, transformed } = self;
        let output = layer.window.output(input.extent()).with_channels(layer.filters);
        let width = 2 * S::LANES;
        let height = Rows::in_tile::<S>(Word::Shorts);
        let pitch = layer.channels.next_multiple_of(RUN) / 2;
        let layout = RowLayout { segments: &[0], steps: layer.channels.div_ceil(2), stride: 1 };
        let starts: [usize; MAX_ROWS] = std::array::from_fn(|tile| tile * POINTS * pitch);
        let across = output.width.div_ceil(4);
        let mut epilogue = Epilogue::new(simd, output, residual, target);
        let tiles = output.height.div_ceil(4) * across;
        let corner = |tile| (tile / across * 4, tile % across * 4);
        transformed.resize(transformed.len().max(BLOCK * POINTS * pitch), 0);
        let mut points = [[[simd.splat(0.0); POINTS]; 2]; MAX_ROWS];

        for block in (0..tiles).step_by(BLOCK) {
            let count = BLOCK.min(tiles - block);
            for (tile, words) in transformed.chunks_mut(POINTS * pitch).take(count).enumerate() {
                transform_tile(input, layer.window.padding, corner(block + tile), bytemuck::cast_slice_mut(words));
            }
            for column in (0..layer.filters).step_by(width) {
                let panel = &winograd.panels[column * POINTS * layout.steps..];
                let factors = &winograd.factors[column * POINTS..][..POINTS * width];
                for first in (0..count).step_by(height) {
                    for point in 0..POINTS {
                        let rows =
                            Rows::new(&transformed[(first * POINTS + point) * pitch..], &starts[..height], layout);
                        let sums = rows.tile(simd, Word::Shorts, 0, &panel[point * layout.steps * width..]);
                        for half in 0..2 {
                            let factor = epilogue.steps(&factors[point * width + half * S::LANES..][..S::LANES]);
                            for row in 0..height {
                                points[row][half][point] = simd.mul(simd.int_to_float(sums[row][half]), factor);
                            }
                        }
                    }
                    for half in 0..(layer.filters - column).div_ceil(S::LANES).min(2) {
                        let filter = column + half * S::LANES;
                        let offsets = epilogue.offsets(&layer.biases[filter..]);
                        for row in 0..height.min(count - first) {
                            let (top, left) = corner(block + first + row);
                            let pixels = to_pixels(simd, &points[row][half]);
                            for y in 0..4.min(output.height - top) {
                                for x in 0..4.min(output.width - left) {
                                    let place = epilogue.place(top + y, left + x);
                                    epilogue.store(simd.add(pixels[x][y], offsets), place, filter);
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// `[x][y]`. The coefficients are powers of two, so it does not matter whether multiply-adds are fused.
#[inline(always)]
fn to_pixels<S: Simd>(simd: S, points: &[S::V; POINTS]) -> [[S::V; 6]; 4] {
    let matrix = const { &MATRICES[TO_OUTPUT] };
    let zero = simd.splat(0.0);
    let mut lines = [[zero; 6]; 6];
    let mut pixels = [[zero; 6]; 4];
    for y in 0..6 {
        lines[y] = matrix.apply(simd, points.as_chunks().0[y]);
    }
    for x in 0..4 {
        pixels[x] = matrix.apply(simd, [lines[0][x], lines[1][x], lines[2][x], lines[3][x], lines[4][x], lines[5][x]]);
    }
    pixels
}
