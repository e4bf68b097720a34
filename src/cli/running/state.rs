//! `--state`, for the daemon and for the commands that work on its site.

use super::photos::Photos;
use crate::cli::device::DeviceChoice;
use crate::config::{Config, Models};
use crate::folders;
use anyhow::{Context, Result};
use reidd_site::control::{self, Request};
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Where the packaged unit keeps its state.
const SERVICE_STATE: &str = "/var/lib/reidd";

pub fn default_state() -> Result<PathBuf> {
    let folder = folders::from_variable("STATE_DIRECTORY").or_else(folders::state);
    folder.context("there is no home folder; give --state")
}

#[derive(clap::Args)]
pub struct State {
    /// The site's state folder [default: the daemon's default if that exists, else /var/lib/reidd]
    #[arg(long, value_name = "DIR", global = true)]
    state: Option<PathBuf>,
}

impl State {
    pub fn folder(&self) -> Result<PathBuf> {
        if let Some(chosen) = &self.state {
            return Ok(chosen.clone());
        }
        let own = default_state()?;
        Ok(if own.exists() || !Path::new(SERVICE_STATE).exists() { own } else { SERVICE_STATE.into() })
    }

    /// Asks the daemon or, if none runs, the store.
    pub fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.ask_with(None, request)
    }

    /// `config` names the models that read a photo if no daemon runs.
    pub fn ask_with<T: DeserializeOwned>(&self, config: Option<&Path>, request: Request) -> Result<T> {
        let models = match config {
            Some(path) => Config::read_for_linker(Some(path))?.models,
            None => Models::default(),
        };
        let photos = Photos::new(models, DeviceChoice::Cpu.runtime()?, None);
        control::ask(&self.folder()?, Arc::new(photos), request)
    }
}
