//! Reports from edges.

use super::Source;
use crate::config::Config;
use anyhow::Result;
use reidd_net::relay::Edges;
use reidd_site::{Outlook, Settings, Site};
use std::path::PathBuf;
use std::time::Duration;

pub struct Relayed {
    pub edges: Edges,
    pub config_file: Option<PathBuf>,
}

impl Source for Relayed {
    fn pump(&mut self, site: &Site, patience: Duration) -> Result<bool> {
        self.edges.pump(site, patience)
    }

    fn stop(&mut self) {
        self.edges.stop();
    }

    fn reload(&mut self, site: &Site) -> Result<Config> {
        let config = Config::read_for_linker(self.config_file.as_deref())?;
        self.edges.reconfigure(site, Settings::from(&config))?;
        Ok(config)
    }

    fn outlook(&mut self, site: &Site) -> Outlook {
        self.edges.outlook(site)
    }

    fn is_progressing(&self) -> bool {
        true
    }
}
