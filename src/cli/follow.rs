//! `reidd --cameras`.

use super::device::{DeviceChoice, load_detector, load_embedder};
use crate::config::Config;
use crate::daemon::Daemon;
use crate::store::Store;
use anyhow::{Context, Result};
use log::info;
use std::env;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// Follow people across these cameras, printing events as JSON lines
    #[arg(long, value_name = "FILE", required = true)]
    cameras: Option<PathBuf>,
    /// Folder for the site's state [default for live cameras: $STATE_DIRECTORY, else ~/.local/state/reidd]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Write each camera's tracks to DIR/CAMERA.txt in MOTChallenge form, on exit
    #[arg(long, value_name = "DIR")]
    mot_out: Option<PathBuf>,
}

fn default_state() -> Result<PathBuf> {
    let variable = |name| env::split_paths(&env::var_os(name)?).next().filter(|path| path.is_absolute());
    let user_state = || variable("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
    variable("STATE_DIRECTORY")
        .or_else(|| Some(user_state()?.join("reidd")))
        .context("there is no home folder; give --state")
}

/// Takes standard output for the events alone. Whatever a library prints there goes to standard error instead.
fn reserve_stdout() -> Result<File> {
    let events = std::io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    Ok(events.into())
}

pub fn run(Arguments { cameras, state, mot_out }: Arguments, device: DeviceChoice) -> Result<()> {
    let (stop, config) = (super::stop_flag()?, Config::read(&cameras.unwrap_or_default())?);
    let runtime = device.runtime()?;
    let detector = load_detector(&config.models, &runtime)?;
    let embedder = load_embedder(&config.models, &runtime)?;
    let store = match state {
        Some(folder) => Store::open(&folder),
        None if config.is_all_files() => Store::in_memory(),
        None => Store::open(&default_state()?),
    }?;
    info!("site {}, on {runtime}", store.site);
    Daemon { config, detector, embedder, store, events: reserve_stdout()?, mot_out: mot_out.as_deref(), stop }.run()
}
