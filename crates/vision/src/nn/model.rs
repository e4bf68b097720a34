//! A network ready to serve, whichever way it runs.

use super::{Graph, Int8Network, Network, Weights};
use anyhow::Result;
use candle_core::{Device, Tensor};
use reidd_kernels::Isa;
use reidd_kernels::gpu::Gpu;
use std::fmt;

#[derive(Clone, Debug)]
pub enum Runtime {
    Int8,
    Float(Device),
    Half(Gpu),
}

impl Runtime {
    /// Where candle's own operations run.
    pub fn device(&self) -> Device {
        match self {
            Self::Int8 => Device::Cpu,
            Self::Float(device) | Self::Half(Gpu { device, .. }) => device.clone(),
        }
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int8 => write!(out, "the CPU with {} int8 kernels", Isa::best().name()),
            Self::Float(device) => write!(out, "{:?} in f32", device.location()),
            Self::Half(gpu) => write!(out, "{} in half precision", gpu.name),
        }
    }
}

pub enum Model {
    Int8(Int8Network),
    Float(Network),
}

impl Model {
    pub fn new(graph: Graph, weights: &Weights, runtime: &Runtime) -> Result<Self> {
        Ok(match runtime {
            Runtime::Int8 => Self::Int8(Int8Network::new(graph, weights, Isa::best())?),
            _ => Self::Float(Network::new(graph, weights, &runtime.device(), Isa::best())?),
        })
    }

    /// From RGB images of `[height, width]`, one after another, to their outputs.
    pub fn run(&self, images: Vec<u8>, [height, width]: [usize; 2]) -> Result<Vec<f32>> {
        let images = Tensor::from_vec(images, ((), height, width, 3), &Device::Cpu)?;
        let out = match self {
            Self::Int8(quantised) => images.apply_op1_no_bwd(quantised)?,
            Self::Float(network) => network.forward(&images, false)?,
        };
        Ok(out.flatten_all()?.to_vec1()?)
    }
}
