//! The arithmetic of normalisation, which works on each channel apart.

use super::parallel::fill_chunks;
use super::simd::Isa;
use rayon::prelude::*;
use std::ops::{Deref, Range};

/// Pixels that are taken at a time.
const CHUNK: usize = 256;

#[derive(Clone, Copy)]
pub struct Channels {
    pub isa: Isa,
    pub count: usize,
}

#[inline(always)]
fn add_moments(a: &[f32], b: &[f32], plain: &mut [f32], products: &mut [f32]) {
    let b = &b[..a.len()];
    let plain = &mut plain[..a.len()];
    let products = &mut products[..a.len()];
    for at in 0..a.len() {
        plain[at] += a[at];
        products[at] += a[at] * b[at];
    }
}

#[inline(always)]
fn combine_pixel(out: &mut [f32], [a, b, scale, other, shift]: [&[f32]; 5], floor: f32) {
    let count = out.len();
    let a = &a[..count];
    let b = &b[..count];
    let scale = &scale[..count];
    let other = &other[..count];
    let shift = &shift[..count];
    for at in 0..count {
        let value = a[at] * scale[at] + b[at] * other[at] + shift[at];
        out[at] = if value < floor { floor } else { value };
    }
}

impl Channels {
    /// For each channel, the means of `a` and of `a * b`.
    pub fn moments(self, a: &[f32], b: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let mut plain = vec![0.0; self.count];
        let mut products = vec![0.0; self.count];
        self.isa.vectorise(
            #[inline(always)]
            || {
                for (pixel, a) in a.chunks(self.count).enumerate() {
                    add_moments(a, &b[pixel * self.count..], &mut plain, &mut products);
                }
            },
        );
        for total in plain.iter_mut().chain(&mut products) {
            *total *= self.count as f32 / a.len() as f32;
        }
        (plain, products)
    }

    /// `moments` of a batch, in parallel. `a` gives any span of its values, and so need never be whole in memory.
    pub fn batch_moments<A: Deref<Target = [f32]>>(
        self,
        a: impl Fn(Range<usize>) -> A + Sync,
        b: &[f32],
    ) -> (Vec<f32>, Vec<f32>) {
        let size = CHUNK * self.count;
        let part = |(index, b): (usize, &[f32])| (b.len(), self.moments(&a(index * size..index * size + b.len()), b));
        let mut plain = vec![0.0; self.count];
        let mut products = vec![0.0; self.count];
        // Summing in two levels keeps f32 accurate over a million pixels, and a fixed order makes runs repeat exactly.
        for (length, part) in b.par_chunks(size).enumerate().map(part).collect::<Vec<_>>() {
            for (totals, means) in [(&mut plain, part.0), (&mut products, part.1)] {
                for (total, mean) in totals.iter_mut().zip(means) {
                    *total += mean * (length as f32 / b.len() as f32);
                }
            }
        }
        (plain, products)
    }

    /// `combine` of a batch, with `a` as in `batch_moments`.
    pub fn batch_combine<A: Deref<Target = [f32]>>(
        self,
        a: impl Fn(Range<usize>) -> A + Sync,
        b: &[f32],
        factors: [&[f32]; 3],
        floor: f32,
    ) -> Vec<f32> {
        fill_chunks(b.len(), CHUNK * self.count, |span, out| {
            self.combine(&a(span.clone()), &b[span], factors, floor, out)
        })
    }

    /// `max(a * scale + b * other_scale + shift, floor)`, with factors for each channel.
    pub fn combine(self, a: &[f32], b: &[f32], [scale, other_scale, shift]: [&[f32]; 3], floor: f32, out: &mut [f32]) {
        self.isa.vectorise(
            #[inline(always)]
            || {
                for (pixel, out) in out.chunks_mut(self.count).enumerate() {
                    let a = &a[pixel * self.count..];
                    let b = &b[pixel * self.count..];
                    combine_pixel(out, [a, b, scale, other_scale, shift], floor);
                }
            },
        );
    }
}
