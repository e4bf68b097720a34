//! What other threads may ask about the cameras, without holding them up.

use crate::ingest::Frame;
use crate::settings::{Camera, Source};
use parking_lot::Mutex;
use reidd_core::domain::{CameraId, UNIT};
use reidd_core::status::Intake;
use reidd_core::status::{Analysis, CameraStatus};
use reidd_vision::{Canvas, Mask};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// No frame takes this long, however many cameras it waits behind.
const STUCK: Duration = Duration::from_secs(60);
const SNAPSHOT_QUALITY: u8 = 75;

pub struct View {
    pub(super) source: Source,
    pub(super) ignore: Mask,
    pub(super) intake: Mutex<Intake>,
    pub(super) analysis: Mutex<Analysis>,
    /// The decoder's own buffer, so keeping it copies nothing.
    pub(super) latest: Mutex<Option<Arc<Frame>>>,
    /// Since when a frame has been waiting for a core, or on one.
    pub(super) busy_since: Mutex<Option<Instant>>,
}

impl View {
    pub(super) fn new(camera: &Camera) -> Self {
        let (intake, analysis, latest, busy_since) = Default::default();
        Self { source: camera.source.clone(), ignore: camera.ignore.clone(), intake, analysis, latest, busy_since }
    }

    pub fn intake(&self) -> Intake {
        self.intake.lock().clone()
    }

    pub fn analysis(&self) -> Analysis {
        self.analysis.lock().clone()
    }

    /// The latest analysed frame with its ignored areas blanked, or `None` while the camera is down.
    pub fn still(&self, max_width: usize) -> Option<Canvas> {
        let frame = self.latest.lock().clone()?;
        let [height, width] = frame.picture().size();
        let shown = max_width.clamp(1, width);
        Some(Canvas::of(frame.picture(), UNIT, [(height * shown / width).max(1), shown], &self.ignore))
    }

    /// `still` as a JPEG. It takes some milliseconds of the caller's thread.
    pub fn snapshot(&self, max_width: usize) -> Option<Vec<u8>> {
        self.still(max_width)?.jpeg(SNAPSHOT_QUALITY).ok()
    }
}

/// The cameras that are configured now.
#[derive(Clone, Default)]
pub struct Views(pub(super) Arc<Mutex<BTreeMap<CameraId, Arc<View>>>>);

impl Views {
    pub fn get(&self, camera: CameraId) -> Option<Arc<View>> {
        self.0.lock().get(&camera).cloned()
    }

    pub fn all(&self) -> Vec<(CameraId, Arc<View>)> {
        self.0.lock().iter().map(|(&camera, view)| (camera, view.clone())).collect()
    }

    pub fn is_overloaded(&self) -> bool {
        self.0.lock().values().any(|view| view.intake.lock().overloaded)
    }
}

impl CameraStatus for Views {
    fn cameras(&self) -> Vec<CameraId> {
        self.0.lock().keys().copied().collect()
    }

    fn intake(&self, camera: CameraId) -> Option<Intake> {
        Some(self.get(camera)?.intake())
    }

    fn analysis(&self, camera: CameraId) -> Option<Analysis> {
        Some(self.get(camera)?.analysis())
    }

    fn snapshot(&self, camera: CameraId, max_width: usize) -> Option<Vec<u8>> {
        self.get(camera)?.snapshot(max_width)
    }

    fn is_progressing(&self) -> bool {
        self.0.lock().values().all(|view| view.busy_since.lock().is_none_or(|since| since.elapsed() < STUCK))
    }
}
