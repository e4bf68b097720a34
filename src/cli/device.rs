//! `--device`, and loading the networks onto it.

use crate::config::Models;
use anyhow::{Context, Result};
use candle_core::Device;
use log::{info, warn};
use reidd_kernels::gpu::Gpu;
use reidd_vision::nn::attributes::AttributeHead;
use reidd_vision::nn::{Runtime, Weights};
use reidd_vision::parity;
use reidd_vision::{Detector, Embedder, OnnxOptions, is_onnx};
use std::path::{Path, PathBuf};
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
        Ok(self.runtime()?.device())
    }

    /// int8 on the CPU, or halves on a GPU that has been seen to agree with it.
    pub fn runtime(self) -> Result<Runtime> {
        let open = |index| {
            let gpu = Gpu::open(index).and_then(|gpu| parity::check(&gpu).map(|()| gpu));
            gpu.map(Runtime::Half).with_context(|| format!("cannot use cuda:{index}"))
        };
        match self {
            Self::Cuda(index) => open(index),
            Self::Auto if cfg!(feature = "cuda") => Ok(open(0)
                .inspect(|runtime| info!("took {runtime}, which agrees with the CPU"))
                .inspect_err(|error| warn!("took the CPU: {error:#}"))
                .unwrap_or(Runtime::Int8)),
            Self::Auto | Self::Cpu => Ok(Runtime::Int8),
        }
    }
}

/// Networks in place of the built-in ones.
#[derive(clap::Args)]
pub struct ModelArguments {
    /// Weights from `reidd train`, or an .onnx model, in place of the built-in ones
    #[arg(long, global = true, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// A head from `reidd train attributes`, in place of the built-in one
    #[arg(long, global = true, value_name = "FILE")]
    attributes: Option<PathBuf>,
    #[command(flatten)]
    onnx: OnnxOptions,
}

impl ModelArguments {
    /// The weights serve as whichever network is then loaded.
    pub fn models(&self) -> Models {
        let Self { weights, attributes, onnx } = self;
        Models {
            detector: weights.clone(),
            embedder: weights.clone(),
            attributes: attributes.clone(),
            onnx: onnx.clone(),
        }
    }
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use {}", path.display())
}

pub fn load_detector(models: &Models, runtime: &Runtime) -> Result<Detector> {
    match &models.detector {
        None => Detector::new(&Detector::built_in_weights()?, runtime),
        Some(path) if is_onnx(path) => Detector::onnx(path, &models.onnx).with_context(|| cannot_use(path)),
        Some(path) => Detector::new(&Weights::read(path)?, runtime).with_context(|| cannot_use(path)),
    }
}

pub fn load_embedder(models: &Models, runtime: &Runtime) -> Result<Embedder> {
    let embedder = match &models.embedder {
        None => Embedder::new(&Embedder::built_in_weights()?, runtime),
        Some(path) if is_onnx(path) => Embedder::onnx(path, &models.onnx).with_context(|| cannot_use(path)),
        Some(path) => Embedder::new(&Weights::read(path)?, runtime).with_context(|| cannot_use(path)),
    }?;
    let Some(path) = &models.attributes else {
        if embedder.head().is_none() {
            info!("this embedder gives no descriptions; `reidd train attributes --weights` makes a head for it");
        }
        return Ok(embedder);
    };
    let head = AttributeHead::new(&Weights::read(path)?);
    head.and_then(|head| embedder.with_head(head)).with_context(|| cannot_use(path))
}
