//! The attribute head: two dense layers on the embedder's vector, so that it costs next to nothing.

use super::Weights;
use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use reidd_core::domain::{ATTRIBUTES, Descriptor};

pub const LAYERS: [&str; 2] = ["hidden", "attributes"];
pub const HIDDEN: usize = 256;
const EMBEDDER: &str = "embedder";

/// The probability of each attribute.
pub type Probabilities = [f32; ATTRIBUTES.len()];

pub struct AttributeHead {
    /// Each is `[inputs + 1, outputs]`: weights, then biases.
    pub layers: [Tensor; 2],
    /// The fingerprint of the embedder whose vectors it reads.
    pub embedder: String,
}

/// One row for each descriptor.
pub fn stack<'a>(descriptors: impl ExactSizeIterator<Item = &'a Descriptor>) -> Result<Tensor> {
    let count = descriptors.len();
    let values: Vec<_> = descriptors.map(Descriptor::values).collect();
    Ok(Tensor::from_vec(values.concat(), (count, ()), &Device::Cpu)?)
}

/// `layer` is `[inputs + 1, outputs]`.
pub fn dense(rows: &Tensor, layer: &Tensor) -> Result<Tensor> {
    let inputs = layer.dim(0)? - 1;
    Ok(rows.matmul(&layer.narrow(0, 0, inputs)?)?.broadcast_add(&layer.narrow(0, inputs, 1)?)?)
}

impl AttributeHead {
    pub fn new(weights: &Weights) -> Result<Self> {
        let embedder = weights.0.get(EMBEDDER).context("it is not from `reidd train attributes`")?.to_vec1::<u8>()?;
        let rows = weights.0.get(LAYERS[0]).map_or(Ok(0), |layer| layer.dim(0))?;
        let layers = [weights.get(LAYERS[0], [rows, HIDDEN])?, weights.get(LAYERS[1], [HIDDEN + 1, ATTRIBUTES.len()])?];
        ensure!(rows > 1, "its first layer is empty");
        Ok(Self { layers, embedder: String::from_utf8(embedder)? })
    }

    pub fn weights(&self) -> Result<Weights> {
        let mut weights = Weights::default();
        for (name, layer) in LAYERS.into_iter().zip(&self.layers) {
            weights.0.insert(name.to_owned(), layer.detach().to_dtype(DType::F16)?);
        }
        weights.0.insert(EMBEDDER.to_owned(), Tensor::new(self.embedder.as_bytes(), &Device::Cpu)?);
        Ok(weights)
    }

    /// `[vector][attribute]`, from rows of length 1.
    pub fn logits(&self, vectors: &Tensor) -> Result<Tensor> {
        let of_unit_variance = (vectors * (vectors.dim(1)? as f64).sqrt())?;
        dense(&dense(&of_unit_variance, &self.layers[0])?.relu()?, &self.layers[1])
    }

    pub fn probabilities(&self, descriptors: &[Descriptor]) -> Result<Vec<Probabilities>> {
        if descriptors.is_empty() {
            return Ok(Vec::new());
        }
        let logits = self.logits(&stack(descriptors.iter())?)?.flatten_all()?.to_vec1::<f32>()?;
        Ok(logits.as_chunks().0.iter().map(|logits| logits.map(sigmoid)).collect())
    }
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
