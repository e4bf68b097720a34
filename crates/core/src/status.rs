//! How the cameras of this process are doing, for metrics and health.

use crate::domain::{CameraId, Rect, TrackKey};

/// The upper bounds of the latency buckets, in seconds.
pub const LATENCY_BOUNDS: [f64; 10] = [0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 2.5, 10.0];
/// The share of frames dropped is averaged over about this many.
const RECENT_FRAMES: f32 = 60.0;
/// The shares at which overload begins and ends. They differ, so that health does not flap.
const OVERLOAD: [f32; 2] = [0.3, 0.1];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct IngestStats {
    pub decoded: u64,
    /// Frames that were due for analysis but gave way to a newer one.
    pub dropped: u64,
    /// Attempts to connect, after the first.
    pub reconnects: u64,
    /// `None` before the first frame.
    pub codec: Option<String>,
    /// `[height, width]` of the latest frame.
    pub size: Option<[usize; 2]>,
    /// It is analysed less often than it needs.
    pub overloaded: bool,
    dropped_share: f32,
}

impl IngestStats {
    pub fn count_offer(&mut self, dropped: bool) {
        self.dropped += u64::from(dropped);
        self.dropped_share += (f32::from(u8::from(dropped)) - self.dropped_share) / RECENT_FRAMES;
        self.overloaded = self.dropped_share > OVERLOAD[usize::from(self.overloaded)];
    }

    pub fn go_down(&mut self) {
        (self.overloaded, self.dropped_share) = (false, 0.0);
    }
}

/// From a frame leaving the decoder to the end of its analysis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Latency {
    /// The frames in each of the buckets of `LATENCY_BOUNDS` alone, and last those above them all.
    pub counts: [u64; LATENCY_BOUNDS.len() + 1],
    pub total_seconds: f64,
}

impl Latency {
    pub fn add(&mut self, seconds: f64) {
        self.counts[LATENCY_BOUNDS.partition_point(|&bound| bound < seconds)] += 1;
        self.total_seconds += seconds;
    }
}

/// The counts start again when a reload restarts the camera.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnalysisStats {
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

/// What other threads may ask about running cameras, without holding them up. Other cameras give `None`.
pub trait CameraStatus: Send + Sync {
    fn cameras(&self) -> Vec<CameraId>;

    fn ingest_stats(&self, camera: CameraId) -> Option<IngestStats>;

    fn analysis(&self, camera: CameraId) -> Option<AnalysisStats>;

    /// The latest analysed frame as a JPEG, unless the camera is down. It takes some milliseconds.
    fn snapshot(&self, camera: CameraId, max_width: usize) -> Option<Vec<u8>>;

    /// False if a frame has long been waiting for analysis. Cameras that are down are no lack of progress.
    fn is_progressing(&self) -> bool;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overload_follows_lasting_drops_and_not_a_hiccup() {
        let mut ingest_stats = IngestStats::default();
        let mut after = |frames, dropped| {
            (0..frames).for_each(|_| ingest_stats.count_offer(dropped));
            ingest_stats.overloaded
        };
        assert_eq!([after(10, true), after(30, true), after(50, false), after(100, false)], [false, true, true, false]);
    }
}
