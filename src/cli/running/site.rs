//! `reidd link`, and what it shares with `reidd --cameras`: opening a site and its outputs.

use super::photos::Photos;
use super::state::default_state;
use crate::cli::device::{DeviceChoice, load_embedder};
use crate::config::{Config, ConfigError};
use crate::daemon::{self, Outputs, RemoteEdges, SiteRole};
use crate::signals::Signals;
use anyhow::Result;
use log::info;
use reidd_net::http::Listen;
use reidd_net::relay::{Broker, Edges};
use reidd_site::store::Store;
use reidd_site::{MotFiles, Settings, Setup, Site, Timing};
use reidd_vision::Embedder;
use reidd_vision::nn::Runtime;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(clap::Args)]
pub struct SiteArguments {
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
    site: SiteArguments,
    #[command(flatten)]
    broker: Broker,
}

/// Takes standard output for the events alone. Whatever a library prints there goes to standard error instead.
fn reserve_stdout() -> Result<File> {
    let events = std::io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    Ok(events.into())
}

impl SiteArguments {
    /// `resumes` is for tracks that are followed on other machines, and so may outlast this process.
    pub fn open(
        self,
        config: &Config,
        runtime: Runtime,
        embedder: Arc<Embedder>,
        resumes: bool,
    ) -> Result<(Site, Outputs)> {
        let recorded = config.is_all_files();
        let events = reserve_stdout()?;
        let only_events = self.state.is_none() && self.mot_out.is_none() && config.sinks.is_empty();
        let store = match self.state {
            Some(folder) => Store::open(&folder),
            None if recorded => Store::in_memory(),
            None => Store::open(&default_state()?),
        }?;
        info!("site {}, on {runtime}", store.site);
        let setup = Setup {
            timing: if recorded { Timing::Recorded } else { Timing::Live },
            embedder: Arc::new(Photos::new(config.models.clone(), runtime, Some(embedder))),
            mot: self.mot_out.as_deref().map(MotFiles::create).transpose()?,
            settings: Settings::from(config),
            resumes,
        };
        let site = Site::open(store, setup)?;
        let server = reidd_net::http::serve(&site, &config.http, self.listen, !recorded)?;
        Ok((site, Outputs { events, server, only_events }))
    }
}

/// Files cannot be reloaded, so SIGHUP ends a run of them.
pub fn listen_for_signals(config: &Config) -> Result<Signals> {
    let signals = Signals::listen()?;
    if !config.is_all_files() {
        signals.listen_for_reload()?;
    }
    Ok(signals)
}

pub fn link(LinkArguments { cameras, site, broker }: LinkArguments, device: DeviceChoice) -> Result<()> {
    broker.servers().map_err(ConfigError::new)?;
    let config = Config::read_for_linker(cameras.as_deref())?;
    let signals = listen_for_signals(&config)?;
    let runtime = device.runtime()?;
    let embedder = Arc::new(load_embedder(&config.models, &runtime)?);
    let (site, outputs) = site.open(&config, runtime, embedder, true)?;
    let edges = Edges::start(&site, broker, Settings::from(&config))?;
    let input = RemoteEdges { edges, config_file: cameras };
    daemon::run(SiteRole::start(input, site, config, outputs)?, &signals)
}
