//! The epilogue, which follows a convolution's sums: the residual, the ReLU and rounding to bytes.

use super::blend::store_some;
use super::image::{QuantisedImage, Scale};
use crate::Extent;
use crate::simd::Simd;

/// Where results go. A plane whose zero is byte 0 clips negatives, which is the ReLU.
pub enum Target<'a> {
    Bytes(&'a mut QuantisedImage),
    Floats(&'a mut [f32]),
}

/// Where one pixel starts in the residual, and in the target.
pub(super) type Place = [usize; 2];

/// Takes sums that are in the target's steps. Nothing here is fused, since instruction sets without a fused
/// multiply-add must round alike.
pub(super) struct Epilogue<'a, S: Simd> {
    simd: S,
    output: Extent,
    residual: Option<&'a QuantisedImage>,
    target: Target<'a>,
    per_step: S::V,
    zero: S::V,
    residual_factor: S::V,
}

impl<'a, S: Simd> Epilogue<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, output: Extent, residual: Option<&'a QuantisedImage>, target: Target<'a>) -> Self {
        let scale = if let Target::Bytes(plane) = &target { plane.scale } else { Scale { step: 1.0, zero: 0 } };
        let residual_factor = residual.map_or(0.0, |plane| plane.scale.step / scale.step);
        let zero = f32::from(scale.zero) - residual.map_or(0.0, |plane| f32::from(plane.scale.zero)) * residual_factor;
        let per_step = simd.splat(scale.step.recip());
        let zero = simd.splat(zero);
        let residual_factor = simd.splat(residual_factor);
        Self { simd, output, residual, target, per_step, zero, residual_factor }
    }

    /// The first vector of `values`, in the target's steps.
    #[inline(always)]
    pub fn steps(&self, values: &[f32]) -> S::V {
        self.simd.mul(self.simd.load(values), self.per_step)
    }

    /// What to add to the sums of the filters whose `biases` these are.
    #[inline(always)]
    pub fn offsets(&self, biases: &[f32]) -> S::V {
        self.simd.add(self.steps(biases), self.zero)
    }

    #[inline(always)]
    pub fn place(&self, y: usize, x: usize) -> Place {
        let target = if let Target::Bytes(plane) = &self.target { plane.at(y, x) } else { self.output.at(y, x) };
        [self.residual.map_or(0, |plane| plane.at(y, x)), target]
    }

    /// Stores one pixel's results for the filters from `filter` on.
    #[inline(always)]
    pub fn store(&mut self, mut value: S::V, [residual, target]: Place, filter: usize) {
        let simd = self.simd;
        if let Some(plane) = self.residual {
            let bytes = simd.load_bytes(&plane.bytes()[residual + filter..]);
            value = simd.add(value, simd.mul(bytes, self.residual_factor));
        }
        let span = target + filter..target + self.output.channels;
        match &mut self.target {
            Target::Bytes(plane) => store_some(simd, value, &mut plane.bytes_mut()[span]),
            Target::Floats(floats) => simd.store(value, &mut floats[span]),
        }
    }
}
