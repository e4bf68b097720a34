//! The two ways to run cameras: `reidd --cameras` and `reidd edge`.

use super::site::{SiteArguments, listen_for_signals};
use super::state::default_state;
use crate::cli::device::{DeviceChoice, load_detector, load_embedder_for_cameras};
use crate::config::{Config, ConfigError};
use crate::daemon::{self, Edge, EdgeOptions, LocalCameras, Networks, SiteRole};
use anyhow::Result;
use reidd_camera::ingest::host_name;
use reidd_net::relay::Broker;
use reidd_vision::nn::Runtime;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Arguments {
    /// Follow people across these cameras, printing events as JSON lines
    #[arg(long, value_name = "FILE", required = true)]
    cameras: Option<PathBuf>,
    #[command(flatten)]
    site: SiteArguments,
}

#[derive(clap::Args)]
pub struct EdgeArguments {
    /// This machine's cameras
    #[arg(long, value_name = "FILE")]
    cameras: PathBuf,
    /// Folder for the edge's id and spool [default, unless every camera is a file: $STATE_DIRECTORY, else ~/.local/state/reidd, with /edge]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// What the linker calls this edge [default: the host's name and the first camera's]
    #[arg(long)]
    name: Option<String>,
    /// The spool's bound. Past it the oldest sightings are lost
    #[arg(long, value_name = "MB", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    spool_megabytes: u32,
    #[command(flatten)]
    broker: Broker,
}

fn load_networks(config: &Config, runtime: &Runtime) -> Result<Networks> {
    let detector = load_detector(&config.models, runtime)?;
    let embedder = Arc::new(load_embedder_for_cameras(&config.models, runtime)?);
    Ok(Networks { detector, embedder })
}

pub fn follow(Arguments { cameras, site }: Arguments, device: DeviceChoice) -> Result<()> {
    let config_file = cameras.unwrap_or_default();
    let config = Config::read(&config_file)?;
    let signals = listen_for_signals(&config)?;
    let runtime = device.runtime()?;
    let networks = load_networks(&config, &runtime)?;
    let (site, outputs) = site.open(&config, runtime, networks.embedder.clone(), false)?;
    let input = LocalCameras::start(&site, config_file, &config, networks, outputs.server.is_some())?;
    daemon::run(SiteRole::start(input, site, config, outputs)?, &signals)
}

pub fn edge(arguments: EdgeArguments, device: DeviceChoice) -> Result<()> {
    arguments.broker.servers().map_err(ConfigError::new)?;
    let config = Config::read(&arguments.cameras)?;
    let signals = listen_for_signals(&config)?;
    let networks = load_networks(&config, &device.runtime()?)?;
    let scratch;
    let state = match arguments.state {
        Some(state) => state,
        None if config.is_all_files() => {
            scratch = tempfile::tempdir()?;
            scratch.path().to_owned()
        }
        None => default_state()?.join("edge"),
    };
    let options = EdgeOptions {
        config_file: arguments.cameras,
        state,
        name: arguments.name.unwrap_or_else(|| format!("{}/{}", host_name(), config.cameras[0].name)),
        spool_bytes: u64::from(arguments.spool_megabytes) * 1_000_000,
        broker: arguments.broker,
    };
    daemon::run(Edge::start(options, config, networks)?, &signals)
}
