//! `reidd link`: edges' reports into the site.

use super::site::Input;
use crate::config::Config;
use anyhow::Result;
use reidd_net::relay::Edges;
use reidd_site::{HealthInputs, Settings, Site};
use std::path::PathBuf;
use std::time::Duration;

pub struct RemoteEdges {
    pub edges: Edges,
    pub config_file: Option<PathBuf>,
}

impl Input for RemoteEdges {
    fn pump(&mut self, site: &Site, timeout: Duration) -> Result<bool> {
        self.edges.pump(site, timeout)
    }

    fn stop(&mut self) {
        self.edges.stop();
    }

    fn reload(&mut self, site: &Site) -> Result<Config> {
        let config = Config::read_for_linker(self.config_file.as_deref())?;
        self.edges.reconfigure(site, Settings::from(&config))?;
        Ok(config)
    }

    fn health_inputs(&mut self, site: &Site) -> Result<HealthInputs> {
        self.edges.health_inputs(site)
    }
}
