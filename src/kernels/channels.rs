//! The arithmetic of normalisation, which works on each channel apart.

use super::simd::Isa;

/// Pixels that are taken at a time.
pub const CHUNK: usize = 256;

#[derive(Clone, Copy)]
pub struct Channels {
    pub isa: Isa,
    pub count: usize,
}

#[inline(always)]
fn add_moments(a: &[f32], b: &[f32], plain: &mut [f32], products: &mut [f32]) {
    let (b, plain, products) = (&b[..a.len()], &mut plain[..a.len()], &mut products[..a.len()]);
    for at in 0..a.len() {
        plain[at] += a[at];
        products[at] += a[at] * b[at];
    }
}

#[inline(always)]
fn combine_pixel(out: &mut [f32], [a, b, scale, other, shift]: [&[f32]; 5], floor: f32) {
    let count = out.len();
    let (a, b, scale, other, shift) = (&a[..count], &b[..count], &scale[..count], &other[..count], &shift[..count]);
    for at in 0..count {
        let value = a[at] * scale[at] + b[at] * other[at] + shift[at];
        out[at] = if value < floor { floor } else { value };
    }
}

impl Channels {
    /// For each channel, the means of `a` and of `a * b`.
    pub fn moments(self, a: &[f32], b: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let (count, share) = (self.count, self.count as f32 / a.len() as f32);
        let (mut total, mut part) = (vec![0.0; 2 * count], vec![0.0; 2 * count]);
        // Summing in two levels keeps f32 accurate over a million pixels.
        for (a, b) in a.chunks(CHUNK * count).zip(b.chunks(CHUNK * count)) {
            let (plain, products) = part.split_at_mut(count);
            self.isa.vectorise(
                #[inline(always)]
                || {
                    for (pixel, a) in a.chunks(count).enumerate() {
                        add_moments(a, &b[pixel * count..], plain, products);
                    }
                },
            );
            total.iter_mut().zip(&mut part).for_each(|(total, part)| *total += std::mem::take(part) * share);
        }
        let second = total.split_off(count);
        (total, second)
    }

    /// `max(a * scale + b * other_scale + shift, floor)`, with factors for each channel.
    pub fn combine(self, a: &[f32], b: &[f32], [scale, other_scale, shift]: [&[f32]; 3], floor: f32, out: &mut [f32]) {
        self.isa.vectorise(
            #[inline(always)]
            || {
                for (pixel, out) in out.chunks_mut(self.count).enumerate() {
                    let (a, b) = (&a[pixel * self.count..], &b[pixel * self.count..]);
                    combine_pixel(out, [a, b, scale, other_scale, shift], floor);
                }
            },
        );
    }
}
