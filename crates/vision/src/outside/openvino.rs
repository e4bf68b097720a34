//! Intel's OpenVINO runtime.

use super::{Input, Output, Runtimes};
use anyhow::{Context, Result, anyhow, ensure};
use openvino::{CompiledModel, Core, DeviceType, ElementType, InferRequest, RwPropertyKey, Shape, Tensor};
use parking_lot::Mutex;
use std::path::{Path, PathBuf};

const LIBRARY: &str = "libopenvino_c.so";

pub struct Requests {
    /// Those that no thread is using.
    idle: Mutex<Vec<InferRequest>>,
    compiled: Mutex<CompiledModel>,
}

/// The library's name ends in its version, which each upgrade changes, so its folder may be named in its place.
fn library_at(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(std::path::absolute(path)?);
    }
    let files = path.read_dir()?.flatten();
    let libraries = files.filter(|file| file.file_name().to_string_lossy().starts_with(LIBRARY));
    libraries.map(|file| file.path()).max().with_context(|| format!("{} holds no {LIBRARY}", path.display()))
}

fn core(library: Option<&Path>) -> Result<Core> {
    let named = library.map(Path::to_owned).or_else(|| std::env::var_os("OPENVINO_RUNTIME").map(PathBuf::from));
    let load = || {
        match named.filter(|path| !path.as_os_str().is_empty()) {
            Some(path) => openvino_sys::library::load_from(library_at(&path)?),
            None => openvino_sys::library::load(),
        }
        .map_err(|why| anyhow!(why))
    };
    load().context(
        "OpenVINO models need OpenVINO 2025.1 or later; install it (`pip install --no-deps --target /opt/intel \
         openvino`) and name its folder of libraries (/opt/intel/openvino/libs) in [models] openvino_runtime, \
         --openvino-runtime or OPENVINO_RUNTIME",
    )?;
    Ok(Core::new()?)
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("OpenVINO needs paths in UTF-8, which {} is not", path.display()))
}

impl Requests {
    pub fn open(path: &Path, runtimes: &Runtimes, cache: Option<&Path>) -> Result<(Self, Input)> {
        let mut core = core(runtimes.openvino_runtime.as_deref())?;
        let model = core.read_model_from_file(text(path)?, text(&path.with_extension("bin"))?);
        let model = model.context("OpenVINO cannot load it")?;
        let inputs = model.get_inputs_len()?;
        ensure!(inputs == 1, "it has {inputs} inputs; export it with the image as its only one");
        let port = model.get_input_by_index(0)?;
        let shape = port.get_partial_shape()?;
        let sides = shape.get_dimensions().iter().map(|side| if side.is_dynamic() { -1 } else { side.get_min() });
        let input = Input::new(&Vec::from_iter(sides), port.get_element_type()? == ElementType::F32)?;

        let name = runtimes.openvino_device.as_deref().unwrap_or("CPU").to_ascii_uppercase();
        let device = DeviceType::from(name.as_str());
        if device == DeviceType::CPU {
            // One thread for each run, as the cameras already share out the cores.
            let cores = rayon::current_num_threads().to_string();
            let properties = [
                (RwPropertyKey::NumStreams, cores.as_str()),
                (RwPropertyKey::InferenceNumThreads, cores.as_str()),
                (RwPropertyKey::HintEnableCpuPinning, "NO"),
            ];
            core.set_properties(&device, properties)?;
        } else if let Some(cache) = cache {
            // The name of no device stands for all of them.
            core.set_property(&DeviceType::from(""), &RwPropertyKey::CacheDir, text(cache)?)?;
        }
        let compiled = core.compile_model(&model, device).with_context(|| {
            let found = core.available_devices().unwrap_or_default();
            let found = Vec::from_iter(found.iter().map(DeviceType::to_string)).join(", ");
            format!("OpenVINO cannot run it on {name}; the devices that it finds are {found}")
        })?;
        Ok((Self { idle: Mutex::default(), compiled: Mutex::new(compiled) }, input))
    }

    pub fn run(&self, shape: [usize; 4], planes: &[f32]) -> Result<Output> {
        let mut images = Tensor::new(ElementType::F32, &Shape::new(&shape.map(|side| side as i64))?)?;
        images.get_data_mut::<f32>()?.copy_from_slice(planes);
        let idle = self.idle.lock().pop();
        let mut request = idle.map_or_else(|| self.compiled.lock().create_infer_request(), Ok)?;
        request.set_input_tensor(&images)?;
        request.infer()?;

        let tensor = request.get_output_tensor_by_index(0)?;
        ensure!(tensor.get_element_type()? == ElementType::F32, "its output is not 32-bit floats");
        let shape: Vec<_> = tensor.get_shape()?.get_dimensions().iter().map(|&side| side as usize).collect();
        // An empty tensor has no memory to read.
        let values = if shape.contains(&0) { Vec::new() } else { tensor.get_data::<f32>()?.to_vec() };
        self.idle.lock().push(request);
        Ok(Output { shape, values })
    }
}
