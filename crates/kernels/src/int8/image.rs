//! One image of quantised activations.

use crate::Extent;
use crate::simd::MAX_LANES;

/// A byte `b` stands for `(b - zero) * step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub step: f32,
    pub zero: u8,
}

impl Scale {
    /// The finest scale that covers the range and zero.
    pub fn covering(min: f32, max: f32) -> Self {
        let step = ((max.max(0.0) - min.min(0.0)) / 255.0).max(1e-8);
        Self { step, zero: (-min.min(0.0) / step).round() as u8 }
    }

    pub fn value(self, byte: u8) -> f32 {
        (f32::from(byte) - f32::from(self.zero)) * self.step
    }
}

/// Pixels inside a border of zeros, so that windows need no edge cases. Channels are padded to whole words.
pub struct QuantisedImage {
    pub scale: Scale,
    border: [usize; 2],
    extent: Extent,
    stored: Extent,
    words: Vec<u32>,
}

impl QuantisedImage {
    pub fn new(scale: Scale, border: [usize; 2]) -> Self {
        Self { scale, border, extent: Extent::default(), stored: Extent::default(), words: Vec::new() }
    }

    /// Keeps the allocation, and does nothing if the size is unchanged.
    pub fn resize(&mut self, extent: Extent) {
        if extent != self.extent {
            self.extent = extent;
            self.stored = extent.with_channels(extent.channels.next_multiple_of(4)).with_border(self.border);
            self.words.clear();
            // Kernels read whole vectors, which may reach past the last pixel.
            self.words.resize(self.stored.values() / 4 + MAX_LANES, u32::from_ne_bytes([self.scale.zero; 4]));
        }
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Where pixel `(y, x)` starts in `bytes`.
    #[inline(always)]
    pub(super) fn at(&self, y: usize, x: usize) -> usize {
        self.stored.at(y + self.border[0], x + self.border[1])
    }

    /// Where a pixel starts in `bytes`, counting from `padding` above and to the left of the image.
    #[inline(always)]
    pub(super) fn at_padded(&self, y: usize, x: usize, padding: [usize; 2]) -> usize {
        assert!(
            padding[0] <= self.border[0] && padding[1] <= self.border[1],
            "the border is narrower than the padding"
        );
        self.stored.at(y + self.border[0] - padding[0], x + self.border[1] - padding[1])
    }

    pub(super) fn words(&self) -> &[u32] {
        &self.words
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    #[inline(always)]
    pub fn pixel(&self, y: usize, x: usize) -> &[u8] {
        &self.bytes()[self.at(y, x)..][..self.extent.channels]
    }

    #[inline(always)]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.words)
    }

    /// Copies in an image with no border.
    pub fn fill(&mut self, image: &[u8]) {
        let extent = self.extent;
        let pitch = self.stored.channels;
        for (y, row) in image.chunks(extent.at(1, 0)).enumerate() {
            let start = self.at(y, 0);
            let line = &mut self.bytes_mut()[start..];
            if extent.channels == 3 {
                for (to, &[r, g, b]) in line.as_chunks_mut().0.iter_mut().zip(row.as_chunks().0) {
                    *to = [r, g, b, 0];
                }
            } else {
                for (to, pixel) in line.chunks_mut(pitch).zip(row.chunks(extent.channels)) {
                    to[..pixel.len()].copy_from_slice(pixel);
                }
            }
        }
    }
}
