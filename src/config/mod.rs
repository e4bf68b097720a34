//! `cams.toml`.

mod camera;
mod http;
mod models;
mod privacy;
mod sink;
mod site;
mod table;
#[cfg(test)]
mod tests;
mod walk;
mod zones;

pub use models::{ModelFile, Models};
pub use table::ConfigError;

use jiff::tz::TimeZone;
use reidd_camera::settings::{Camera, Source};
use reidd_core::domain::Secret;
use reidd_core::link::Walk;
use reidd_core::zones::Layout;
use reidd_net::http::Http;
use reidd_net::sink::Sink;
use reidd_site::{Privacy, Settings};
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use table::Document;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_CAMERAS: usize = 2000;

#[derive(Debug, Default, PartialEq)]
pub struct Config {
    /// Empty for a linker.
    pub cameras: Vec<Camera>,
    /// Each camera's name and label. Those with `enabled = false` are in neither list.
    pub names: Vec<(String, Option<String>)>,
    pub walks: Vec<Walk>,
    /// By the camera's name.
    pub layouts: BTreeMap<String, Layout>,
    /// `None` for the host's.
    pub time_zone: Option<TimeZone>,
    pub sinks: Vec<Sink>,
    pub http: Http,
    pub privacy: Privacy,
    pub models: Models,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(&read_file(path)?, path)
    }

    /// A linker opens no camera, so it needs none listed, and reads only the names and labels of those that are.
    pub fn read_for_linker(path: Option<&Path>) -> Result<Self, ConfigError> {
        path.map_or(Ok(Self::default()), |path| Self::parse_as(&read_file(path)?, path, false))
    }

    /// `path` names the file in messages, and other paths are relative to it.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        Self::parse_as(text, path, true)
    }

    fn parse_as(text: &str, path: &Path, opens_cameras: bool) -> Result<Self, ConfigError> {
        let document = Document::parse(text, path)?;
        let top = document.top(&["camera", "walk", "zone", "line", "site", "models", "sink", "privacy", "http"])?;
        let mut cameras = Vec::new();
        let mut names: Vec<(String, Option<String>)> = Vec::new();
        let mut listed = Vec::new();
        let mut switched_off = Vec::new();
        for table in top.tables("camera", camera::KEYS)? {
            let name = table.required_text("name", "lobby")?;
            if listed.contains(&name) {
                return Err(table.error("name", "has the name of an earlier camera; give each its own"));
            }
            if listed.len() == MAX_CAMERAS {
                return Err(table.error("name", format!("is one too many; the limit is {MAX_CAMERAS} cameras")));
            }
            listed.push(name);
            if table.flag("enabled")? == Some(false) {
                switched_off.push(name);
                continue;
            }
            if opens_cameras {
                cameras.push(camera::camera(&table)?);
            }
            names.push((name.to_owned(), table.text("label")?.map(str::to_owned)));
        }
        if opens_cameras && cameras.is_empty() {
            let problem = if listed.is_empty() {
                "has no cameras; add [[camera]] with a name and a url"
            } else {
                "has enabled = false on every camera; remove it from one"
            };
            return Err(top.error("camera", problem));
        }
        let known: Vec<_> = names.iter().map(|(name, _)| name.as_str()).collect();
        let mut walks = top.tables("walk", walk::KEYS)?;
        walks.retain(|walk| !walk.names_any("from", &switched_off) && !walk.names_any("to", &switched_off));
        Ok(Self {
            walks: walks.iter().map(|table| walk::walk(table, &known)).collect::<Result<_, _>>()?,
            layouts: zones::layouts(&top, &known, &switched_off)?,
            time_zone: site::time_zone(&top)?,
            sinks: sink::sinks(&top, &listed)?,
            http: http::http(&top)?,
            privacy: match top.table("privacy", privacy::KEYS)? {
                Some(table) => privacy::privacy(&table)?,
                None => Privacy::default(),
            },
            models: match top.table("models", models::KEYS)? {
                Some(table) => models::models(&table)?,
                None => Models::default(),
            },
            cameras,
            names,
        })
    }

    pub fn is_all_files(&self) -> bool {
        !self.cameras.is_empty() && self.cameras.iter().all(|camera| matches!(camera.source, Source::File { .. }))
    }

    /// Says what a reload cannot change of the `running` configuration, if this one would.
    pub fn restart_needed(&self, running: &Self) -> Option<String> {
        let serving = |Http { listen, tls }: &Http| (*listen, tls.is_some());
        let section = if self.models != running.models {
            "[models]"
        } else if serving(&self.http) != serving(&running.http) {
            "[http]"
        } else {
            return None;
        };
        Some(format!("{section} has changed, which takes a restart"))
    }
}

impl From<&Config> for Settings {
    fn from(config: &Config) -> Self {
        Self {
            cameras: config.names.clone(),
            walks: config.walks.clone(),
            privacy: config.privacy,
            time_zone: config.time_zone.clone(),
        }
    }
}

pub fn read_file(path: &Path) -> Result<String, ConfigError> {
    read_text(path).map_err(|error| ConfigError(format!("{}: cannot read it: {error}", path.display())))
}

/// A file that holds a password or a token, with or without the end of its line.
pub fn read_secret(path: &Path) -> std::io::Result<Secret> {
    Ok(Secret(read_text(path)?.trim_end_matches(['\r', '\n']).to_owned()))
}

fn read_text(path: &Path) -> std::io::Result<String> {
    let text = std::io::read_to_string(std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
