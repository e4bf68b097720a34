//! Users' own models, through an ONNX Runtime that is loaded only when one is named.

mod detector;
mod embedder;

pub use detector::OnnxDetector;
pub use embedder::OnnxEmbedder;

use anyhow::{Context, Result, anyhow, bail};
use ort::environment::Environment;
use ort::session::Session;
use ort::value::{TensorElementType, TensorRef};
use parking_lot::Mutex;
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// The longest side of a model's input.
const MAX_SIDE: usize = 4096;
const MAX_BATCH: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    Cpu,
    Cuda,
    Tensorrt,
    Openvino,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct OnnxOptions {
    /// ONNX Runtime's library, for .onnx weights [default: $ORT_DYLIB_PATH, else libonnxruntime.so]
    #[arg(long = "onnx-runtime", global = true, value_name = "FILE")]
    pub library: Option<PathBuf>,
    /// What ONNX Runtime runs on
    #[arg(long = "onnx-provider", global = true, default_value = "cpu")]
    pub provider: Provider,
}

pub fn is_onnx(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// A model of one input: float images, one colour plane after another.
struct Model {
    path: PathBuf,
    provider: Provider,
    environment: Environment,
    /// Sessions that no thread is using. Each is single-threaded, as the cameras already share out the cores.
    idle: Mutex<Vec<Session>>,
    /// Images in a run, if the model fixes that.
    batch: Option<usize>,
    /// `[height, width]`, if the model fixes that.
    size: Option<[usize; 2]>,
}

/// A model's first output.
struct Output {
    shape: Vec<usize>,
    values: Vec<f32>,
}

/// How RGB bytes become a model's planes.
struct Normalisation {
    /// The byte of a pixel that each plane takes.
    order: [usize; 3],
    mean: [f32; 3],
    std_dev: [f32; 3],
}

impl Normalisation {
    /// Appends an image of `[height, width]`, with `fill` to its right and below it up to the size of `canvas`.
    fn append(&self, pixels: &[u8], [_, width]: [usize; 2], canvas: [usize; 2], fill: u8, planes: &mut Vec<f32>) {
        for plane in 0..3 {
            let start = planes.len();
            let gain = self.std_dev[plane].recip();
            let value = |byte: u8| (f32::from(byte) - self.mean[plane]) * gain;
            planes.resize(start + canvas[0] * canvas[1], value(fill));
            for (line, row) in planes[start..].chunks_mut(canvas[1]).zip(pixels.as_chunks::<3>().0.chunks(width)) {
                for (out, pixel) in line.iter_mut().zip(row) {
                    *out = value(pixel[self.order[plane]]);
                }
            }
        }
    }
}

/// A process may have only one.
fn environment(options: &OnnxOptions) -> Result<Environment> {
    static MADE: Mutex<Option<Environment>> = Mutex::new(None);
    let mut made = MADE.lock();
    if let Some(environment) = &*made {
        return Ok(environment.clone());
    }
    let named = options.library.clone().or_else(|| std::env::var_os("ORT_DYLIB_PATH").map(PathBuf::from));
    let library = match named.filter(|path| !path.as_os_str().is_empty()) {
        Some(path) if path.exists() => std::path::absolute(path)?,
        named => named.unwrap_or_else(|| "libonnxruntime.so".into()),
    };
    let loaded = ort::init_from(library).context(
        "ONNX models need ONNX Runtime 1.20 or later; install it (`pip install onnxruntime` has it in \
         onnxruntime/capi) and name its libonnxruntime.so in [models] onnx_runtime, --onnx-runtime or ORT_DYLIB_PATH",
    )?;
    Ok(made.insert(loaded.with_telemetry(false).build()?).clone())
}

impl Model {
    fn open(path: &Path, options: &OnnxOptions) -> Result<Self> {
        let path = path.to_owned();
        let provider = options.provider;
        let environment = environment(options)?;
        let model = Self { path, provider, environment, idle: Mutex::default(), batch: None, size: None };
        let session = model.session()?;
        let [input] = session.inputs() else {
            bail!("it has {} inputs; export it with the image as its only one", session.inputs().len())
        };
        let fixed = |side: i64| usize::try_from(side).ok().filter(|&side| side > 0);
        let kind = input.dtype().tensor_type();
        let shape = input.dtype().tensor_shape().map(|shape| shape.to_vec());
        let (Some(TensorElementType::Float32), Some(&[batch, 3 | -1, height, width])) = (kind, shape.as_deref()) else {
            bail!("its input is {}; export it for 32-bit floats of [batch, 3, height, width]", input.dtype())
        };
        if batch > MAX_BATCH as i64 || height.max(width) > MAX_SIDE as i64 {
            bail!("its input is {}; the limits are {MAX_BATCH} images and {MAX_SIDE} pixels a side", input.dtype());
        }
        let size = fixed(height).zip(fixed(width)).map(<[usize; 2]>::from);
        Ok(Self { batch: fixed(batch), size, idle: Mutex::new(vec![session]), ..model })
    }

    fn session(&self) -> Result<Session> {
        let (provider, package) = match self.provider {
            Provider::Cpu => (None, ""),
            Provider::Cuda => (Some(ort::ep::CUDA::default().build()), "onnxruntime-gpu"),
            Provider::Tensorrt => (Some(ort::ep::TensorRT::default().build()), "onnxruntime-gpu"),
            Provider::Openvino => (Some(ort::ep::OpenVINO::default().build()), "onnxruntime-openvino"),
        };
        let builder = Session::builder(&self.environment)?.with_intra_threads(1).map_err(|error| anyhow!("{error}"))?;
        let providers = Vec::from_iter(provider.map(|provider| provider.error_on_failure()));
        let mut builder = builder.with_execution_providers(providers).map_err(|error| {
            anyhow!("that provider needs its drivers and the library from the {package} package: {error}")
        })?;
        builder.commit_from_file(&self.path).context("ONNX Runtime cannot load it")
    }

    /// `planes` holds images of `[height, width]`. A fixed batch is filled up with blanks, which the output includes.
    fn run(&self, mut planes: Vec<f32>, [height, width]: [usize; 2]) -> Result<Output> {
        let count = self.batch.unwrap_or(planes.len() / (3 * height * width));
        planes.resize(count * 3 * height * width, 0.0);
        let run = |session: &mut Session| {
            let images = TensorRef::from_array_view(([count, 3, height, width], &planes[..]))?;
            let outputs = session.run(ort::inputs![images])?;
            let (shape, values) = outputs[0].try_extract_tensor::<f32>().context("its output is not 32-bit floats")?;
            Ok(Output { shape: shape.iter().map(|&side| side as usize).collect(), values: values.to_vec() })
        };
        if matches!(self.provider, Provider::Cuda | Provider::Tensorrt) {
            // Another session would be another copy in the GPU's memory.
            return run(&mut self.idle.lock()[0]);
        }
        let idle = self.idle.lock().pop();
        let mut session = idle.map_or_else(|| self.session(), Ok)?;
        let output = run(&mut session);
        self.idle.lock().push(session);
        output
    }
}
