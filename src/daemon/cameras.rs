//! Reports from the cameras of this process.

use super::Source;
use crate::config::Config;
use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use reidd_camera::settings::Camera;
use reidd_camera::watch::{Options, Watch};
use reidd_core::domain::CameraId;
use reidd_core::report::Report;
use reidd_core::status::CameraStatus;
use reidd_site::{Outlook, Settings, Site};
use reidd_vision::{Detector, Embedder};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// Reports that share one commit, at most.
const BATCH: usize = 256;

pub struct Cameras {
    // Dropped first, so that no camera waits to report.
    reports: Receiver<Report>,
    watch: Watch,
    config_file: PathBuf,
    recorded: bool,
    /// Of files that could not be played to their end.
    failures: Vec<String>,
}

fn numbered(site: &Site, config: &Config) -> Result<Vec<(CameraId, Camera)>> {
    Ok(site.configure(&Settings::from(config))?.into_iter().zip(config.cameras.iter().cloned()).collect())
}

impl Cameras {
    /// `thumbnails` is false if nobody could ever see them.
    pub fn start(
        site: &Site,
        (config_file, config): (PathBuf, &Config),
        (detector, embedder): (Detector, Arc<Embedder>),
        thumbnails: bool,
    ) -> Result<Self> {
        let recorded = config.is_all_files();
        let options =
            Options { now: site.clock().reader(), recorded, thumbnails: thumbnails && config.privacy.thumbnails };
        let (watch, reports) = Watch::start(detector, embedder, options, numbered(site, config)?)?;
        site.set_views(watch.views());
        Ok(Self { reports, watch, config_file, recorded, failures: Vec::new() })
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.failures.is_empty(), "{}", self.failures.join("; "));
        Ok(())
    }
}

impl Source for Cameras {
    fn pump(&mut self, site: &Site, patience: Duration) -> Result<bool> {
        let reports: Vec<_> = match self.reports.recv_timeout(patience) {
            Ok(first) => [first].into_iter().chain(self.reports.try_iter()).take(BATCH).collect(),
            Err(error) => return Ok(error == RecvTimeoutError::Timeout),
        };
        for report in reports.iter().filter(|_| self.recorded) {
            if let Some(failure) = report.news.broken_file() {
                let camera = site.cameras().into_iter().find(|camera| camera.id == report.camera);
                self.failures.extend(camera.map(|camera| format!("camera {:?}: {failure}", camera.name)));
            }
        }
        site.record(reports, Vec::new()).map(|()| true)
    }

    fn stop(&mut self) {
        self.watch.stop();
    }

    fn reload(&mut self, site: &Site) -> Result<Config> {
        let config = Config::read(&self.config_file)?;
        self.watch.apply(numbered(site, &config)?)?;
        self.watch.set_thumbnails(config.privacy.thumbnails);
        Ok(config)
    }

    fn outlook(&mut self, _: &Site) -> Outlook {
        Outlook { overloaded: self.watch.views().is_overloaded(), ..Outlook::default() }
    }

    fn is_progressing(&self) -> bool {
        self.watch.views().is_progressing()
    }
}
