//! How alike different people look at this site, to this embedder.

use serde::{Deserialize, Serialize};

/// How alike different people are before any have been seen together, and the pairs that this guess is worth.
const FIRST_SPREAD: f32 = 0.14;
const CAUTION: f32 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calibration {
    pub mean: f32,
    pub variance: f32,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { mean: 0.0, variance: FIRST_SPREAD.powi(2) }
    }
}

impl Calibration {
    /// From the similarities of tracks that cannot be one person.
    pub fn measure(alike: &[f32]) -> Self {
        let count = alike.len() as f32 + CAUTION;
        let mean = alike.iter().sum::<f32>() / count;
        let squares = alike.iter().map(|alike| (alike - mean).powi(2)).sum::<f32>();
        Self { mean, variance: (squares + CAUTION * Self::default().variance) / count }
    }
}
