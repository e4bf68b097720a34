//! The roles that keep a site, and all that reads it: standard output, the sinks and the API.

use super::printer::Printer;
use super::{Role, Status};
use crate::config::Config;
use anyhow::Result;
use reidd_net::http::Server;
use reidd_net::sink::Sinks;
use reidd_site::{HealthInputs, Site};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

/// Where a site's reports come from: this process's cameras, or edges.
pub trait Input {
    /// Records what has come, waiting up to `timeout` for it. False once no more will.
    fn pump(&mut self, site: &Site, timeout: Duration) -> Result<bool>;

    /// `pump` must still be called until it is false.
    fn stop(&mut self);

    /// Reads the configuration again and applies its own part, or changes nothing.
    fn reload(&mut self, site: &Site) -> Result<Config>;

    fn health_inputs(&mut self, site: &Site) -> Result<HealthInputs>;

    /// Fails if a file could not be played to its end.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

pub struct Outputs {
    /// What was standard output.
    pub events: File,
    pub server: Option<Server>,
    /// Nothing but `events` takes the results.
    pub only_events: bool,
}

pub struct SiteRole<I> {
    input: I,
    site: Site,
    /// As at the start, but for the sinks, which follow each reload.
    config: Config,
    printer: Printer,
    sinks: Sinks,
    /// The cameras that the sinks know of.
    camera_names: Vec<String>,
    server: Option<Server>,
    only_events: bool,
}

fn camera_names(site: &Site) -> Vec<String> {
    site.cameras().into_iter().map(|camera| camera.name).collect()
}

impl<I: Input> SiteRole<I> {
    pub fn start(input: I, site: Site, config: Config, outputs: Outputs) -> Result<Self> {
        reidd_site::control::serve(&site)?;
        let printer = Printer::start(&site, outputs.events)?;
        let camera_names = camera_names(&site);
        let sinks = Sinks::start(&config.sinks, site.id(), &camera_names, site.log().clone(), Arc::new(site.clone()));
        let Outputs { server, only_events, .. } = outputs;
        Ok(Self { input, site, config, printer, sinks, camera_names, server, only_events })
    }

    fn update_sinks(&mut self) {
        self.camera_names = camera_names(&self.site);
        self.sinks.apply(&self.config.sinks, &self.camera_names);
    }
}

impl<I: Input> Role for SiteRole<I> {
    fn pump(&mut self, timeout: Duration) -> Result<bool> {
        self.input.pump(&self.site, timeout)
    }

    fn has_lost_output(&self) -> bool {
        self.config.is_all_files() && self.only_events && self.printer.is_closed()
    }

    fn stop(&mut self) {
        self.input.stop();
    }

    fn reload(&mut self) -> Result<Option<String>> {
        let new = self.input.reload(&self.site)?;
        let certificate_problem = self.server.as_ref().and_then(|server| server.renew(&new.http));
        let problem = new.restart_needed(&self.config).or(certificate_problem);
        self.config.sinks = new.sinks;
        self.update_sinks();
        Ok(problem)
    }

    fn tick(&mut self, status: &Status) -> Result<()> {
        // Edges bring cameras of their own.
        if camera_names(&self.site) != self.camera_names {
            self.update_sinks();
        }
        let mut health_inputs = HealthInputs { sinks: self.sinks.health(), ..self.input.health_inputs(&self.site)? };
        health_inputs.problems.extend(status.config_problem.clone());
        health_inputs.problems.extend(self.printer.problem());
        if !status.stopping {
            self.site.assess(health_inputs)?;
        }
        Ok(())
    }

    fn is_progressing(&self) -> bool {
        self.site.is_progressing()
    }

    fn finish(self, may_wait: &dyn Fn() -> bool) -> Result<()> {
        // Only files wait for their outputs. What a live site has not delivered follows its next start.
        let recorded = self.config.is_all_files();
        let drain = recorded && may_wait();
        let printed = self.printer.finish(drain);
        let delivered = self.sinks.finish(drain);
        drop(self.server);
        self.site.close()?;
        delivered?;
        if recorded {
            printed?;
        }
        self.input.finish()
    }
}
