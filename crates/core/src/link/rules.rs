//! What the user states about a site.

use crate::domain::CameraId;

/// The way between two cameras. It holds in both directions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walk {
    pub between: [CameraId; 2],
    /// Seconds. One that is stated also says that the views do not overlap.
    pub shortest: Option<f32>,
    pub longest: Option<f32>,
    /// Whether somebody can be in both views at once. `None` leaves that to be learned.
    pub overlap: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// For how long an ended track can be matched.
    pub window_seconds: f32,
    /// The most ended tracks that can be matched. Past it, the oldest go.
    pub max_tracks: usize,
    pub cameras: usize,
    pub walks: Vec<Walk>,
}

impl Rules {
    pub const WINDOW_SECONDS: f32 = 12.0 * 3600.0;
    pub const MAX_TRACKS: usize = 1_000_000;

    pub fn new(cameras: usize, walks: Vec<Walk>) -> Self {
        Self { window_seconds: Self::WINDOW_SECONDS, max_tracks: Self::MAX_TRACKS, cameras, walks }
    }

    pub fn renumbered(mut self, number: impl Fn(CameraId) -> CameraId) -> Self {
        for walk in &mut self.walks {
            walk.between = walk.between.map(&number);
        }
        self
    }
}
