//! What other threads may ask about the cameras, without holding them up.

use crate::config::{Camera, Source};
use crate::domain::{CameraId, Rect, TrackKey, UNIT};
use crate::ingest::{Frame, Gauge, Intake};
use crate::vision::{Canvas, Mask};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The upper bounds of the latency buckets, in seconds.
pub const LATENCY_BOUNDS: [f64; 10] = [0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 2.5, 10.0];
/// No frame takes this long, however many cameras it waits behind.
const STUCK: Duration = Duration::from_secs(60);
const SNAPSHOT_QUALITY: u8 = 75;

/// From a frame leaving the decoder to the end of its analysis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Latency {
    /// The frames in each of the buckets of `LATENCY_BOUNDS` alone, and last those above them all.
    pub counts: [u64; LATENCY_BOUNDS.len() + 1],
    pub total_seconds: f64,
}

impl Latency {
    pub(super) fn add(&mut self, seconds: f64) {
        self.counts[LATENCY_BOUNDS.partition_point(|&bound| bound < seconds)] += 1;
        self.total_seconds += seconds;
    }
}

/// The counts start again when a reload restarts the camera.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// Frames that were looked at, if only for motion.
    pub analysed: u64,
    /// Frames that the detector ran on.
    pub searched: u64,
    pub crops: u64,
    pub detect_seconds: f64,
    pub embed_seconds: f64,
    pub latency: Latency,
    /// Where people are in the latest analysed frame, in fractions of it.
    pub boxes: Vec<(TrackKey, Rect)>,
}

pub struct View {
    pub(super) source: Source,
    pub(super) ignore: Mask,
    pub(super) intake: Gauge<Intake>,
    pub(super) analysis: Gauge<Analysis>,
    /// The decoder's own buffer, so keeping it copies nothing.
    pub(super) latest: Gauge<Option<Arc<Frame>>>,
    /// Since when a frame has been waiting for a core, or on one.
    pub(super) busy_since: Gauge<Option<Instant>>,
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
pub struct Views(pub(super) Arc<Gauge<BTreeMap<CameraId, Arc<View>>>>);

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

    /// False if a frame has long been waiting for analysis. Cameras that are down are no lack of progress.
    pub fn is_progressing(&self) -> bool {
        self.0.lock().values().all(|view| view.busy_since.lock().is_none_or(|since| since.elapsed() < STUCK))
    }
}
