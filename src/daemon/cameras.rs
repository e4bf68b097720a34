//! The cameras of this process, whether their reports go to a site or to the relay.

use super::zones::Zones;
use crate::config::Config;
use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use reidd_camera::pipeline::{CameraStates, Options, Pipelines};
use reidd_camera::settings::Camera;
use reidd_core::domain::CameraId;
use reidd_core::report::Report;
use reidd_site::Clock;
use reidd_vision::{Detector, Embedder};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub struct Networks {
    pub detector: Detector,
    pub embedder: Arc<Embedder>,
}

pub struct Cameras {
    // Dropped first, so that no camera waits to report.
    reports: Receiver<Report>,
    pipelines: Pipelines,
    /// Includes the cameras that a reload has removed, whose last reports may still come.
    names: HashMap<CameraId, String>,
    zones: Zones,
    recorded: bool,
    /// Somebody could see thumbnails.
    thumbnails_useful: bool,
    /// Of files that could not be played to their end.
    failures: Vec<String>,
}

fn set_layouts(zones: &mut Zones, config: &Config, cameras: &[(CameraId, Camera)]) {
    for (id, camera) in cameras {
        zones.set_layout(*id, config.layouts.get(&camera.name).cloned().unwrap_or_default());
    }
}

impl Cameras {
    /// `ids` numbers the configuration's cameras.
    pub fn start(
        config: &Config,
        ids: Vec<CameraId>,
        networks: Networks,
        clock: Clock,
        thumbnails_useful: bool,
    ) -> Result<Self> {
        let recorded = config.is_all_files();
        let thumbnails = thumbnails_useful && config.privacy.thumbnails;
        let options = Options { recorded, thumbnails, ..Options::live(clock.reader()) };
        let cameras: Vec<_> = ids.into_iter().zip(config.cameras.clone()).collect();
        let names = cameras.iter().map(|(id, camera)| (*id, camera.name.clone())).collect();
        let mut zones = Zones::default();
        set_layouts(&mut zones, config, &cameras);
        let (pipelines, reports) = Pipelines::start(networks.detector, networks.embedder, options, cameras)?;
        Ok(Self { reports, pipelines, names, zones, recorded, thumbnails_useful, failures: Vec::new() })
    }

    /// Restarts only the cameras that have changed.
    pub fn apply(&mut self, config: &Config, ids: Vec<CameraId>) -> Result<()> {
        let cameras: Vec<_> = ids.into_iter().zip(config.cameras.clone()).collect();
        self.names.extend(cameras.iter().map(|(id, camera)| (*id, camera.name.clone())));
        set_layouts(&mut self.zones, config, &cameras);
        self.pipelines.set_thumbnails(self.thumbnails_useful && config.privacy.thumbnails);
        self.pipelines.apply(cameras)
    }

    /// Up to `limit` reports and what they give rise to, waiting up to `timeout` for the first. `None` once every camera has ended.
    pub fn receive(&mut self, limit: usize, timeout: Duration) -> Option<Vec<Report>> {
        let mut reports = match self.reports.recv_timeout(timeout) {
            Ok(first) => vec![first],
            Err(RecvTimeoutError::Timeout) => return Some(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => return None,
        };
        reports.extend(self.reports.try_iter().take(limit - 1));
        for report in &reports {
            if self.recorded
                && let Some(failure) = report.message.broken_file()
            {
                self.failures.push(format!("camera {:?}: {failure}", self.name(report.camera)));
            }
        }
        Some(reports.into_iter().flat_map(|report| self.zones.expand(report)).collect())
    }

    pub fn name(&self, camera: CameraId) -> &str {
        &self.names[&camera]
    }

    pub fn states(&self) -> CameraStates {
        self.pipelines.states()
    }

    pub fn stop(&self) {
        self.pipelines.stop();
    }

    /// Fails if a file could not be played to its end.
    pub fn finish(&self) -> Result<()> {
        ensure!(self.failures.is_empty(), "{}", self.failures.join("; "));
        Ok(())
    }
}
