//! Max and mean pooling in f32, and their gradients.

use super::geometry::{Extent, Window};
use super::parallel::fill_chunks;
use super::simd::Isa;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reduce {
    /// Padding is left out.
    Max,
    /// Padding counts as zero.
    Mean,
}

#[derive(Clone, Copy)]
pub struct Pool {
    pub isa: Isa,
    pub input: Extent,
    pub window: Window,
    pub reduce: Reduce,
}

impl Pool {
    pub fn forward(self, images: &[f32]) -> Vec<f32> {
        let Self { isa, input, window, reduce } = self;
        let output = window.output(input);
        let share = (window.taps() as f32).recip();
        fill_chunks(images.len() / input.values() * output.values(), output.values(), |span, out| {
            let image = &images[span.start / output.values() * input.values()..];
            isa.vectorise(
                #[inline(always)]
                || {
                    for (out, (y, x)) in out.chunks_mut(input.channels).zip(output.positions()) {
                        out.fill(if reduce == Reduce::Max { f32::NEG_INFINITY } else { 0.0 });
                        let [rows, columns] = window.covered(input, y, x);
                        for y in rows {
                            for x in columns.clone() {
                                let pixel = &image[input.at(y, x)..][..out.len()];
                                for at in 0..out.len() {
                                    out[at] = match reduce {
                                        Reduce::Max if pixel[at] > out[at] => pixel[at],
                                        Reduce::Max => out[at],
                                        Reduce::Mean => out[at] + pixel[at] * share,
                                    };
                                }
                            }
                        }
                    }
                },
            );
        })
    }

    /// Where several pixels tie for the maximum, the first takes the gradient.
    pub fn backward(self, images: &[f32], pooled: &[f32], grad: &[f32]) -> Vec<f32> {
        let Self { isa, input, window, reduce } = self;
        let output = window.output(input);
        let share = (window.taps() as f32).recip();
        fill_chunks(images.len(), input.values(), |span, gradient| {
            let first = span.start / input.values() * output.values();
            let image = &images[span];
            let pooled = &pooled[first..];
            let grad = &grad[first..];
            let mut unclaimed = vec![0.0; input.channels];
            isa.vectorise(
                #[inline(always)]
                || {
                    for (y, x) in output.positions() {
                        let count = unclaimed.len();
                        let [rows, columns] = window.covered(input, y, x);
                        let pooled = &pooled[output.at(y, x)..][..count];
                        unclaimed.copy_from_slice(&grad[output.at(y, x)..][..count]);
                        for y in rows {
                            for x in columns.clone() {
                                let pixel = &image[input.at(y, x)..][..count];
                                let gradient = &mut gradient[input.at(y, x)..][..count];
                                for at in 0..count {
                                    if reduce == Reduce::Mean {
                                        gradient[at] += unclaimed[at] * share;
                                    } else {
                                        let claimed = if pixel[at] == pooled[at] { unclaimed[at] } else { 0.0 };
                                        gradient[at] += claimed;
                                        unclaimed[at] -= claimed;
                                    }
                                }
                            }
                        }
                    }
                },
            );
        })
    }
}
