//! Runs a graph in floats through candle, on any device.

use super::graph::{Graph, Node, Op, PIXEL_SCALE};
use super::resnet;
use super::weights::{RANGES, Weights, fold, statistics_name};
use anyhow::Result;
use candle_core::{DType, Device, Tensor, Var};
use rand::{Rng, RngExt};
use reidd_kernels::Isa;
use reidd_kernels::ops::{self, ConvOptions};

/// How far the running statistics move towards each batch's.
const MOMENTUM: f64 = 0.05;

/// New layers start on the scale of the pretrained ones, so that one learning rate suits both.
const FRESH_WEIGHT: f32 = 0.035;
const FRESH_GAIN: f32 = 0.3;

struct Layer {
    parameters: Var,
    statistics: Option<Var>,
}

pub struct Network {
    graph: Graph,
    /// One for each node.
    layers: Vec<Option<Layer>>,
    device: Device,
    isa: Isa,
}

fn has_statistics(node: &Node) -> bool {
    matches!(node.op, Op::Conv(conv) if conv.batch_norm)
}

/// Moves running statistics towards a batch's.
pub fn follow(running: &Var, batch: &Tensor) -> Result<()> {
    Ok(running.set(&((running.as_detached_tensor() * (1.0 - MOMENTUM))? + (batch * MOMENTUM)?)?)?)
}

impl Network {
    pub fn new(graph: Graph, weights: &Weights, device: &Device, isa: Isa) -> Result<Self> {
        let variable =
            |name: &str, shape| anyhow::Ok(Var::from_tensor(&weights.get(name, shape)?.to_device(device)?.copy()?)?);
        let layer = |node: &Node, shape: [usize; 2]| {
            let statistics = has_statistics(node).then(|| variable(&statistics_name(&node.name), [2, shape[1]]));
            anyhow::Ok(Layer { parameters: variable(&node.name, shape)?, statistics: statistics.transpose()? })
        };
        let layers =
            graph.nodes.iter().map(|node| graph.parameter_shape(node).map(|shape| layer(node, shape)).transpose());
        Ok(Self { layers: layers.collect::<Result<_>>()?, graph, device: device.clone(), isa })
    }

    /// Random weights for every layer.
    pub fn fresh_weights(graph: &Graph, rng: &mut impl Rng) -> Result<Weights> {
        let mut weights = Weights::default();
        for node in &graph.nodes {
            let Some([rows, columns]) = graph.parameter_shape(node) else { continue };
            let values = (0..rows * columns).map(|index| match (&node.op, rows - index / columns) {
                (Op::Conv(conv), 2) if !conv.batch_norm => 1.0,
                (Op::Fuse { .. }, _) | (_, 2) => FRESH_GAIN,
                (_, 1) => 0.0,
                _ => rng.random_range(-FRESH_WEIGHT..FRESH_WEIGHT),
            });
            weights.0.insert(node.name.clone(), Tensor::from_iter(values, &Device::Cpu)?.reshape((rows, columns))?);
            if has_statistics(node) {
                weights.0.insert(
                    statistics_name(&node.name),
                    Tensor::new(&[[0f32], [1.0]], &Device::Cpu)?.repeat((1, columns))?,
                );
            }
        }
        Ok(weights)
    }

    fn named_layers(&self) -> impl Iterator<Item = (&Node, &Layer)> {
        self.graph.nodes.iter().zip(&self.layers).filter_map(|(node, layer)| Some((node, layer.as_ref()?)))
    }

    /// Each learned tensor's name, and how many of its first rows are convolution weights.
    pub fn trainable(&self) -> impl Iterator<Item = (&str, &Var, usize)> {
        self.named_layers().filter(|(node, _)| !resnet::is_frozen(&node.name)).map(|(node, layer)| {
            let rows = if matches!(node.op, Op::Conv(_)) { layer.parameters.dims()[0] - 2 } else { 0 };
            (node.name.as_str(), &layer.parameters, rows)
        })
    }

    pub fn weights(&self, parameters_as: DType) -> Result<Weights> {
        let copy = |variable: &Var| variable.as_detached_tensor().to_device(&Device::Cpu)?.copy();
        let mut weights = Weights::default();
        for (node, layer) in self.named_layers() {
            weights.0.insert(node.name.clone(), copy(&layer.parameters)?.to_dtype(parameters_as)?);
            if let Some(statistics) = &layer.statistics {
                weights.0.insert(statistics_name(&node.name), copy(statistics)?);
            }
        }
        Ok(weights)
    }

    /// Weights to ship: half precision, with the range that each value takes on `batches`.
    pub fn export(&self, batches: &[Tensor]) -> Result<Weights> {
        let mut ranges = vec![0f32; 2 * self.graph.nodes.len()];
        for images in batches {
            for (range, value) in ranges.chunks_mut(2).zip(self.values(images, false)?) {
                let values = value.flatten_all()?.to_vec1::<f32>()?;
                // The mean of the batches' extremes: one freak value must not coarsen all the others.
                range[0] += values.iter().copied().fold(0.0, f32::min) / batches.len() as f32;
                range[1] += values.iter().copied().fold(0.0, f32::max) / batches.len() as f32;
            }
        }
        let mut weights = self.weights(DType::F16)?;
        weights.0.insert(RANGES.to_owned(), Tensor::from_vec(ranges, ((), 2), &Device::Cpu)?);
        Ok(weights)
    }

    /// `images` are NHWC bytes. In `training` the result is differentiable, and the running statistics move.
    pub fn forward(&self, images: &Tensor, training: bool) -> Result<Tensor> {
        Ok(self.values(images, training)?.swap_remove(self.graph.nodes.len() - 1))
    }

    fn values(&self, images: &Tensor, training: bool) -> Result<Vec<Tensor>> {
        let mut values: Vec<Tensor> = Vec::new();
        for (node, layer) in self.graph.nodes.iter().zip(&self.layers) {
            let learning = training && !resnet::is_frozen(&node.name);
            let parameters = |layer: &Layer| match &layer.statistics {
                _ if learning => Ok(layer.parameters.as_tensor().clone()),
                Some(statistics) => fold(&layer.parameters.as_detached_tensor(), &statistics.as_detached_tensor()),
                None => Ok(layer.parameters.as_detached_tensor()),
            };
            let value = match (&node.op, layer) {
                (Op::Image, _) => {
                    let floats = images.to_device(&self.device)?.to_dtype(DType::F32)?;
                    floats.affine(PIXEL_SCALE.step.into(), PIXEL_SCALE.value(0).into())?
                }
                (Op::Conv(conv), Some(layer)) => {
                    let options =
                        ConvOptions { window: conv.window, batch_norm: learning && conv.batch_norm, relu: conv.relu };
                    let residual = conv.residual.map(|value| &values[value]);
                    let result = ops::conv(self.isa, &values[conv.input], &parameters(layer)?, residual, options)?;
                    if let (Some(running), Some(batch)) = (&layer.statistics, result.statistics) {
                        follow(running, &batch)?;
                    }
                    result.out
                }
                (Op::Fuse { base, streams }, Some(layer)) => {
                    let alpha = parameters(layer)?;
                    let zeros = || values[streams[0]].zeros_like();
                    let mut sum = base.map_or_else(zeros, |base| Ok(values[base].clone()))?;
                    for (index, &stream) in streams.iter().enumerate() {
                        sum = ops::add_weighted(&sum, &values[stream], &alpha.get(index)?)?;
                    }
                    sum
                }
                (Op::Pool { input, window, reduce }, _) => ops::pool(self.isa, &values[*input], *window, *reduce)?,
                (Op::InstanceNorm { input }, _) => ops::instance_norm(self.isa, &values[*input])?,
                (Op::Concat { parts }, _) => {
                    Tensor::cat(&parts.iter().map(|&part| &values[part]).collect::<Vec<_>>(), 3)?
                }
                (Op::Upsample { input, like }, _) => ops::upsample(&values[*input], ops::extent(&values[*like])?)?,
                (_, None) => unreachable!("`new` gives parameters to each node that takes them"),
            };
            // Without this, inference would keep what each layer saves for its gradient.
            values.push(if training { value } else { value.detach() });
        }
        Ok(values)
    }
}
