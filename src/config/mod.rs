//! `cams.toml`.

mod address;
mod table;
#[cfg(test)]
mod tests;

pub use address::{RtspAddress, Secret};
pub use table::ConfigError;

use crate::domain::CameraId;
use crate::link::Walk;
use std::io::Read;
use std::path::{Path, PathBuf};
use table::{Document, Table};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_CAMERAS: usize = 2000;
const MAX_NAME_BYTES: usize = 200;

#[derive(Debug, PartialEq)]
pub struct Config {
    pub cameras: Vec<Camera>,
    pub walks: Vec<Walk>,
    pub detector_weights: Option<PathBuf>,
    pub embedder_weights: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Camera {
    pub name: String,
    pub label: Option<String>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Rtsp { address: RtspAddress, transport: Transport },
    File { path: PathBuf, start_time: Option<jiff::Timestamp> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Tcp,
    Udp,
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
        let top = document.top(&["camera", "walk", "models"])?;
        let mut cameras: Vec<Camera> = Vec::new();
        let keys = ["name", "label", "url", "user", "password", "password_file", "transport", "start_time"];
        for table in top.tables("camera", &keys)? {
            let camera = camera(&table)?;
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
        let walks = top.tables("walk", &["from", "to", "shortest_seconds"])?;
        let models = top.table("models", &["detector", "embedder"])?;
        let weights = |key| models.as_ref().map_or(Ok(None), |models| models.existing_file(key));
        Ok(Self {
            walks: walks.iter().map(|table| walk(table, &cameras)).collect::<Result<_, _>>()?,
            cameras,
            detector_weights: weights("detector")?,
            embedder_weights: weights("embedder")?,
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

fn camera(table: &Table) -> Result<Camera, ConfigError> {
    let name = table.required_text("name", "lobby")?;
    if name.len() > MAX_NAME_BYTES || name.chars().any(char::is_control) {
        return Err(
            table.error("name", format!("needs a name of at most {MAX_NAME_BYTES} bytes, with no control characters"))
        );
    }
    let url = table.required_text("url", "rtsp://...")?.trim();
    let source = match url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
        Some("rtsp" | "rtsps") => rtsp_source(table, url)?,
        Some(_) => {
            return Err(table.error("url", "has a url of another kind; use rtsp://, rtsps:// or a video file's path"));
        }
        // Such a url may hold a password, so it must not be quoted as a missing file's name.
        None if !table.resolve(url).exists() && (url.contains('@') || url.to_ascii_lowercase().starts_with("rtsp")) => {
            return Err(table.error("url", "has a url that is not a file; start a camera's with rtsp://"));
        }
        None => {
            table.refuse(&["user", "password", "password_file", "transport"], "is a file")?;
            Source::File {
                path: table.existing_file("url")?.unwrap_or_default(),
                start_time: table.time("start_time")?,
            }
        }
    };
    Ok(Camera { name: name.to_owned(), label: table.text("label")?.map(str::to_owned), source })
}

fn rtsp_source(table: &Table, url: &str) -> Result<Source, ConfigError> {
    table.refuse(&["start_time"], "is live")?;
    let password = match table.existing_file("password_file")? {
        Some(path) => {
            table.refuse(&["password"], "has a password_file")?;
            let text = read_text(&path)
                .map_err(|error| table.error("password_file", format!("cannot read {}: {error}", path.display())))?;
            Some(text.trim_end_matches(['\r', '\n']).to_owned())
        }
        None => table.text("password")?.map(str::to_owned),
    };
    let address = RtspAddress::parse(url, table.text("user")?, password.map(Secret))
        .map_err(|problem| table.error("url", problem))?;
    let transport = match table.text("transport")?.map(str::to_ascii_lowercase).as_deref() {
        None | Some("tcp") => Transport::Tcp,
        Some("udp") => Transport::Udp,
        Some(_) => return Err(table.error("transport", "has an unknown transport; use \"tcp\" or \"udp\"")),
    };
    Ok(Source::Rtsp { address, transport })
}

fn walk(table: &Table, cameras: &[Camera]) -> Result<Walk, ConfigError> {
    let end = |key| {
        let name = table.required_text(key, &cameras[0].name)?;
        let found = cameras.iter().position(|camera| camera.name == name).map(CameraId);
        found.ok_or_else(|| table.error(key, format!("names {name:?}, but no camera has that name")))
    };
    let between = [end("from")?, end("to")?];
    if between[0] == between[1] {
        return Err(table.error("to", "ends where it starts; name two cameras"));
    }
    Ok(Walk { between, shortest: table.seconds("shortest_seconds")? })
}
