//! Convolution of bytes, by whichever method suits the size of the image.

use super::direct::Direct;
use super::epilogue::Target;
use super::image::{QuantisedImage, Scale};
use super::winograd::{self, Winograd};
use crate::Window;
use crate::simd::Isa;
use std::sync::OnceLock;

/// A convolution in floats, and the scale of the bytes that it is given.
pub(super) struct Layer {
    pub isa: Isa,
    pub window: Window,
    pub channels: usize,
    pub filters: usize,
    /// `[tap][channel][filter]`, with each filter's gain folded in.
    pub weights: Vec<f32>,
    pub biases: Vec<f32>,
    pub input: Scale,
}

/// One image for a method to convolve, and where the result goes.
pub(super) struct Job<'a> {
    pub layer: &'a Layer,
    pub input: &'a QuantisedImage,
    pub residual: Option<&'a QuantisedImage>,
    pub target: Target<'a>,
}

/// Most layers only ever need one method, so each rounds the weights when it is first used.
pub struct QuantisedConv {
    layer: Layer,
    direct: OnceLock<Direct>,
    winograd: OnceLock<Winograd>,
}

impl QuantisedConv {
    /// `parameters` is `[taps * channels + 2][filter]`, as in training but with the batch norm folded in.
    pub fn new(isa: Isa, window: Window, channels: usize, parameters: &[f32], input: Scale) -> Self {
        let filters = parameters.len() / (window.taps() * channels + 2);
        let (weights, affine) = parameters.split_at(parameters.len() - 2 * filters);
        let mut weights = weights.to_vec();
        let (gains, biases) = affine.split_at(filters);
        for row in weights.chunks_mut(filters) {
            for (weight, gain) in row.iter_mut().zip(gains) {
                *weight *= gain;
            }
        }
        let layer = Layer { isa, window, channels, filters, weights, biases: biases.to_vec(), input };
        Self { layer, direct: OnceLock::new(), winograd: OnceLock::new() }
    }

    pub fn apply(&self, input: &QuantisedImage, residual: Option<&QuantisedImage>, target: Target) {
        let layer = &self.layer;
        let job = Job { layer, input, residual, target };
        if winograd::is_faster(layer.window, input.extent()) {
            self.winograd.get_or_init(|| Winograd::new(layer)).apply(job);
        } else {
            self.direct.get_or_init(|| Direct::new(layer)).apply(job);
        }
    }
}
