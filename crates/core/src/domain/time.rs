//! Time inside reidd never steps: see "Time" in docs/architecture.md.

use serde::{Deserialize, Serialize};

/// Microseconds on the site's steady timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const NEVER: Self = Self(i64::MAX);

    /// Negative if `earlier` is later.
    pub fn seconds_since(self, earlier: Self) -> f32 {
        (self.0.saturating_sub(earlier.0) as f64 / 1e6) as f32
    }

    pub fn plus(self, seconds: f32) -> Self {
        Self(self.0.saturating_add((f64::from(seconds) * 1e6).round() as i64))
    }
}
