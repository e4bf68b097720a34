//! `cams.toml`.

mod address;
mod camera;
mod models;
mod sink;
mod table;
#[cfg(test)]
mod tests;
mod walk;

pub use address::{RtspAddress, Secret};
pub use camera::{Camera, Source, Transport};
pub use models::Models;
pub use sink::{Endpoint, Filter, Format, SigningKey, Sink, SinkKind};
pub use table::ConfigError;

use crate::link::Walk;
use std::io::Read;
use std::path::Path;
use table::Document;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_CAMERAS: usize = 2000;

#[derive(Debug, PartialEq)]
pub struct Config {
    pub cameras: Vec<Camera>,
    pub walks: Vec<Walk>,
    pub models: Models,
    pub sinks: Vec<Sink>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text =
            read_text(path).map_err(|error| ConfigError(format!("{}: cannot read it: {error}", path.display())))?;
        Self::parse(&text, path)
    }

    /// `path` names the file in messages, and other paths are relative to it.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let document = Document::parse(text, path)?;
        let top = document.top(&["camera", "walk", "models", "sink"])?;
        let mut cameras: Vec<Camera> = Vec::new();
        for table in top.tables("camera", camera::KEYS)? {
            let camera = camera::camera(&table)?;
            if cameras.iter().any(|other| other.name == camera.name) {
                return Err(table.error("name", "has the name of an earlier camera; give each its own"));
            }
            if cameras.len() == MAX_CAMERAS {
                return Err(table.error("name", format!("is one too many; the limit is {MAX_CAMERAS} cameras")));
            }
            cameras.push(camera);
        }
        if cameras.is_empty() {
            return Err(top.error("camera", "has no cameras; add [[camera]] with a name and a url"));
        }
        let walks = top.tables("walk", walk::KEYS)?;
        Ok(Self {
            walks: walks.iter().map(|table| walk::walk(table, &cameras)).collect::<Result<_, _>>()?,
            sinks: sink::sinks(&top, &cameras)?,
            cameras,
            models: top.table("models", models::KEYS)?.as_ref().map(models::models).transpose()?.unwrap_or_default(),
        })
    }

    pub fn is_all_files(&self) -> bool {
        self.cameras.iter().all(|camera| matches!(camera.source, Source::File { .. }))
    }
}

fn read_text(path: &Path) -> std::io::Result<String> {
    let text = std::io::read_to_string(std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
