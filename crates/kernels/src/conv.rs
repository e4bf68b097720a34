//! A trainable layer: convolution, normalisation, residual and ReLU, forwards and backwards.

use super::channels::Channels;
use super::direct::Direct;
use super::geometry::ConvShape;
use super::simd::Isa;
use super::winograd::Winograd;
use std::ops::Range;

pub const NORM_EPSILON: f32 = 1e-5;

/// Parameters are `[depth + 2][filter]`: the weights, then a row of gains and a row of biases.
#[derive(Clone, Copy)]
pub struct FusedConv {
    pub isa: Isa,
    pub shape: ConvShape,
    /// Standardise each filter's sums over the batch before the gain and bias.
    pub batch_norm: bool,
    pub relu: bool,
}

/// What the backward pass needs of the forward one.
pub struct Saved {
    sums: Vec<f32>,
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
}

pub struct Gradients {
    pub input: Option<Vec<f32>>,
    pub parameters: Vec<f32>,
}

#[inline(always)]
fn relu_backward(grads: &mut [f32], out: &[f32], floor: f32) {
    let out = &out[..grads.len()];
    for at in 0..grads.len() {
        // A mask, since a branch here would be taken at random.
        grads[at] = f32::from_bits(grads[at].to_bits() & u32::from(out[at] > floor).wrapping_neg());
    }
}

impl FusedConv {
    fn split(self, parameters: &[f32]) -> [&[f32]; 3] {
        let (weights, affine) = parameters.split_at(self.shape.depth() * self.shape.filters);
        [weights, &affine[..self.shape.filters], &affine[self.shape.filters..]]
    }

    fn filters(self) -> Channels {
        Channels { isa: self.isa, count: self.shape.filters }
    }

    fn floor(self) -> f32 {
        if self.relu { 0.0 } else { f32::NEG_INFINITY }
    }

    pub fn forward(self, images: &[f32], parameters: &[f32], residual: Option<&[f32]>) -> (Vec<f32>, Saved) {
        let [weights, gain, bias] = self.split(parameters);
        let filters = self.shape.filters;
        let sums = match Winograd::new(self.isa, self.shape) {
            Some(winograd) => winograd.forward(images, weights),
            None => Direct::new(self.isa, self.shape).forward(images, weights),
        };
        let (mean, variance) = if self.batch_norm {
            let (mean, squares) = self.filters().batch_moments(|span| &sums[span], &sums);
            let variance = squares.iter().zip(&mean).map(|(square, mean)| (square - mean * mean).max(0.0)).collect();
            (mean, variance)
        } else {
            (vec![0.0; filters], vec![1.0 - NORM_EPSILON; filters])
        };
        let scale: Vec<_> = (0..filters).map(|f| gain[f] / (variance[f] + NORM_EPSILON).sqrt()).collect();
        let shift: Vec<_> = (0..filters).map(|f| bias[f] - mean[f] * scale[f]).collect();
        let added = residual.unwrap_or(&sums);
        let presence = vec![f32::from(residual.is_some()); filters];
        let out = self.filters().batch_combine(|span| &sums[span], added, [&scale, &presence, &shift], self.floor());
        (out, Saved { sums, mean, variance })
    }

    /// The gradient at the ReLU's input, and so at the residual, from that at its output.
    pub fn before_relu(self, out: &[f32], grad: &[f32]) -> Vec<f32> {
        let mut passed = grad.to_vec();
        self.isa.vectorise(
            #[inline(always)]
            || relu_backward(&mut passed, out, self.floor()),
        );
        passed
    }

    /// `grad` is the loss's gradient at `out`, which `forward` returned with `saved`.
    pub fn backward(
        self,
        images: &[f32],
        parameters: &[f32],
        out: &[f32],
        saved: &Saved,
        grad: &[f32],
        to_input: bool,
    ) -> Gradients {
        let [weights, gain, _] = self.split(parameters);
        let filters = self.shape.filters;
        let passed = |span: Range<usize>| self.before_relu(&out[span.clone()], &grad[span]);
        let (mean_grad, mean_product) = self.filters().batch_moments(passed, &saved.sums);
        let count = (grad.len() / filters) as f32;

        let mut scale = vec![0.0; filters];
        let mut from_sums = vec![0.0; filters];
        let mut shift = vec![0.0; filters];
        let mut gain_grad = vec![0.0; filters];

        for f in 0..filters {
            let inverse = (saved.variance[f] + NORM_EPSILON).sqrt().recip();
            let along_output = (mean_product[f] - saved.mean[f] * mean_grad[f]) * inverse;
            gain_grad[f] = along_output * count;
            scale[f] = gain[f] * inverse;
            if self.batch_norm {
                from_sums[f] = -scale[f] * along_output * inverse;
                shift[f] = -scale[f] * mean_grad[f] - from_sums[f] * saved.mean[f];
            }
        }
        let grad = self.filters().batch_combine(passed, &saved.sums, [&scale, &from_sums, &shift], f32::NEG_INFINITY);

        let direct = Direct::new(self.isa, self.shape);
        let (input, mut parameters) = match Winograd::new(self.isa, self.shape) {
            Some(fast) => (to_input.then(|| fast.input_gradient(&grad, weights)), fast.weight_gradient(images, &grad)),
            None => (to_input.then(|| direct.input_gradient(&grad, weights)), direct.weight_gradient(images, &grad)),
        };
        parameters.extend(gain_grad.into_iter().chain(mean_grad.iter().map(|mean| mean * count)));
        Gradients { input, parameters }
    }
}
