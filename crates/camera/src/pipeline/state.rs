//! What other threads may ask about the cameras, without holding them up.

use crate::ingest::Frame;
use crate::settings::Camera;
use parking_lot::Mutex;
use reidd_core::domain::{CameraId, UNIT};
use reidd_core::status::IngestStats;
use reidd_core::status::{AnalysisStats, CameraStatus};
use reidd_vision::Canvas;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// No frame takes this long, however many cameras it waits behind.
const STUCK: Duration = Duration::from_secs(60);
const SNAPSHOT_QUALITY: u8 = 75;

pub struct CameraState {
    pub(super) camera: Camera,
    pub(super) ingest_stats: Mutex<IngestStats>,
    pub(super) analysis: Mutex<AnalysisStats>,
    /// The decoder's own buffer, so keeping it copies nothing. `None` while the camera is down.
    pub(super) latest_frame: Mutex<Option<Arc<Frame>>>,
    /// Since when a frame has been waiting for a core, or on one.
    pub(super) busy_since: Mutex<Option<Instant>>,
    /// Since when the analysis of every frame has failed.
    pub(super) failing_since: Mutex<Option<Instant>>,
}

impl CameraState {
    pub(super) fn new(camera: Camera) -> Self {
        Self {
            camera,
            ingest_stats: Mutex::default(),
            analysis: Mutex::default(),
            latest_frame: Mutex::default(),
            busy_since: Mutex::default(),
            failing_since: Mutex::default(),
        }
    }

    pub fn ingest_stats(&self) -> IngestStats {
        self.ingest_stats.lock().clone()
    }

    pub fn analysis(&self) -> AnalysisStats {
        self.analysis.lock().clone()
    }

    /// The latest analysed frame with its ignored areas blanked, or `None` while the camera is down.
    pub fn picture(&self, max_width: usize) -> Option<Canvas> {
        let frame = self.latest_frame.lock().clone()?;
        let [height, width] = frame.picture().size();
        let shown = max_width.clamp(1, width);
        Some(Canvas::of(frame.picture(), UNIT, [(height * shown / width).max(1), shown], &self.camera.ignore))
    }

    /// `picture` as a JPEG. It takes some milliseconds of the caller's thread.
    pub fn snapshot(&self, max_width: usize) -> Option<Vec<u8>> {
        self.picture(max_width)?.jpeg(SNAPSHOT_QUALITY).ok()
    }
}

/// The cameras that are configured now.
#[derive(Clone, Default)]
pub struct CameraStates(pub(super) Arc<Mutex<BTreeMap<CameraId, Arc<CameraState>>>>);

impl CameraStates {
    pub fn get(&self, camera: CameraId) -> Option<Arc<CameraState>> {
        self.0.lock().get(&camera).cloned()
    }

    pub fn all(&self) -> Vec<(CameraId, Arc<CameraState>)> {
        self.0.lock().iter().map(|(&camera, state)| (camera, state.clone())).collect()
    }

    pub fn is_overloaded(&self) -> bool {
        self.0.lock().values().any(|state| state.ingest_stats.lock().overloaded)
    }
}

impl CameraStatus for CameraStates {
    fn cameras(&self) -> Vec<CameraId> {
        self.0.lock().keys().copied().collect()
    }

    fn ingest_stats(&self, camera: CameraId) -> Option<IngestStats> {
        Some(self.get(camera)?.ingest_stats())
    }

    fn analysis(&self, camera: CameraId) -> Option<AnalysisStats> {
        Some(self.get(camera)?.analysis())
    }

    fn snapshot(&self, camera: CameraId, max_width: usize) -> Option<Vec<u8>> {
        self.get(camera)?.snapshot(max_width)
    }

    fn is_progressing(&self) -> bool {
        let is_long = |since: &Mutex<Option<Instant>>| since.lock().is_some_and(|since| since.elapsed() >= STUCK);
        let states = self.0.lock();
        let stuck = states.values().any(|state| is_long(&state.busy_since));
        // A failure that spares no camera, such as a lost GPU, may take a restart to mend.
        let failing = states.values().any(|state| is_long(&state.failing_since));
        let working = states.values().any(|state| state.latest_frame.lock().is_some());
        !stuck && (working || !failing)
    }
}
