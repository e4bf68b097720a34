//! `reidd import frigate`.

use super::{Entry, printable};
use crate::config::{Config, ConfigError, read_file};
use anyhow::Result;
use log::warn;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Where Frigate offers its cameras again, so that each needs only one connection.
const RESTREAMS: [&str; 2] = ["rtsp://127.0.0.1:8554/", "rtsp://localhost:8554/"];
const VARIABLE_START: &str = "{FRIGATE_";

#[derive(clap::Subcommand)]
pub enum Import {
    /// From Frigate's config.yml. Passwords in it, and in FRIGATE_ variables, are printed
    Frigate {
        #[arg(value_name = "FILE")]
        config: PathBuf,
        /// Frigate's host, for the cameras that it restreams, if reidd runs on another or in a container
        #[arg(long)]
        host: Option<String>,
    },
}

#[derive(Deserialize)]
struct Frigate {
    cameras: BTreeMap<String, Camera>,
    environment_vars: Option<BTreeMap<String, String>>,
    go2rtc: Option<Restreamer>,
}

#[derive(Deserialize)]
struct Restreamer {
    rtsp: Option<RestreamLogin>,
}

#[derive(Deserialize)]
struct RestreamLogin {
    username: Option<String>,
    password: Option<String>,
}

#[derive(Deserialize)]
struct Camera {
    enabled: Option<bool>,
    friendly_name: Option<String>,
    ffmpeg: Ffmpeg,
}

#[derive(Deserialize)]
struct Ffmpeg {
    inputs: Vec<Input>,
}

#[derive(Deserialize)]
struct Input {
    path: String,
    roles: Option<Vec<String>>,
}

impl Frigate {
    /// Fills in `{FRIGATE_NAME}` from the environment, or else from the file. An error is a name that neither has.
    fn expand(&self, text: &str) -> Result<String, String> {
        let Some((before, rest)) = text.split_once(VARIABLE_START) else { return Ok(text.to_owned()) };
        let Some((name, after)) = rest.split_once('}') else { return Ok(text.to_owned()) };
        let name = format!("FRIGATE_{name}");
        let in_file = || self.environment_vars.as_ref()?.get(&name).cloned();
        let value = std::env::var(&name).ok().or_else(in_file).ok_or_else(|| name.clone())?;
        Ok(format!("{before}{value}{}", self.expand(after)?))
    }

    /// The keys that say where a camera's stream is.
    fn address(&self, camera: &Camera, host: Option<&str>) -> Vec<(&'static str, String)> {
        let inputs = &camera.ffmpeg.inputs;
        let detecting = inputs.iter().find(|input| input.roles.iter().flatten().any(|role| role == "detect"));
        let Some(path) = detecting.or(inputs.first()).map(|input| input.path.trim()) else { return Vec::new() };
        let restreamed = RESTREAMS.iter().find_map(|start| path.strip_prefix(start));
        let (Some(host), Some(stream)) = (host, restreamed) else {
            let is_device = path.starts_with("/dev/");
            return vec![("url", if is_device { format!("v4l2://{path}") } else { path.to_owned() })];
        };
        let mut keys = vec![("url", format!("rtsp://{host}:8554/{stream}"))];
        // Only other hosts are asked for it.
        if let Some(login) = self.go2rtc.as_ref().and_then(|restreamer| restreamer.rtsp.as_ref()) {
            keys.extend(login.username.clone().map(|user| ("user", user)));
            keys.extend(login.password.clone().map(|password| ("password", password)));
        }
        keys
    }

    /// A camera that reidd could not use as it stands is switched off, with the reason.
    fn entry(&self, name: &str, camera: &Camera, host: Option<&str>) -> Entry {
        let mut entry = Entry::default();
        entry.set("name", name);
        if let Some(label) = &camera.friendly_name {
            entry.set("label", label.as_str());
        }
        let mut problem = None;
        for (key, text) in self.address(camera, host) {
            let value = self.expand(&text).unwrap_or_else(|variable| {
                problem =
                    Some(format!("camera {name:?} needs {variable}; set that and import again, or type its value in"));
                text
            });
            entry.set(key, value);
        }
        let refusal = || Config::parse(&entry.to_string(), Path::new("")).err().map(|error| error.without_place());
        let problem = problem.or_else(refusal);
        if problem.is_some() || camera.enabled == Some(false) {
            entry.set("enabled", false);
        }
        if let Some(problem) = problem {
            warn!("{}", printable(&problem));
            entry.notes.push(problem);
        }
        entry
    }
}

pub fn run(Import::Frigate { config, host }: Import) -> Result<()> {
    // The line itself is not quoted, since it may hold a password.
    let options = serde_saphyr::options! { with_snippet: false };
    let frigate: Frigate = serde_saphyr::from_str_with_options(&read_file(&config)?, options).map_err(|error| {
        ConfigError::new(format!("{}: it is not a Frigate configuration with cameras: {error}", config.display()))
    })?;
    for (name, camera) in &frigate.cameras {
        writeln!(std::io::stdout(), "{}", frigate.entry(name, camera, host.as_deref()))?;
    }
    Ok(())
}
