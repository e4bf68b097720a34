//! Named tensors in a safetensors file.
//!
//! A layer's parameters are under its name, and its batch norm's mean and variance under `NAME.statistics`.
//! `ranges` holds the least and greatest value of each node, for the int8 path.

use super::graph::{Graph, Node, Op};
use super::resnet;
use anyhow::{Context, Result, bail, ensure};
use candle_core::{DType, Device, Tensor};
use reidd_kernels::NORM_EPSILON;
use ring::digest;
use safetensors::View;
use std::collections::HashMap;
use std::path::Path;

pub const RANGES: &str = "ranges";

#[derive(Clone, Default)]
pub struct Weights(pub HashMap<String, Tensor>);

pub fn statistics_name(layer: &str) -> String {
    format!("{layer}.statistics")
}

impl Weights {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(candle_core::safetensors::load_buffer(bytes, &Device::Cpu).context("not a safetensors file")?))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(anyhow::Error::from);
        bytes
            .and_then(|bytes| Self::from_bytes(&bytes))
            .with_context(|| format!("cannot read weights from {}", path.display()))
    }

    /// A crash leaves the old file or the new one, never a part.
    pub fn write(&self, path: &Path) -> Result<()> {
        let partial = path.with_extension("partial");
        let written = || -> Result<()> {
            candle_core::safetensors::save(&self.0, &partial)?;
            std::fs::File::open(&partial)?.sync_all()?;
            Ok(std::fs::rename(&partial, path)?)
        };
        written().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn get(&self, name: &str, shape: [usize; 2]) -> Result<Tensor> {
        let Some(tensor) = self.0.get(name) else {
            bail!("there is no tensor {name:?}: these weights are for another network")
        };
        ensure!(tensor.dims() == shape, "tensor {name:?} is {:?}, but this network needs {shape:?}", tensor.dims());
        Ok(tensor.to_dtype(DType::F32)?)
    }

    pub fn filters(&self, layer: &str) -> Option<usize> {
        self.0.get(layer)?.dim(1).ok()
    }

    /// A hash of the layers of `graph`, whatever else is in the file.
    pub fn fingerprint(&self, graph: &Graph) -> String {
        let names = graph.nodes.iter().flat_map(|node| [node.name.clone(), statistics_name(&node.name)]);
        fingerprint(names.filter_map(|name| Some(self.0.get(&name)?.data())))
    }

    /// A layer's parameters for inference.
    pub fn folded(&self, graph: &Graph, node: &Node) -> Result<Option<Tensor>> {
        let Some(shape) = graph.parameter_shape(node) else { return Ok(None) };
        let parameters = self.get(&node.name, shape)?;
        Ok(Some(match node.op {
            Op::Conv(conv) if conv.batch_norm => {
                fold(&parameters, &self.get(&statistics_name(&node.name), [2, shape[1]])?)?
            }
            _ => parameters,
        }))
    }

    /// Adds, under our names and layout, the layers of `graph` that a PyTorch ResNet-18 checkpoint has.
    pub fn with_resnet_layers(mut self, graph: &Graph) -> Result<Self> {
        for node in &graph.nodes {
            let theirs = resnet::checkpoint_name(&node.name);
            let Some(filters) = self.0.get(&format!("{theirs}.weight")) else { continue };
            let norm = |part: &str| {
                let name = format!("{}.{part}", resnet::norm_name(&theirs));
                anyhow::Ok(self.0.get(&name).with_context(|| format!("there is no tensor {name:?}"))?.unsqueeze(0)?)
            };
            let parameters =
                Tensor::cat(&[filters.permute((2, 3, 1, 0))?.flatten_to(2)?, norm("weight")?, norm("bias")?], 0)?;
            let statistics = Tensor::cat(&[norm("running_mean")?, norm("running_var")?], 0)?;
            self.0.extend([(node.name.clone(), parameters), (statistics_name(&node.name), statistics)]);
        }
        Ok(self)
    }
}

/// 16 hexadecimal digits that stand for some bytes.
pub fn fingerprint(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = digest::Context::new(&digest::SHA256);
    for part in parts {
        hash.update(part.as_ref());
    }
    hash.finish().as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Moves a batch norm's statistics into the gains and biases.
pub fn fold(parameters: &Tensor, statistics: &Tensor) -> Result<Tensor> {
    let depth = parameters.dim(0)? - 2;
    let row = |tensor: &Tensor, index| tensor.narrow(0, index, 1);
    let gain = (row(parameters, depth)? / (row(statistics, 1)? + f64::from(NORM_EPSILON))?.sqrt()?)?;
    let bias = (row(parameters, depth + 1)? - (row(statistics, 0)? * &gain)?)?;
    Ok(Tensor::cat(&[parameters.narrow(0, 0, depth)?, gain, bias], 0)?)
}
