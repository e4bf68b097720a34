//! How long people are matched and kept.

const HOUR: f32 = 3600.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Privacy {
    /// How long after a track ends it can be matched.
    pub match_seconds: f32,
    /// How long after a track ends it is kept.
    pub retention_seconds: f32,
    pub thumbnails: bool,
}

impl Default for Privacy {
    fn default() -> Self {
        Self { match_seconds: 12.0 * HOUR, retention_seconds: 72.0 * HOUR, thumbnails: true }
    }
}
