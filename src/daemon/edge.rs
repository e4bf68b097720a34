//! `reidd edge`: this machine's cameras into the relay.

use super::cameras::{Cameras, Networks};
use super::{Role, Status};
use crate::config::Config;
use anyhow::{Context, Result};
use log::warn;
use reidd_core::domain::CameraId;
use reidd_core::report::Report;
use reidd_core::status::CameraStatus;
use reidd_net::relay::{Broker, EdgeSettings, Sender};
use reidd_site::Clock;
use reidd_site::store::Folder;
use reidd_vision::Embedder;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// What a stopping edge gives the broker. The rest stays in the spool.
const LAST_WAIT: Duration = Duration::from_millis(1500);

pub struct EdgeOptions {
    pub config_file: PathBuf,
    pub state: PathBuf,
    pub name: String,
    pub spool_bytes: u64,
    pub broker: Broker,
}

pub struct Edge {
    cameras: Cameras,
    sender: Sender,
    config_file: PathBuf,
    /// As at the start.
    config: Config,
    /// Every camera's name so far. Its place is its id, which it keeps through reloads.
    known_names: Vec<String>,
    stopping: bool,
    /// Keeps other processes out of the state folder.
    _folder: Folder,
}

fn camera_ids(known_names: &mut Vec<String>, config: &Config) -> Vec<CameraId> {
    let mut ids = Vec::new();
    for camera in &config.cameras {
        let place = known_names.iter().position(|name| *name == camera.name).unwrap_or(known_names.len());
        if place == known_names.len() {
            known_names.push(camera.name.clone());
        }
        ids.push(CameraId(place));
    }
    ids
}

impl Edge {
    pub fn start(options: EdgeOptions, config: Config, networks: Networks) -> Result<Self> {
        let clock = Clock::start();
        let embedder = networks.embedder.fingerprint();
        let settings = EdgeSettings {
            name: options.name,
            embedder_is_built_in: embedder == Embedder::built_in_fingerprint()?,
            embedder,
            cameras: config.names.clone(),
            recorded: config.is_all_files(),
            spool_bytes: options.spool_bytes,
        };
        let unusable = || format!("cannot use the state folder {}", options.state.display());
        let folder = Folder::claim(&options.state).with_context(unusable)?;
        let sender = Sender::start(&folder, options.broker, settings, clock).with_context(unusable)?;
        sender.configure(config.names.clone(), config.privacy);

        let mut known_names = Vec::new();
        let cameras = Cameras::start(&config, camera_ids(&mut known_names, &config), networks, clock, true)?;
        let config_file = options.config_file;
        Ok(Self { cameras, sender, config_file, config, known_names, stopping: false, _folder: folder })
    }
}

impl Role for Edge {
    fn pump(&mut self, timeout: Duration) -> Result<bool> {
        // Files can wait for room; live cameras cannot.
        if self.config.is_all_files() && !self.stopping && self.sender.is_full() {
            std::thread::sleep(timeout);
            return Ok(true);
        }
        // One at a time, since the spool may fill with any of them.
        let Some(reports) = self.cameras.receive(1, timeout) else { return Ok(false) };
        for Report { camera, time, message } in reports {
            self.sender.report(self.cameras.name(camera), time, message)?;
        }
        Ok(true)
    }

    fn has_lost_output(&self) -> bool {
        self.sender.has_failed()
    }

    fn stop(&mut self) {
        self.stopping = true;
        self.cameras.stop();
    }

    fn reload(&mut self) -> Result<Option<String>> {
        let new = Config::read(&self.config_file)?;
        self.sender.configure(new.names.clone(), new.privacy);
        self.cameras.apply(&new, camera_ids(&mut self.known_names, &new))?;
        Ok(new.restart_needed(&self.config))
    }

    fn tick(&mut self, _: &Status) -> Result<()> {
        self.sender.keep_up(self.cameras.states().is_overloaded());
        Ok(())
    }

    fn is_progressing(&self) -> bool {
        self.cameras.states().is_progressing()
    }

    fn finish(self, may_wait: &dyn Fn() -> bool) -> Result<()> {
        let recorded = self.config.is_all_files();
        let began = Instant::now();
        let delivered = self.sender.finish(|| (recorded && may_wait()) || began.elapsed() < LAST_WAIT)?;
        if !delivered {
            warn!("the broker is away, so some sightings stay in the spool");
        }
        self.cameras.finish()
    }
}
