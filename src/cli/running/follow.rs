//! The three ways to run: `reidd --cameras`, `reidd edge` and `reidd link`.

use super::photos::photo_reader;
use super::state::default_state;
use crate::cli::device::{DeviceChoice, load_embedder};
use crate::config::{Config, ConfigError};
use crate::daemon::{Daemon, Relayed};
use crate::signals::Signals;
use anyhow::Result;
use log::info;
use reidd_net::http::Listen;
use reidd_net::relay::{Broker, Edges};
use reidd_site::MotFiles;
use reidd_site::store::Store;
use reidd_site::{Settings, Setup, Site, Timing};
use reidd_vision::Embedder;
use reidd_vision::nn::Runtime;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
#[cfg(feature = "cameras")]
use {
    crate::cli::device::load_detector,
    crate::daemon::{Cameras, Edge},
    anyhow::Context,
    reidd_site::store::Folder,
};

#[cfg(feature = "cameras")]
#[derive(clap::Args)]
pub struct Arguments {
    /// Follow people across these cameras, printing events as JSON lines
    #[arg(long, value_name = "FILE", required = true)]
    cameras: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
struct Outputs {
    /// Folder for the site's state [default, unless every camera is a file: $STATE_DIRECTORY, else ~/.local/state/reidd]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Write each camera's tracks to DIR/CAMERA.txt in MOTChallenge form, on exit
    #[arg(long, value_name = "DIR")]
    mot_out: Option<PathBuf>,
    /// Serve the API and the console here, or "off" [default, unless every camera is a file: 127.0.0.1:7343]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
}

#[derive(clap::Args)]
pub struct LinkArguments {
    /// Sinks, privacy, walks and models. Cameras need be listed only to be named there, and need no url
    #[arg(long, value_name = "FILE", visible_alias = "config")]
    cameras: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    broker: Broker,
}

#[cfg(feature = "cameras")]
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

/// Takes standard output for the events alone. Whatever a library prints there goes to standard error instead.
fn reserve_stdout() -> Result<File> {
    let events = std::io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    Ok(events.into())
}

impl Outputs {
    /// `resumes` is for tracks that are followed on other machines, and so may outlast this process.
    fn daemon(
        self,
        config: Config,
        runtime: Runtime,
        embedder: Arc<Embedder>,
        signals: Signals,
        resumes: bool,
    ) -> Result<Daemon> {
        let (recorded, events) = (config.is_all_files(), reserve_stdout()?);
        let has_other_output = self.state.is_some() || self.mot_out.is_some() || !config.sinks.is_empty();
        let store = match self.state {
            Some(folder) => Store::open(&folder),
            None if recorded => Store::in_memory(),
            None => Store::open(&default_state()?),
        }?;
        info!("site {}, on {runtime}", store.site);
        let setup = Setup {
            timing: if recorded { Timing::Recorded } else { Timing::Live },
            embedder: Some(embedder.fingerprint()),
            photos: photo_reader(config.models.clone(), runtime, Some(embedder)),
            mot: self.mot_out.as_deref().map(MotFiles::create).transpose()?,
            settings: Settings::from(&config),
            resumes: Some(resumes),
        };
        let site = Site::open(store, setup)?;
        let server = reidd_net::http::serve(&site, &config.http, self.listen, !recorded)?;
        Ok(Daemon { site, config, signals, events, server, recorded, has_other_output })
    }
}

fn listen(config: &Config) -> Result<Signals> {
    let signals = Signals::listen()?;
    if !config.is_all_files() {
        signals.listen_for_reload()?;
    }
    Ok(signals)
}

#[cfg(feature = "cameras")]
pub fn run(Arguments { cameras, outputs }: Arguments, device: DeviceChoice) -> Result<()> {
    let config_file = cameras.unwrap_or_default();
    let config = Config::read(&config_file)?;
    let (signals, runtime) = (listen(&config)?, device.runtime()?);
    let networks = (load_detector(&config.models, &runtime)?, Arc::new(load_embedder(&config.models, &runtime)?));
    let daemon = outputs.daemon(config, runtime, networks.1.clone(), signals, false)?;
    let thumbnails = daemon.site.folder().is_some() || daemon.server.is_some();
    let mut cameras = Cameras::start(&daemon.site, (config_file, &daemon.config), networks, thumbnails)?;
    daemon.run(&mut cameras).and(cameras.finish())
}

pub fn link(LinkArguments { cameras, outputs, broker }: LinkArguments, device: DeviceChoice) -> Result<()> {
    broker.servers().map_err(ConfigError::new)?;
    let config = Config::read_for_linker(cameras.as_deref())?;
    let (signals, runtime, settings) = (listen(&config)?, device.runtime()?, Settings::from(&config));
    let embedder = Arc::new(load_embedder(&config.models, &runtime)?);
    let daemon = outputs.daemon(config, runtime, embedder, signals, true)?;
    let edges = Edges::start(&daemon.site, broker, settings)?;
    daemon.run(&mut Relayed { edges, config_file: cameras })
}

#[cfg(feature = "cameras")]
pub fn edge(
    EdgeArguments { cameras, state, name, spool_megabytes, broker }: EdgeArguments,
    device: DeviceChoice,
) -> Result<()> {
    broker.servers().map_err(ConfigError::new)?;
    let config = Config::read(&cameras)?;
    let (signals, runtime) = (listen(&config)?, device.runtime()?);
    let (detector, embedder) = (load_detector(&config.models, &runtime)?, load_embedder(&config.models, &runtime)?);
    let scratch = (state.is_none() && config.is_all_files()).then(tempfile::tempdir).transpose()?;
    let chosen = state.or(scratch.as_ref().map(|scratch| scratch.path().to_owned()));
    let state = chosen.map_or_else(|| default_state().map(|state| state.join("edge")), Ok)?;
    let folder = Folder::claim(&state).with_context(|| format!("cannot use the state folder {}", state.display()))?;
    let host = || format!("{}/{}", reidd_camera::ingest::host_name(), config.cameras[0].name);
    let (name, spool_bytes) = (name.unwrap_or_else(host), u64::from(spool_megabytes) * 1_000_000);
    Edge { config_file: cameras, config, broker, folder, name, spool_bytes, signals }.run(detector, Arc::new(embedder))
}
