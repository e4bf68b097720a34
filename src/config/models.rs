//! `[models]`: networks in place of the built-in ones.

use super::table::{ConfigError, Table};
use crate::published::{Published, Role};
use reidd_vision::{Runtimes, Scaling, is_outside_model};
use std::path::{Path, PathBuf};

pub const KEYS: &[&str] = &[
    "detector",
    "detector_scaling",
    "embedder",
    "embedder_scaling",
    "embed_every_crop",
    "attributes",
    "onnx_runtime",
    "onnx_provider",
    "openvino_runtime",
    "openvino_device",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Models {
    pub detector: Option<ModelFile>,
    pub embedder: Option<ModelFile>,
    /// An outside embedder serves the tracker too, so that the built-in one is not run.
    pub embed_every_crop: bool,
    /// From `reidd train attributes`, for that embedder.
    pub attributes: Option<PathBuf>,
    pub runtimes: Runtimes,
}

/// Weights from `reidd train`, or an outside model.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    pub path: PathBuf,
    /// Of an outside model's input, if that is known.
    pub scaling: Option<Scaling>,
}

impl ModelFile {
    /// The file at `path` or, if there is none, the published model of that `name`. An error says why not, and
    /// completes the sentence "... names NAME, which ...".
    pub fn find(name: &str, path: &Path, role: Role, scaling: Option<Scaling>) -> Result<Self, String> {
        match Published::named(name).filter(|_| !path.is_file()) {
            Some(model) => Ok(Self { path: model.file_for(role)?, scaling: scaling.or(Some(model.scaling)) }),
            None => Ok(Self { path: path.to_owned(), scaling }),
        }
    }
}

pub fn models(table: &Table) -> Result<Models, ConfigError> {
    let embedder = model_file(table, Role::Embedder)?;
    if !embedder.as_ref().is_some_and(|model| is_outside_model(&model.path)) {
        table.refuse(&["embed_every_crop"], "has no ONNX or OpenVINO embedder")?;
    }
    Ok(Models {
        detector: model_file(table, Role::Detector)?,
        embedder,
        embed_every_crop: table.flag("embed_every_crop")?.unwrap_or(false),
        attributes: table.existing_file("attributes")?,
        runtimes: runtimes(table)?,
    })
}

fn model_file(table: &Table, role: Role) -> Result<Option<ModelFile>, ConfigError> {
    let key = role.key();
    let scaling_key = format!("{key}_scaling");
    let scaling = table.get(&scaling_key, r#""imagenet", "rgb-1", "rgb-255" or "bgr-255""#, |_| true)?;
    let find = |name: &str| {
        let model = ModelFile::find(name, &table.resolve(name), role, scaling);
        let model = model.map_err(|why| table.error(key, format!("names {name}, which {why}")))?;
        if !model.path.is_file() {
            let problem = format!(
                "names {}, which is neither a file nor a name in `reidd models list`; {key} is relative to this \
                 file's folder",
                model.path.display()
            );
            return Err(table.error(key, problem));
        }
        Ok(model)
    };
    let model = table.text(key)?.map(str::trim).map(find).transpose()?;
    if !model.as_ref().is_some_and(|model| is_outside_model(&model.path)) {
        table.refuse(&[&scaling_key], &format!("has no ONNX or OpenVINO {key}"))?;
    }
    Ok(model)
}

fn runtimes(table: &Table) -> Result<Runtimes, ConfigError> {
    let provider = table.get("onnx_provider", r#""cpu", "cuda", "tensorrt" or "openvino""#, |_| true)?;
    let openvino_runtime = table.text("openvino_runtime")?.map(|path| table.resolve(path.trim()));
    if let Some(path) = openvino_runtime.as_ref().filter(|path| !path.exists()) {
        let problem = format!("names {}, which is not there; name the folder of libopenvino_c.so", path.display());
        return Err(table.error("openvino_runtime", problem));
    }
    Ok(Runtimes {
        onnx_runtime: table.existing_file("onnx_runtime")?,
        onnx_provider: provider.unwrap_or_default(),
        openvino_runtime,
        openvino_device: table.text("openvino_device")?.map(|device| device.trim().to_owned()),
    })
}
