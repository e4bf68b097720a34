//! A learned way to compare vectors.

use crate::domain::dot;
use serde::{Deserialize, Serialize};

/// A linear map, after which plain distances and cosines tell people apart better. `adapt::xqda` fits one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    rows: Vec<Vec<f32>>,
}

impl Metric {
    pub fn new(rows: Vec<Vec<f32>>) -> Self {
        Self { rows }
    }

    /// The length of the vectors that it takes.
    pub fn width(&self) -> usize {
        self.rows.first().map_or(0, Vec::len)
    }

    /// The length of the vectors that it gives.
    pub fn rank(&self) -> usize {
        self.rows.len()
    }

    pub fn apply(&self, values: &[f32]) -> Vec<f32> {
        self.rows.iter().map(|row| dot(row, values)).collect()
    }
}
