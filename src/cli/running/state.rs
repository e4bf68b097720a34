//! `--state`, for the daemon and for the commands that work on its site.

use super::photos::photo_reader;
use crate::cli::device::DeviceChoice;
use crate::config::{Config, Models};
use anyhow::{Context, Result};
use reidd_site::control::{self, Request};
use reidd_vision::Embedder;
use serde::de::DeserializeOwned;
use std::env;
use std::path::{Path, PathBuf};

/// Where the packaged unit keeps its state.
const SERVICE_STATE: &str = "/var/lib/reidd";

pub fn default_state() -> Result<PathBuf> {
    let variable = |name| env::split_paths(&env::var_os(name)?).next().filter(|path| path.is_absolute());
    let user_state = || variable("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
    variable("STATE_DIRECTORY")
        .or_else(|| Some(user_state()?.join("reidd")))
        .context("there is no home folder; give --state")
}

#[derive(clap::Args)]
pub struct State {
    /// The site's state folder [default: the daemon's default if that exists, else /var/lib/reidd]
    #[arg(long, value_name = "DIR", global = true)]
    state: Option<PathBuf>,
}

impl State {
    pub fn folder(&self) -> Result<PathBuf> {
        let service =
            |own: PathBuf| if own.exists() || !Path::new(SERVICE_STATE).exists() { own } else { SERVICE_STATE.into() };
        self.state.clone().map_or_else(|| default_state().map(service), Ok)
    }

    /// Asks the daemon or, if none runs, the store.
    pub fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.ask_with(None, request)
    }

    /// `config` names the models that read a photo if no daemon runs.
    pub fn ask_with<T: DeserializeOwned>(&self, config: Option<&Path>, request: Request) -> Result<T> {
        let models = config
            .map_or(Ok(Models::default()), |path| Config::read_for_linker(Some(path)).map(|config| config.models))?;
        let by_likeness = matches!(&request, Request::Search(search) if search.likeness.is_some());
        let successor = (by_likeness && models.embedder.is_none()).then_some(Embedder::built_in_fingerprint as _);
        control::ask(&self.folder()?, photo_reader(models, DeviceChoice::Cpu.runtime()?, None), successor, request)
    }
}
