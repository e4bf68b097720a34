//! `reidd --cameras`: this machine's cameras into its own site.

use super::cameras::{Cameras, Networks};
use super::site::Input;
use crate::config::Config;
use anyhow::Result;
use reidd_site::{HealthInputs, Settings, Site};
use std::path::PathBuf;
use std::time::Duration;

/// The most reports that share one commit.
const BATCH: usize = 256;

pub struct LocalCameras {
    cameras: Cameras,
    config_file: PathBuf,
}

impl LocalCameras {
    pub fn start(
        site: &Site,
        config_file: PathBuf,
        config: &Config,
        networks: Networks,
        has_api: bool,
    ) -> Result<Self> {
        let ids = site.configure(&Settings::from(config))?;
        let thumbnails_useful = has_api || site.folder().is_some();
        let cameras = Cameras::start(config, ids, networks, site.clock(), thumbnails_useful)?;
        site.set_camera_status(cameras.states());
        Ok(Self { cameras, config_file })
    }
}

impl Input for LocalCameras {
    fn pump(&mut self, site: &Site, timeout: Duration) -> Result<bool> {
        let Some(reports) = self.cameras.receive(BATCH, timeout) else { return Ok(false) };
        if !reports.is_empty() {
            site.record(reports, Vec::new())?;
        }
        Ok(true)
    }

    fn stop(&mut self) {
        self.cameras.stop();
    }

    fn reload(&mut self, site: &Site) -> Result<Config> {
        let config = Config::read(&self.config_file)?;
        let ids = site.configure(&Settings::from(&config))?;
        self.cameras.apply(&config, ids)?;
        Ok(config)
    }

    fn health_inputs(&mut self, _: &Site) -> Result<HealthInputs> {
        Ok(HealthInputs { overloaded: self.cameras.states().is_overloaded(), ..HealthInputs::default() })
    }

    fn finish(&self) -> Result<()> {
        self.cameras.finish()
    }
}
