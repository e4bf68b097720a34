//! Convolution of any shape and its two gradients, in bf16 where the CPU has it and f32 elsewhere.

use super::geometry::{ConvShape, Extent, grid};
use super::matmul::{MatMul, multiples};
use super::parallel::{map_shares, sum_shares};
use super::simd::Isa;
use super::tile::{RowLayout, Rows, Word, pack_panels};

/// Pixels to gather before a product: enough to fill its tiles, few enough to stay in cache.
const GROUP_PIXELS: usize = 192;

#[derive(Clone, Copy)]
pub struct Direct {
    isa: Isa,
    shape: ConvShape,
    word: Word,
}

#[inline(always)]
fn bf16_pair(low: f32, high: f32) -> u32 {
    let round = |value: f32| value.to_bits().wrapping_add(0x7fff + (value.to_bits() >> 16 & 1));
    round(low) >> 16 | round(high) & 0xffff_0000
}

impl Direct {
    pub fn new(isa: Isa, shape: ConvShape) -> Self {
        Self { isa, shape, word: if isa.has_bf16() { Word::Bf16Pair } else { Word::Float } }
    }

    fn per_word(self) -> usize {
        if self.word == Word::Float { 1 } else { 2 }
    }

    /// Word `index` of a run of `count` values.
    #[inline(always)]
    fn pack(self, index: usize, count: usize, value: impl Fn(usize) -> f32) -> u32 {
        match self.word {
            Word::Float => value(index).to_bits(),
            _ => bf16_pair(value(2 * index), if 2 * index + 1 < count { value(2 * index + 1) } else { 0.0 }),
        }
    }

    fn group(self) -> usize {
        GROUP_PIXELS.div_ceil(self.shape.output().pixels())
    }

    /// An image's extent in words, with neighbouring channels sharing one, inside a border.
    fn packed(self, image: Extent, border: [usize; 2]) -> Extent {
        image.with_channels(image.channels.div_ceil(self.per_word())).with_border(border)
    }

    /// Fills the insides of `packed` images. Their borders stay zero.
    fn pack_channels(self, images: &[f32], image: Extent, border: [usize; 2], words: &mut [u32]) {
        let packed = self.packed(image, border);
        self.isa.vectorise(
            #[inline(always)]
            || {
                for (index, row) in images.chunks(image.at(1, 0)).enumerate() {
                    let start = packed.at(index % image.height + border[0], border[1]);
                    let line = &mut words[index / image.height * packed.values() + start..];
                    if self.word == Word::Float {
                        line[..row.len()].copy_from_slice(bytemuck::cast_slice(row));
                    } else if image.channels.is_multiple_of(2) {
                        for (word, [low, high]) in line.iter_mut().zip(row.as_chunks().0) {
                            *word = bf16_pair(*low, *high);
                        }
                    } else {
                        for (words, pixel) in line.chunks_mut(packed.channels).zip(row.chunks(image.channels)) {
                            for (index, word) in words.iter_mut().enumerate() {
                                *word = self.pack(index, pixel.len(), |channel| pixel[channel]);
                            }
                        }
                    }
                }
            },
        );
    }

    pub fn forward(self, images: &[f32], weights: &[f32]) -> Vec<f32> {
        let ConvShape { input, window, filters } = self.shape;
        let output = self.shape.output();
        let packed = self.packed(input, window.padding);
        let group = self.group();
        let panels = pack_panels(self.isa.panel_width(), window.taps() * packed.channels, filters, |step, filter| {
            let tap = step / packed.channels * input.channels;
            self.pack(step % packed.channels, input.channels, |channel| weights[(tap + channel) * filters + filter])
        });
        let segments = multiples(window.size[0], packed.at(1, 0));
        let layout = RowLayout { segments: &segments, steps: window.size[1] * packed.channels, stride: 1 };
        let corners = output.positions().map(|(y, x)| packed.at(y * window.stride[0], x * window.stride[1]));
        let starts = for_each_image(group, packed.values(), corners);
        let targets = multiples(starts.len(), filters);

        map_shares(images, [input.values(), output.values()], |images, out| {
            let mut words = vec![0; group * packed.values()];
            for (images, out) in images.chunks(group * input.values()).zip(out.chunks_mut(group * output.values())) {
                self.pack_channels(images, input, window.padding, &mut words);
                let count = out.len() / filters;
                let rows = Rows::new(&words, &starts[..count], layout);
                let targets = &targets[..count];
                let word = self.word;
                let panels = &panels;
                self.isa.run(MatMul { word, rows, panels, columns: filters, out, targets, accumulate: false });
            }
        })
    }

    /// With a stride, input pixels fall into phases that are each reached by their own few taps.
    pub fn input_gradient(self, gradients: &[f32], weights: &[f32]) -> Vec<f32> {
        let ConvShape { input, window, filters } = self.shape;
        let stride = window.stride;
        let padding = window.padding;
        let border = window.size.map(|side| side - 1);
        let output = self.shape.output();
        let group = self.group();
        let packed = self.packed(output, border).with_border([1, 1]);
        let border = border.map(|side| side + 1);
        let phases = grid(stride).filter_map(|phase| {
            let in_phase = move |y: usize, x: usize| (y % stride[0], x % stride[1]) == phase;
            let taps: Vec<_> = grid(window.size).filter(|&(y, x)| in_phase(y, x)).collect();
            let pixels = input.positions().filter(move |(y, x)| in_phase(y + padding[0], x + padding[1]));
            let corners =
                pixels.clone().map(|(y, x)| packed.at((y + padding[0]) / stride[0], (x + padding[1]) / stride[1]));
            let starts = for_each_image(group, packed.values(), corners);
            let targets = for_each_image(group, input.values(), pixels.map(|(y, x)| input.at(y, x)));
            let segments: Vec<_> =
                taps.iter().map(|(y, x)| packed.at(border[0] - y / stride[0], border[1] - x / stride[1])).collect();
            let depth = taps.len() * packed.channels;
            let panels = pack_panels(self.isa.panel_width(), depth, input.channels, |step, channel| {
                let (y, x) = taps[step / packed.channels];
                let row = ((y * window.size[1] + x) * input.channels + channel) * filters;
                self.pack(step % packed.channels, filters, |filter| weights[row + filter])
            });
            (!taps.is_empty()).then_some((starts, targets, segments, panels))
        });
        let phases: Vec<_> = phases.collect();

        map_shares(gradients, [output.values(), input.values()], |gradients, out| {
            let mut words = vec![0; group * packed.values()];
            for (gradients, out) in
                gradients.chunks(group * output.values()).zip(out.chunks_mut(group * input.values()))
            {
                self.pack_channels(gradients, output, border, &mut words);
                for (starts, targets, segments, panels) in &phases {
                    let count = starts.len() / group * (out.len() / input.values());
                    let rows =
                        Rows::new(&words, &starts[..count], RowLayout { segments, steps: packed.channels, stride: 1 });
                    let word = self.word;
                    let columns = input.channels;
                    let targets = &targets[..count];
                    self.isa.run(MatMul { word, rows, panels, columns, out, targets, accumulate: false });
                }
            }
        })
    }

    /// The sum runs over pixels here, so a bf16 word pairs the same value of two images.
    fn pack_images(self, images: &[f32], image: Extent, from: usize, words: &mut [u32]) {
        let low = &images[from..][..words.len()];
        match (self.word, images.get(image.values() + from..)) {
            (Word::Float, _) => words.copy_from_slice(bytemuck::cast_slice(low)),
            (_, Some(high)) if !high.is_empty() => {
                for ((word, low), high) in words.iter_mut().zip(low).zip(high) {
                    *word = bf16_pair(*low, *high);
                }
            }
            _ => words.iter_mut().zip(low).for_each(|(word, low)| *word = bf16_pair(*low, 0.0)),
        }
    }

    pub fn weight_gradient(self, images: &[f32], gradients: &[f32]) -> Vec<f32> {
        let ConvShape { input, window, filters } = self.shape;
        let output = self.shape.output();
        let padded = input.with_border(window.padding);
        let group = self.group();
        let starts = for_each_image(window.size[0], padded.at(1, 0), 0..window.size[1] * input.channels);
        let targets = multiples(starts.len(), filters);
        let lines = for_each_image(
            group,
            padded.values(),
            multiples(output.height, padded.at(window.stride[0], 0)).into_iter(),
        );
        let width = self.isa.panel_width();
        let lines_at_once = (2 * GROUP_PIXELS).div_ceil(output.width);
        let [input_set, output_set] = [input, output].map(|image| self.per_word() * image.values());

        sum_shares([images, gradients], [input.values(), output.values()], |images, gradients| {
            let mut total = vec![0.0; starts.len() * filters];
            let mut words = vec![0; group * padded.values()];
            let mut grads = vec![0; group * output.values()];
            for (images, gradients) in images.chunks(group * input_set).zip(gradients.chunks(group * output_set)) {
                let sets = images.chunks(input_set).zip(gradients.chunks(output_set));
                let lines = &lines[..sets.len() * output.height];
                for (index, (images, gradients)) in sets.enumerate() {
                    for y in 0..input.height {
                        let start = index * padded.values() + padded.at(y + window.padding[0], window.padding[1]);
                        self.pack_images(images, input, input.at(y, 0), &mut words[start..][..input.at(1, 0)]);
                    }
                    self.pack_images(gradients, output, 0, &mut grads[index * output.values()..][..output.values()]);
                }
                for (segments, grads) in lines.chunks(lines_at_once).zip(grads.chunks(lines_at_once * output.at(1, 0)))
                {
                    let layout = RowLayout { segments, steps: output.width, stride: window.stride[1] * input.channels };
                    let panels =
                        &pack_panels(width, layout.depth(), filters, |pixel, filter| grads[pixel * filters + filter]);
                    let word = self.word;
                    let rows = Rows::new(&words, &starts, layout);
                    let out = &mut total;
                    let targets = &targets;
                    self.isa.run(MatMul { word, rows, panels, columns: filters, out, targets, accumulate: true });
                }
            }
            total
        })
    }
}

/// Repeats the offsets of one image for `images` of them, `size` apart.
fn for_each_image(images: usize, size: usize, offsets: impl Iterator<Item = usize> + Clone) -> Vec<usize> {
    (0..images).flat_map(|image| offsets.clone().map(move |offset| image * size + offset)).collect()
}
