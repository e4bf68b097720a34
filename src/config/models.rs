//! `[models]`: networks in place of the built-in ones.

use super::table::{ConfigError, Table};
use reidd_vision::OnnxOptions;
use std::path::PathBuf;

pub const KEYS: &[&str] = &["detector", "embedder", "attributes", "onnx_runtime", "onnx_provider"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Models {
    /// Weights from `reidd train`, or an ONNX model.
    pub detector: Option<PathBuf>,
    pub embedder: Option<PathBuf>,
    /// From `reidd train attributes`, for that embedder.
    pub attributes: Option<PathBuf>,
    pub onnx: OnnxOptions,
}

pub fn models(table: &Table) -> Result<Models, ConfigError> {
    let provider = table.get("onnx_provider", r#""cpu", "cuda", "tensorrt" or "openvino""#, |_| true)?;
    Ok(Models {
        detector: table.existing_file("detector")?,
        embedder: table.existing_file("embedder")?,
        attributes: table.existing_file("attributes")?,
        onnx: OnnxOptions { library: table.existing_file("onnx_runtime")?, provider: provider.unwrap_or_default() },
    })
}
