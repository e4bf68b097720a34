//! ONNX Runtime.

use super::{Input, Output, Runtimes, ShapeProfile};
use anyhow::{Context, Result, anyhow, bail};
use ort::environment::Environment;
use ort::ep::{CUDA, ExecutionProviderDispatch, OpenVINO, TensorRT};
use ort::session::Session;
use ort::value::{TensorElementType, TensorRef};
use parking_lot::Mutex;
use serde::Deserialize;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    Cpu,
    Cuda,
    Tensorrt,
    Openvino,
}

pub struct Sessions {
    path: PathBuf,
    provider: Provider,
    environment: Environment,
    /// Those that no thread is using. Each is single-threaded, as the cameras already share out the cores.
    idle: Mutex<Vec<Session>>,
}

/// A process may have only one.
fn environment(library: Option<&Path>) -> Result<Environment> {
    static MADE: Mutex<Option<Environment>> = Mutex::new(None);
    let mut made = MADE.lock();
    if let Some(environment) = &*made {
        return Ok(environment.clone());
    }
    let named = library.map(Path::to_owned).or_else(|| std::env::var_os("ORT_DYLIB_PATH").map(PathBuf::from));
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

/// The least, usual and greatest shapes of an input, as TensorRT's provider takes them. `None` if it has only one.
fn tensorrt_shapes(name: &str, input: Input, profile: ShapeProfile) -> Option<[String; 3]> {
    let shape = |[batch, height, width]: [usize; 3]| {
        let [fixed_height, fixed_width] = input.sides;
        let batch = input.batch.unwrap_or(batch);
        format!("{name}:{batch}x3x{}x{}", fixed_height.unwrap_or(height), fixed_width.unwrap_or(width))
    };
    let is_free = input.batch.is_none() || input.size().is_none();
    is_free.then(|| [profile.least, profile.usual, profile.most].map(shape))
}

/// With a profile, one engine serves every size. Without one, each new size would build another, which takes minutes.
fn tensorrt(shapes: Option<[String; 3]>, cache: Option<&Path>) -> Result<TensorRT> {
    let mut provider = TensorRT::default();
    if let Some([least, usual, most]) = shapes {
        provider = provider.with_profile_min_shapes(least).with_profile_opt_shapes(usual).with_profile_max_shapes(most);
    }
    if let Some(cache) = cache {
        std::fs::create_dir_all(cache).with_context(|| format!("cannot make {}", cache.display()))?;
        provider = provider.with_engine_cache(true).with_engine_cache_path(cache.display());
    }
    Ok(provider)
}

impl Sessions {
    pub fn open(
        path: &Path,
        runtimes: &Runtimes,
        profile: ShapeProfile,
        cache: Option<&Path>,
    ) -> Result<(Self, Input)> {
        let environment = environment(runtimes.onnx_runtime.as_deref())?;
        let provider = runtimes.onnx_provider;
        let sessions = Self { path: path.to_owned(), provider, environment, idle: Mutex::default() };
        let mut session = sessions.session()?;
        let [port] = session.inputs() else {
            bail!("it has {} inputs; export it with the image as its only one", session.inputs().len())
        };
        let shape = port.dtype().tensor_shape().map_or(Vec::new(), |shape| shape.to_vec());
        let input = Input::new(&shape, port.dtype().tensor_type() == Some(TensorElementType::Float32))?;
        if provider == Provider::Tensorrt {
            let provider = tensorrt(tensorrt_shapes(port.name(), input, profile), cache)?;
            session = sessions.session_on(Some((provider.build(), "onnxruntime-gpu")))?;
        }
        sessions.idle.lock().push(session);
        Ok((sessions, input))
    }

    fn session(&self) -> Result<Session> {
        self.session_on(match self.provider {
            // TensorRT must be told the input's name and shape, so a session on the CPU comes first, to read them.
            Provider::Cpu | Provider::Tensorrt => None,
            Provider::Cuda => Some((CUDA::default().build(), "onnxruntime-gpu")),
            Provider::Openvino => Some((OpenVINO::default().build(), "onnxruntime-openvino")),
        })
    }

    /// A provider comes with the name of the package that has it.
    fn session_on(&self, provider: Option<(ExecutionProviderDispatch, &str)>) -> Result<Session> {
        let mut builder =
            Session::builder(&self.environment)?.with_intra_threads(1).map_err(|error| anyhow!("{error}"))?;
        if let Some((provider, package)) = provider {
            builder = builder.with_execution_providers([provider.error_on_failure()]).map_err(|error| {
                anyhow!("that provider needs its drivers and the library from the {package} package: {error}")
            })?;
        }
        builder.commit_from_file(&self.path).context("ONNX Runtime cannot load it")
    }

    pub fn run(&self, shape: [usize; 4], planes: &[f32]) -> Result<Output> {
        let run = |session: &mut Session| {
            let outputs = session.run(ort::inputs![TensorRef::from_array_view((shape, planes))?])?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tensorrt_gets_a_range_for_just_the_sides_that_are_free() {
        let profile = ShapeProfile { least: [1, 32, 32], usual: [2, 384, 640], most: [8, 1280, 1280] };
        let shapes = |shape: [i64; 4]| tensorrt_shapes("in", Input::new(&shape, true).unwrap(), profile);
        assert_eq!(shapes([1, 3, -1, -1]).unwrap(), ["in:1x3x32x32", "in:1x3x384x640", "in:1x3x1280x1280"]);
        assert_eq!(shapes([-1, 3, 256, 128]).unwrap(), ["in:1x3x256x128", "in:2x3x256x128", "in:8x3x256x128"]);
        assert_eq!(shapes([1, 3, 416, 416]), None);
    }
}
