//! Users' own models, through ONNX Runtime or OpenVINO. A runtime is loaded only when a model needs it.

mod detector;
mod embedder;
mod layout;
mod onnx;
mod openvino;
mod scaling;
mod test_card;

pub use detector::OutsideDetector;
pub use embedder::OutsideEmbedder;
pub use scaling::Scaling;

use crate::nn::fingerprint;
use anyhow::{Context, Result, bail};
use onnx::Provider;
use std::path::{Path, PathBuf};

/// The longest side of a model's input.
const MAX_SIDE: usize = 4096;
const MAX_BATCH: usize = 256;

/// Where the runtimes are, and what they run on.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Runtimes {
    /// ONNX Runtime's library, for .onnx models [default: $ORT_DYLIB_PATH, else libonnxruntime.so]
    #[arg(long, global = true, value_name = "FILE")]
    pub onnx_runtime: Option<PathBuf>,
    /// What ONNX Runtime runs on
    #[arg(long, global = true, default_value = "cpu")]
    pub onnx_provider: Provider,
    /// OpenVINO's libopenvino_c.so, or its folder, for .xml models [default: $OPENVINO_RUNTIME, else the system's]
    #[arg(long, global = true, value_name = "PATH")]
    pub openvino_runtime: Option<PathBuf>,
    /// What OpenVINO runs on: CPU, GPU, NPU or another of its device names [default: CPU]
    #[arg(long, global = true, value_name = "DEVICE")]
    pub openvino_device: Option<String>,
}

/// A model, and how to run it.
pub struct OutsideModel<'a> {
    pub path: PathBuf,
    /// `None` to find it by trial.
    pub scaling: Option<Scaling>,
    pub runtimes: &'a Runtimes,
    /// Where to keep what is compiled for a GPU.
    pub cache: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Onnx,
    /// An `.xml` file, with its weights in the `.bin` file of the same name.
    OpenVino,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "onnx" => Some(Self::Onnx),
            "xml" => Some(Self::OpenVino),
            _ => None,
        }
    }
}

/// Whether it is named as a model for another runtime, and not as weights from `reidd train`.
pub fn is_outside_model(path: &Path) -> bool {
    Format::of(path).is_some()
}

/// `[images, height, width]`, for the sides of an input that a model leaves free.
#[derive(Clone, Copy)]
struct ShapeProfile {
    least: [usize; 3],
    usual: [usize; 3],
    most: [usize; 3],
}

/// A model's one input: float images, one colour plane after another.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Input {
    /// Images in a run, if the model fixes that.
    batch: Option<usize>,
    /// `[height, width]`, where the model fixes them.
    sides: [Option<usize>; 2],
}

impl Input {
    /// A side that is not above 0 is free.
    fn new(shape: &[i64], is_f32: bool) -> Result<Self> {
        let &[batch, 3 | -1, height, width] = shape else {
            bail!("its input is {shape:?}; export it for 32-bit floats of [batch, 3, height, width]")
        };
        if !is_f32 {
            bail!("its input is not 32-bit floats; export it for those");
        }
        if batch > MAX_BATCH as i64 || height.max(width) > MAX_SIDE as i64 {
            bail!("its input is {shape:?}; the limits are {MAX_BATCH} images and {MAX_SIDE} pixels a side");
        }
        let fixed = |side: i64| usize::try_from(side).ok().filter(|&side| side > 0);
        Ok(Self { batch: fixed(batch), sides: [fixed(height), fixed(width)] })
    }

    /// `[height, width]`, if the model fixes both.
    fn size(self) -> Option<[usize; 2]> {
        self.sides[0].zip(self.sides[1]).map(Into::into)
    }
}

/// A model's first output.
struct Output {
    shape: Vec<usize>,
    values: Vec<f32>,
}

enum Engine {
    Onnx(onnx::Sessions),
    OpenVino(openvino::Requests),
}

struct Model {
    engine: Engine,
    input: Input,
    /// Of its files.
    fingerprint: String,
}

impl Model {
    fn open(model: &OutsideModel, profile: ShapeProfile) -> Result<Self> {
        let OutsideModel { path, runtimes, cache, .. } = model;
        let format = Format::of(path).context("its name ends in neither .onnx nor .xml")?;
        let mut files = vec![std::fs::read(path)?];
        if format == Format::OpenVino {
            let weights = path.with_extension("bin");
            let missing = || format!("its weights must be beside it, in {}", weights.display());
            files.push(std::fs::read(&weights).with_context(missing)?);
        }
        let fingerprint = fingerprint(files);
        // TensorRT would take an engine that was built from other weights under the same file name.
        let cache = cache.as_ref().map(|cache| cache.join(&fingerprint));
        let (engine, input) = match format {
            Format::Onnx => {
                let (sessions, input) = onnx::Sessions::open(path, runtimes, profile, cache.as_deref())?;
                (Engine::Onnx(sessions), input)
            }
            Format::OpenVino => {
                let (requests, input) = openvino::Requests::open(path, runtimes, cache.as_deref())?;
                (Engine::OpenVino(requests), input)
            }
        };
        Ok(Self { engine, input, fingerprint })
    }

    /// `planes` holds images of `[height, width]`. A fixed batch is filled up with blanks, which the output includes.
    fn run(&self, mut planes: Vec<f32>, [height, width]: [usize; 2]) -> Result<Output> {
        let count = self.input.batch.unwrap_or(planes.len() / (3 * height * width));
        planes.resize(count * 3 * height * width, 0.0);
        let shape = [count, 3, height, width];
        match &self.engine {
            Engine::Onnx(sessions) => sessions.run(shape, &planes),
            Engine::OpenVino(requests) => requests.run(shape, &planes),
        }
    }
}
