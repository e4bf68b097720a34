//! `--device`, and loading the networks onto it.

use crate::config::{ConfigError, ModelFile, Models};
use crate::folders;
use crate::published::Role;
use anyhow::{Context, Result};
use candle_core::Device;
use log::{info, warn};
use reidd_kernels::gpu::Gpu;
use reidd_vision::nn::attributes::AttributeHead;
use reidd_vision::nn::{Runtime, Weights};
use reidd_vision::parity;
use reidd_vision::{Detector, Embedder, OutsideModel, Runtimes, Scaling, is_outside_model};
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
    /// Weights from `reidd train`, an .onnx or .xml model, or a name from `reidd models`, in place of the built-in ones
    #[arg(long, global = true, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// The input that an .onnx or .xml model takes [default: found by trial]
    #[arg(long, global = true, requires = "weights")]
    scaling: Option<Scaling>,
    /// A head from `reidd train attributes`, in place of the built-in one
    #[arg(long, global = true, value_name = "FILE")]
    attributes: Option<PathBuf>,
    #[command(flatten)]
    runtimes: Runtimes,
}

impl ModelArguments {
    /// With the built-in attribute head, and the scaling found by trial.
    pub fn new(weights: Option<PathBuf>, runtimes: Runtimes) -> Self {
        Self { weights, scaling: None, attributes: None, runtimes }
    }

    pub fn detector(&self, runtime: &Runtime) -> Result<Detector> {
        load_detector(&Models { detector: self.file(Role::Detector)?, ..self.rest() }, runtime)
    }

    pub fn embedder(&self, runtime: &Runtime) -> Result<Embedder> {
        load_embedder(&Models { embedder: self.file(Role::Embedder)?, ..self.rest() }, runtime)
    }

    fn file(&self, role: Role) -> Result<Option<ModelFile>, ConfigError> {
        let Some(path) = &self.weights else { return Ok(None) };
        let name = path.to_string_lossy();
        let model = ModelFile::find(&name, path, role, self.scaling);
        model.map(Some).map_err(|why| ConfigError::new(format!("{name} {why}")))
    }

    fn rest(&self) -> Models {
        Models { attributes: self.attributes.clone(), runtimes: self.runtimes.clone(), ..Models::default() }
    }
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use {}", path.display())
}

/// `None` for weights from `reidd train`.
fn outside<'a>(file: &ModelFile, models: &'a Models) -> Option<OutsideModel<'a>> {
    is_outside_model(&file.path).then(|| OutsideModel {
        path: file.path.clone(),
        scaling: file.scaling,
        runtimes: &models.runtimes,
        cache: folders::cache().map(|cache| cache.join("compiled")),
    })
}

pub fn load_detector(models: &Models, runtime: &Runtime) -> Result<Detector> {
    let Some(file) = &models.detector else { return Detector::new(&Detector::built_in_weights()?, runtime) };
    let detector = match outside(file, models) {
        Some(model) => Detector::outside(&model),
        None => Detector::new(&Weights::read(&file.path)?, runtime),
    };
    detector.with_context(|| cannot_use(&file.path))
}

fn built_in_embedder(runtime: &Runtime) -> Result<Embedder> {
    Embedder::new(&Embedder::built_in_weights()?, runtime)
}

fn embedder_with_head(models: &Models, runtime: &Runtime) -> Result<Embedder> {
    let embedder = match &models.embedder {
        None => built_in_embedder(runtime)?,
        Some(file) => {
            let embedder = match outside(file, models) {
                Some(model) => Embedder::outside(&model),
                None => Embedder::new(&Weights::read(&file.path)?, runtime),
            };
            embedder.with_context(|| cannot_use(&file.path))?
        }
    };
    let Some(path) = &models.attributes else { return Ok(embedder) };
    let head = AttributeHead::new(&Weights::read(path)?);
    head.and_then(|head| embedder.with_head(head)).with_context(|| cannot_use(path))
}

pub fn load_embedder(models: &Models, runtime: &Runtime) -> Result<Embedder> {
    let embedder = embedder_with_head(models, runtime)?;
    if embedder.head().is_none() {
        info!("this embedder gives no descriptions; `reidd train attributes --weights` makes a head for it");
    }
    Ok(embedder)
}

/// An outside embedder is slow, so the built-in one does the tracking for it, unless the configuration says otherwise.
#[cfg(feature = "cameras")]
pub fn load_embedder_for_cameras(models: &Models, runtime: &Runtime) -> Result<Embedder> {
    if models.embed_every_crop || !models.embedder.as_ref().is_some_and(|file| is_outside_model(&file.path)) {
        return load_embedder(models, runtime);
    }
    Ok(embedder_with_head(models, runtime)?.with_tracking(built_in_embedder(runtime)?))
}
