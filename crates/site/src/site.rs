//! The daemon's handle on a site. Its methods block until the writer has done what they ask.

use crate::session::{PictureAccess, Session};
use crate::store::{Folder, Store};
use crate::wire::{Caller, Health};
use crate::writer::{Shared, Writer, WriterThread, erased_spans};
use crate::{CameraInfo, Clock, Counts, EventLog, HealthInputs, PhotoEmbedder, Settings, Setup, Timing, queries};
use anyhow::Result;
use parking_lot::Mutex;
use reidd_core::domain::CameraId;
use reidd_core::report::{CameraMessage, Report};
use reidd_core::status::CameraStatus;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// No step of the writer's takes nearly this long.
const STUCK: Duration = Duration::from_secs(15);

/// Cheap to clone. The writer stops when the last is dropped.
#[derive(Clone)]
pub struct Site(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    id: String,
    clock: Clock,
    pub writer: WriterThread,
    pub shared: Arc<Shared>,
    pub embedder: Arc<dyn PhotoEmbedder>,
    pub pictures: Mutex<PictureAccess>,
    /// Set if the cameras are in this process.
    camera_status: OnceLock<Box<dyn CameraStatus>>,
    folder: Option<Arc<Folder>>,
}

impl Site {
    pub fn open(store: Store, setup: Setup) -> Result<Self> {
        let embedder = setup.embedder.clone();
        let id = store.site.clone();
        let folder = store.folder.clone();
        let (writer, renewal) = Writer::open(store, setup)?;
        let clock = writer.clock;
        let shared = writer.shared.clone();
        let writer = WriterThread::start(writer)?;
        renewal.run_in_background(shared.readers.clone(), embedder.clone(), writer.handle())?;
        let pictures = Mutex::default();
        Ok(Self(Arc::new(Parts {
            id,
            clock,
            writer,
            shared,
            embedder,
            pictures,
            camera_status: OnceLock::new(),
            folder,
        })))
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// `None` if the site is in memory.
    pub fn folder(&self) -> Option<&Arc<Folder>> {
        self.0.folder.as_ref()
    }

    /// The site's timeline.
    pub fn clock(&self) -> Clock {
        self.0.clock
    }

    /// The fingerprint of the embedder whose vectors are matched.
    pub fn embedder(&self) -> Result<String> {
        self.0.embedder.fingerprint()
    }

    pub fn log(&self) -> &Arc<EventLog> {
        &self.0.shared.log
    }

    /// The holder of a token, unless it is unknown.
    pub fn authenticate(&self, token: &str) -> Result<Option<Caller>> {
        self.0.shared.readers.read(|reader| reader.token(token)?.map(queries::caller).transpose())
    }

    pub fn session(&self, caller: Caller) -> Session {
        Session::new(self.clone(), caller)
    }

    /// Returns the number of each camera.
    pub fn configure(&self, settings: &Settings) -> Result<Vec<CameraId>> {
        let settings = settings.clone();
        self.0.writer.call(move |writer| writer.configure(&settings))
    }

    /// For a camera that is not configured.
    pub fn number_camera(&self, name: &str) -> Result<CameraId> {
        let name = name.to_owned();
        self.0.writer.call(move |writer| Ok(writer.number_cameras(&[&name])?[0]))
    }

    pub fn set_timing(&self, timing: Timing) -> Result<()> {
        self.0.writer.call(move |writer| {
            writer.set_timing(timing);
            Ok(())
        })
    }

    /// Links, and makes the result durable, in one commit with the `notes`.
    pub fn record(&self, reports: impl IntoIterator<Item = Report>, notes: Vec<(String, String)>) -> Result<()> {
        let reports = Vec::from_iter(reports);
        self.0.writer.call(move |writer| writer.record(reports, &notes))
    }

    /// Takes out the sightings that an erasure would have reached if they had come in time.
    pub fn drop_erased(&self, reports: &mut [Report]) -> Result<()> {
        let spans = erased_spans(self.log())?;
        for report in reports {
            if let CameraMessage::Tracks { step, .. } = &mut report.message {
                step.sightings.retain(|seen| {
                    !spans.iter().any(|span| span.includes(seen.key.camera, seen.first.time, seen.last.time))
                });
            }
        }
        Ok(())
    }

    /// Works out the health and, on a live site, sends `health.changed` or a `heartbeat` when one is due.
    pub fn assess(&self, health_inputs: HealthInputs) -> Result<()> {
        self.0.writer.call(move |writer| writer.assess(health_inputs))
    }

    /// As of the last `assess`.
    pub fn health(&self) -> Health {
        self.0.shared.status.lock().health.clone()
    }

    /// Whether the last commit reached the disk.
    pub fn is_durable(&self) -> bool {
        self.0.shared.status.lock().durable
    }

    /// False if the writer is stuck, or a frame has long been waiting for analysis.
    pub fn is_progressing(&self) -> bool {
        let writer_seen = self.0.shared.status.lock().writer_seen;
        writer_seen.elapsed() < STUCK && self.camera_status().is_none_or(CameraStatus::is_progressing)
    }

    pub fn counts(&self) -> Result<Counts> {
        self.0.writer.call(|writer| Ok(writer.counts()))
    }

    pub fn cameras(&self) -> Vec<CameraInfo> {
        self.0.shared.status.lock().cameras.values().cloned().collect()
    }

    /// For cameras on other machines, which were up when this process last ran. It sends no event.
    pub fn assume_up(&self, cameras: impl Iterator<Item = CameraId>) {
        for id in cameras {
            if let Some(camera) = self.0.shared.status.lock().cameras.get_mut(&id) {
                camera.up = true;
            }
        }
    }

    /// Snapshots and each camera's counters, if the cameras are in this process.
    pub fn camera_status(&self) -> Option<&dyn CameraStatus> {
        self.0.camera_status.get().map(Box::as_ref)
    }

    pub fn set_camera_status(&self, cameras: impl CameraStatus + 'static) {
        self.0.camera_status.get_or_init(|| Box::new(cameras));
    }

    /// For benchmarks and tests: moves the retention clock on, and returns once what is then due has expired.
    pub fn age_by(&self, seconds: f32) -> Result<()> {
        self.0.writer.call(move |writer| writer.age_by(seconds))
    }

    /// Saves all that is not yet saved, and stops the writer.
    pub fn close(&self) -> Result<()> {
        self.0.writer.call(Writer::close)
    }
}
