//! The byte layers that work channel by channel.

use super::image::{QuantisedImage, Scale};
use crate::instance_norm::gain;
use crate::simd::{Isa, Kernel, MAX_LANES, Simd};
use crate::{Window, grid};
use wide::u8x16;

/// One input of `blend`: for each output pixel, the weighted sum of a window of `plane`.
pub struct Term<'a> {
    pub plane: &'a QuantisedImage,
    /// One for each channel, or `None` for ones.
    pub weights: Option<&'a [f32]>,
    /// One for each channel, taken off before weighing.
    pub centres: Option<&'a [f32]>,
    /// Its mean is taken.
    pub window: Window,
    /// Each input pixel serves two output pixels both ways.
    pub doubled: bool,
}

impl<'a> Term<'a> {
    pub fn of(plane: &'a QuantisedImage) -> Self {
        Self { plane, weights: None, centres: None, window: Window::same(1, 1), doubled: false }
    }
}

/// Writes the sum of `terms` to the channels of `out` from `first_channel`. This is mean pooling, saliency fusion,
/// upsampling and one part of a concatenation.
pub fn blend(isa: Isa, terms: &[Term], out: &mut QuantisedImage, first_channel: usize) {
    isa.run(Blend { terms, out, first_channel });
}

struct Blend<'a> {
    terms: &'a [Term<'a>],
    out: &'a mut QuantisedImage,
    first_channel: usize,
}

/// Stores the lanes that `bytes` has room for.
#[inline(always)]
pub(super) fn store_some<S: Simd>(simd: S, floats: S::V, bytes: &mut [u8]) {
    if bytes.len() >= S::LANES {
        simd.store_bytes(floats, bytes);
    } else {
        let mut lanes = [0; MAX_LANES];
        simd.store_bytes(floats, &mut lanes);
        bytes.copy_from_slice(&lanes[..bytes.len()]);
    }
}

impl Kernel for Blend<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { terms, out, first_channel } = self;
        let channels = terms[0].plane.extent().channels;
        let pitch = channels.next_multiple_of(S::LANES);
        let mut factors = vec![0.0; terms.len() * pitch];
        let mut offsets = vec![f32::from(out.scale.zero); pitch];
        let mut taps = Vec::new();
        for (index, (term, factors)) in terms.iter().zip(factors.chunks_mut(pitch)).enumerate() {
            for channel in 0..channels {
                let factor =
                    term.weights.map_or(1.0, |weights| weights[channel]) * term.plane.scale.step / out.scale.step;
                let centre = term.centres.map_or(0.0, |centres| centres[channel]) / term.plane.scale.step;
                offsets[channel] -= factor * (f32::from(term.plane.scale.zero) + centre);
                factors[channel] = factor / term.window.taps() as f32;
            }
            taps.extend(grid(term.window.size).map(|(y, x)| (index, term.plane.at(y, x) - term.plane.at(0, 0))));
        }
        let mut sources: Vec<(&[u8], &[f32])> = Vec::with_capacity(taps.len());
        for (y, x) in out.extent().positions() {
            sources.clear();
            for &(index, tap) in &taps {
                let Term { plane, window, doubled, .. } = terms[index];
                let (y, x) = if doubled { (y / 2, x / 2) } else { (y * window.stride[0], x * window.stride[1]) };
                sources
                    .push((&plane.bytes()[plane.at_padded(y, x, window.padding) + tap..], &factors[index * pitch..]));
            }
            let start = out.at(y, x) + first_channel;
            let pixel = &mut out.bytes_mut()[start..][..channels];
            for channel in (0..channels).step_by(S::LANES) {
                let mut sum = simd.load(&offsets[channel..]);
                for (bytes, factors) in &sources {
                    sum = simd.add(sum, simd.mul(simd.load_bytes(&bytes[channel..]), simd.load(&factors[channel..])));
                }
                store_some(simd, sum, &mut pixel[channel..]);
            }
        }
    }
}

pub fn instance_norm(isa: Isa, input: &QuantisedImage, out: &mut QuantisedImage) {
    let extent = input.extent();
    let Scale { step, zero } = input.scale;
    let mut sums = vec![0i32; extent.channels];
    let mut squares = vec![0i32; extent.channels];
    isa.vectorise(
        #[inline(always)]
        || {
            for (y, x) in extent.positions() {
                let pixel = input.pixel(y, x);
                let sums = &mut sums[..pixel.len()];
                let squares = &mut squares[..pixel.len()];
                for channel in 0..pixel.len() {
                    let value = i32::from(pixel[channel]) - i32::from(zero);
                    sums[channel] += value;
                    squares[channel] += value * value;
                }
            }
        },
    );
    let mean = |total: i32| total as f32 * step / extent.pixels() as f32;
    let (means, gains): (Vec<_>, Vec<_>) =
        sums.into_iter().zip(squares).map(|(sum, squares)| (mean(sum), gain(mean(sum), mean(squares) * step))).unzip();
    blend(isa, &[Term { weights: Some(&gains), centres: Some(&means), ..Term::of(input) }], out, 0);
}

/// `out` must have the scale of `input`.
pub fn max_pool(input: &QuantisedImage, window: Window, out: &mut QuantisedImage) {
    let extent = input.extent();
    for (y, x) in out.extent().positions() {
        let start = out.at(y, x);
        let [rows, columns] = window.covered(extent, y, x);
        let pixel = &mut out.bytes_mut()[start..][..extent.channels];
        for (index, bytes) in pixel.chunks_mut(16).enumerate() {
            let channel = index * 16;
            let mut max = u8x16::ZERO;
            for y in rows.clone() {
                for x in columns.clone() {
                    let source = &input.bytes()[input.at(y, x) + channel..][..16];
                    max = max.max(bytemuck::pod_read_unaligned(source));
                }
            }
            match <&mut [u8; 16]>::try_from(&mut *bytes) {
                Ok(whole) => *whole = max.to_array(),
                Err(_) => bytes.copy_from_slice(&max.to_array()[..bytes.len()]),
            }
        }
    }
}
