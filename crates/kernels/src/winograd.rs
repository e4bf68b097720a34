//! Winograd's F(4, 3) along each side of length 3, in f32: a quarter of the multiplications for 3x3 and half for
//! 1x3 and 3x1. A tile becomes 6 points along such a side, and each point is a matrix product of its own.

use super::geometry::{ConvShape, Extent, Window};
use super::matmul::{MatMul, multiples};
use super::parallel::{map_shares, sum_shares};
use super::simd::{Isa, Kernel, Simd};
use super::tile::{RowLayout, Rows, Word, pack_panels};

/// `to` rows of `from` coefficients.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    from: usize,
    to: usize,
    rows: [[f32; 6]; 6],
}

impl Matrix {
    const fn new<const FROM: usize, const TO: usize>(values: [[f32; FROM]; TO], transpose: bool) -> Self {
        let mut rows = [[0.0; 6]; 6];
        let mut index = 0;
        while index < FROM * TO {
            let row = index / FROM;
            let column = index % FROM;
            *(if transpose { &mut rows[column][row] } else { &mut rows[row][column] }) = values[row][column];
            index += 1;
        }
        if transpose { Self { from: TO, to: FROM, rows } } else { Self { from: FROM, to: TO, rows } }
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, values: [S::V; 6]) -> [S::V; 6] {
        let mut out = values;
        for row in 0..self.to {
            let mut sum = None;
            for column in 0..6 {
                let factor = self.rows[row][column];
                let value = values[column];
                sum = match sum {
                    _ if factor == 0.0 => sum,
                    None => Some(simd.mul(simd.splat(factor), value)),
                    Some(sum) => Some(simd.mul_add(simd.splat(factor), value, sum)),
                };
            }
            out[row] = sum.unwrap_or(out[row]);
        }
        out
    }
}

pub(super) const INPUT: [[f32; 6]; 6] = [
    [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
    [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
    [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
    [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
    [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
    [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
];
pub(super) const FILTER: [[f32; 3]; 6] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];
const OUTPUT: [[f32; 6]; 4] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
    [0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
    [0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
];

const FROM_INPUT: usize = 0;
const FROM_FILTER: usize = 1;
const FROM_GRADIENT: usize = 2;
pub(super) const TO_OUTPUT: usize = 3;
const TO_FILTER: usize = 4;
pub(super) const MATRICES: [Matrix; 5] = [
    Matrix::new(INPUT, false),
    Matrix::new(FILTER, false),
    Matrix::new(OUTPUT, true),
    Matrix::new(OUTPUT, false),
    Matrix::new(FILTER, true),
];

/// Where each cell of a tile starts, if it lies inside the image.
type Cells = [[Option<usize>; 6]; 6];

#[inline(always)]
fn cells(start: impl Fn(usize, usize) -> Option<usize>) -> Cells {
    let mut cells = [[None; 6]; 6];
    for y in 0..6 {
        for x in 0..6 {
            cells[y][x] = start(y, x);
        }
    }
    cells
}

/// Applies matrix `M` to every channel of one tile. A side's channels come in runs of two vectors, `pitch` apart.
struct Transform<'a, const M: usize> {
    window: Window,
    channels: usize,
    source: (&'a [f32], &'a Cells, usize),
    target: (&'a mut [f32], &'a Cells, usize),
}

impl<const M: usize> Kernel for Transform<'_, M> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        match self.window.size {
            [1, _] => self.along::<S, false, true>(simd),
            [_, 1] => self.along::<S, true, false>(simd),
            _ => self.along::<S, true, true>(simd),
        }
    }
}

impl<const M: usize> Transform<'_, M> {
    #[inline(always)]
    fn along<S: Simd, const TALL: bool, const WIDE: bool>(self, simd: S) {
        let matrix = const { &MATRICES[M] };
        let zero = simd.splat(0.0);
        let (source, from, source_pitch) = self.source;
        let (target, to, target_pitch) = self.target;
        let side = |transformed: bool, length: usize| if transformed { length } else { 1 };
        for channel in (0..self.channels).step_by(S::LANES) {
            let run = channel / (2 * S::LANES);
            let within = channel % (2 * S::LANES);
            let lanes = S::LANES.min(self.channels - channel);
            let source = &source[run * source_pitch + within..];
            let target = &mut target[run * target_pitch + within..];
            let mut lines = [[zero; 6]; 6];
            for y in 0..side(TALL, matrix.from) {
                for x in 0..side(WIDE, matrix.from) {
                    if let Some(start) = from[y][x] {
                        lines[y][x] = simd.load(&source[start..start + lanes]);
                    }
                }
                if WIDE {
                    lines[y] = matrix.apply(simd, lines[y]);
                }
            }
            for x in 0..side(WIDE, matrix.to) {
                let column = [lines[0][x], lines[1][x], lines[2][x], lines[3][x], lines[4][x], lines[5][x]];
                let column = if TALL { matrix.apply(simd, column) } else { column };
                for y in 0..side(TALL, matrix.to) {
                    if let Some(start) = to[y][x] {
                        simd.store(column[y], &mut target[start..start + lanes]);
                    }
                }
            }
        }
    }
}

/// One matrix for each point.
struct Points {
    values: Vec<f32>,
    size: usize,
}

impl Points {
    fn at(&self, point: usize) -> &[u32] {
        bytemuck::cast_slice(&self.values[point * self.size..][..self.size])
    }

    fn at_mut(&mut self, point: usize) -> &mut [f32] {
        &mut self.values[point * self.size..][..self.size]
    }
}

#[derive(Clone, Copy)]
pub struct Winograd {
    isa: Isa,
    shape: ConvShape,
}

impl Winograd {
    /// `None` where the shape is unsupported, or too thin for the transforms to pay.
    pub fn new(isa: Isa, shape: ConvShape) -> Option<Self> {
        let ConvShape { input, window, filters } = shape;
        // bf16 halves the cost of a direct convolution too, with no transforms.
        let saves = window.size == [3, 3] || (matches!(window.size, [1, 3] | [3, 1]) && !isa.has_bf16());
        let fits = window.stride == [1, 1] && window.padding.iter().zip(window.size).all(|(&pad, side)| pad < side);
        (saves && fits && input.channels.min(filters) >= 16).then_some(Self { isa, shape })
    }

    /// A tile's `[height, width]`, given its length along a transformed side.
    fn sides(self, length: usize) -> [usize; 2] {
        let side = |axis: usize| if self.shape.window.size[axis] == 3 { length } else { 1 };
        [side(0), side(1)]
    }

    fn point_count(self) -> usize {
        self.sides(6).iter().product()
    }

    fn points(self, size: usize) -> Points {
        // An odd number of cache lines apart, or all the points of a tile compete for one cache set.
        let size = size.next_multiple_of(32) + 16;
        Points { values: vec![0.0; self.point_count() * size], size }
    }

    /// The cells of a tile whose sides of `length` lie `step` apart, row by row, from `start`.
    fn spread(self, length: usize, start: usize, step: usize) -> Cells {
        let width = self.sides(length)[1];
        cells(|y, x| Some(start + (y * width + x) * step))
    }

    /// The `(image, y, x)` of each tile's first output pixel.
    fn corners(self, images: usize) -> Vec<[usize; 3]> {
        let output = self.shape.output();
        let [height, width] = self.sides(4);
        let rows = (0..images).flat_map(|image| (0..output.height).step_by(height).map(move |y| (image, y)));
        rows.flat_map(|(image, y)| (0..output.width).step_by(width).map(move |x| [image, y, x])).collect()
    }

    fn pixels(extent: Extent, [image, top, left]: [usize; 3], padding: [usize; 2]) -> Cells {
        let inside = |at: usize, padding, length| at.checked_sub(padding).filter(|&at| at < length);
        cells(|y, x| {
            let y = inside(top + y, padding[0], extent.height)?;
            let x = inside(left + x, padding[1], extent.width)?;
            Some(image * extent.values() + extent.at(y, x))
        })
    }

    /// Tiles in one product: wide layers need more of them to repay fetching their weights.
    fn block(self) -> usize {
        (self.shape.input.channels.max(self.shape.filters) * 18 / self.point_count()).next_multiple_of(24).min(144)
    }

    fn transform<const M: usize>(
        self,
        channels: usize,
        source: (&[f32], &Cells, usize),
        target: (&mut [f32], &Cells, usize),
    ) {
        self.isa.run(Transform::<M> { window: self.shape.window, channels, source, target });
    }

    /// Leaves `[tile][channel]` at each point.
    fn transform_input(self, images: &[f32], corners: &[[usize; 3]], points: &mut Points) {
        let input = self.shape.input;
        let width = self.isa.panel_width();
        for (tile, &corner) in corners.iter().enumerate() {
            let from = Self::pixels(input, corner, self.shape.window.padding);
            let to = self.spread(6, tile * input.channels, points.size);
            self.transform::<FROM_INPUT>(input.channels, (images, &from, width), (&mut points.values, &to, width));
        }
    }

    pub fn forward(self, images: &[f32], weights: &[f32]) -> Vec<f32> {
        let channels = self.shape.input.channels;
        let filters = self.shape.filters;
        self.convolve(images, |tap, channel, filter| weights[(tap * channels + channel) * filters + filter])
    }

    /// The same convolution, with the filters turned round and channels and filters changing places.
    pub fn input_gradient(self, gradients: &[f32], weights: &[f32]) -> Vec<f32> {
        let ConvShape { input, window, filters } = self.shape;
        let padding = [0, 1].map(|axis| window.size[axis] - 1 - window.padding[axis]);
        let shape =
            ConvShape { input: self.shape.output(), window: Window { padding, ..window }, filters: input.channels };
        let last = window.taps() - 1;
        let weight = |tap, filter, channel| weights[((last - tap) * input.channels + channel) * filters + filter];
        Self { shape, ..self }.convolve(gradients, weight)
    }

    fn convolve(self, images: &[f32], weight: impl Fn(usize, usize, usize) -> f32) -> Vec<f32> {
        let ConvShape { input, window, filters } = self.shape;
        let output = self.shape.output();
        let channels = input.channels;
        let width = self.isa.panel_width();
        let block = self.block();
        // A panel's rows are contiguous, so the transform takes a whole panel as one long run of channels.
        let size = filters.next_multiple_of(width) * channels;
        let taps =
            (0..window.taps()).map(|tap| pack_panels(width, channels, filters, |c, f| weight(tap, c, f).to_bits()));
        let taps = taps.collect::<Vec<_>>().concat();
        let mut panels = self.points(size);
        let from = self.spread(3, 0, size);
        let to = self.spread(6, 0, panels.size);
        self.transform::<FROM_FILTER>(
            size,
            (bytemuck::cast_slice(&taps), &from, width),
            (&mut panels.values, &to, width),
        );

        let starts = multiples(block, channels);
        let targets = multiples(block, filters);
        map_shares(images, [input.values(), output.values()], |images, out| {
            let mut inputs = self.points(block * channels);
            let mut sums = self.points(block * filters);
            for corners in self.corners(images.len() / input.values()).chunks(block) {
                self.transform_input(images, corners, &mut inputs);
                let starts = &starts[..corners.len()];
                let targets = &targets[..corners.len()];
                for point in 0..self.point_count() {
                    let rows =
                        Rows::new(inputs.at(point), starts, RowLayout { segments: &[0], steps: channels, stride: 1 });
                    let word = Word::Float;
                    let panels = panels.at(point);
                    let out = sums.at_mut(point);
                    self.isa.run(MatMul { word, rows, panels, columns: filters, out, targets, accumulate: false });
                }
                for (tile, &corner) in corners.iter().enumerate() {
                    let from = self.spread(6, tile * filters, sums.size);
                    let to = Self::pixels(output, corner, [0, 0]);
                    self.transform::<TO_OUTPUT>(filters, (&sums.values, &from, width), (out, &to, width));
                }
            }
        })
    }

    pub fn weight_gradient(self, images: &[f32], gradients: &[f32]) -> Vec<f32> {
        let ConvShape { input, filters, .. } = self.shape;
        let output = self.shape.output();
        let channels = input.channels;
        let width = self.isa.panel_width();
        let block = self.block();
        let starts = multiples(channels, 1);
        let targets = &multiples(channels, filters);
        let size = channels * filters;

        sum_shares([images, gradients], [input.values(), output.values()], |images, gradients| {
            let mut inputs = self.points(block * channels);
            let mut sums = self.points(size);
            let mut grads = self.points(block * filters.next_multiple_of(width));
            for (index, corners) in self.corners(images.len() / input.values()).chunks(block).enumerate() {
                self.transform_input(images, corners, &mut inputs);
                for (tile, &corner) in corners.iter().enumerate() {
                    let from = Self::pixels(output, corner, [0, 0]);
                    let to = self.spread(6, tile * width, grads.size);
                    let panels = (&mut grads.values[..], &to, corners.len() * width);
                    self.transform::<FROM_GRADIENT>(filters, (gradients, &from, width), panels);
                }
                for point in 0..self.point_count() {
                    let layout = RowLayout { segments: &[0], steps: corners.len(), stride: channels };
                    let word = Word::Float;
                    let rows = Rows::new(inputs.at(point), &starts, layout);
                    let panels = grads.at(point);
                    let out = sums.at_mut(point);
                    self.isa.run(MatMul { word, rows, panels, columns: filters, out, targets, accumulate: index > 0 });
                }
            }
            let mut total = vec![0.0; self.shape.depth() * filters];
            let from = self.spread(6, 0, sums.size);
            let to = self.spread(3, 0, size);
            self.transform::<TO_FILTER>(size, (&sums.values, &from, width), (&mut total, &to, width));
            total
        })
    }
}
