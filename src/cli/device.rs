//! `--device`, and loading the networks onto it.

use crate::nn::{Runtime, Weights};
use crate::vision::{Detector, Embedder};
use anyhow::{Context, Result};
use candle_core::Device;
use std::path::Path;
use std::str::FromStr;

#[derive(Clone, Copy)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            _ => text
                .strip_prefix("cuda:")
                .and_then(|index| index.parse().ok())
                .map(Self::Cuda)
                .ok_or("expected auto, cpu or cuda:N"),
        }
    }
}

impl DeviceChoice {
    pub fn device(self) -> Result<Device> {
        match self {
            Self::Cpu => Ok(Device::Cpu),
            Self::Auto => Ok(Device::new_cuda(0).unwrap_or(Device::Cpu)),
            Self::Cuda(index) => Device::new_cuda(index).with_context(|| {
                format!("cannot use cuda:{index}, which needs that GPU and a build with --features cuda")
            }),
        }
    }

    /// int8 on the CPU, floats on a GPU.
    pub fn runtime(self) -> Result<Runtime> {
        let device = self.device()?;
        Ok(if device.is_cpu() { Runtime::Int8 } else { Runtime::Float(device) })
    }
}

fn load<T>(path: Option<&Path>, built_in: fn() -> Result<Weights>, build: impl Fn(&Weights) -> Result<T>) -> Result<T> {
    match path {
        Some(path) => build(&Weights::read(path)?).with_context(|| format!("cannot use {}", path.display())),
        None => build(&built_in()?),
    }
}

pub fn load_detector(path: Option<&Path>, runtime: &Runtime) -> Result<Detector> {
    load(path, Detector::built_in_weights, |weights| Detector::new(weights, runtime))
}

pub fn load_embedder(path: Option<&Path>, runtime: &Runtime) -> Result<Embedder> {
    load(path, Embedder::built_in_weights, |weights| Embedder::new(weights, runtime))
}
