//! Instance normalisation: each channel of each image to mean 0 and spread 1. That takes out much of what a camera
//! adds to a picture, such as its colour cast, contrast and sharpness.

use super::channels::Channels;
use super::geometry::Extent;
use super::parallel::fill_chunks;
use super::simd::Isa;

/// Added to each variance, so that a silent channel's rounding noise is not stretched into a signal.
pub const INSTANCE_NORM_EPSILON: f32 = 0.01;

#[derive(Clone, Copy)]
pub struct InstanceNorm {
    pub isa: Isa,
    pub image: Extent,
}

/// What a channel is multiplied by, from its mean and the mean of its squares.
pub(super) fn gain(mean: f32, square: f32) -> f32 {
    ((square - mean * mean).max(0.0) + INSTANCE_NORM_EPSILON).sqrt().recip()
}

impl InstanceNorm {
    /// The gain and the shift of each channel of one image.
    fn factors(self, image: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let (means, squares) = self.channels().moments(image, image);
        means.iter().zip(squares).map(|(&mean, square)| (gain(mean, square), -mean * gain(mean, square))).unzip()
    }

    fn channels(self) -> Channels {
        Channels { isa: self.isa, count: self.image.channels }
    }

    pub fn forward(self, images: &[f32]) -> Vec<f32> {
        let zeros = vec![0.0; self.image.channels];
        fill_chunks(images.len(), self.image.values(), |span, out| {
            let image = &images[span];
            let (gains, shifts) = self.factors(image);
            self.channels().combine(image, image, [&gains, &zeros, &shifts], f32::NEG_INFINITY, out);
        })
    }

    /// `grads` is the loss's gradient at `outputs`, which `forward` made of `images`.
    pub fn backward(self, images: &[f32], outputs: &[f32], grads: &[f32]) -> Vec<f32> {
        fill_chunks(images.len(), self.image.values(), |span, gradient| {
            let [image, out, grad] = [images, outputs, grads].map(|batch| &batch[span.clone()]);
            let (gains, _) = self.factors(image);
            let (plain, along_output) = self.channels().moments(grad, out);
            let opposed = |means: Vec<f32>| means.iter().zip(&gains).map(|(mean, gain)| -mean * gain).collect();
            let [from_output, shifts]: [Vec<f32>; 2] = [along_output, plain].map(opposed);
            self.channels().combine(grad, out, [&gains, &from_output, &shifts], f32::NEG_INFINITY, gradient);
        })
    }
}
