//! Appearance as a vector.

use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wide::f32x8;

/// A finite vector of length 1, or all zeros if it was made from nothing. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<f32>", into = "Vec<f32>")]
pub struct Descriptor(Arc<[f32]>);

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a.iter().zip(b).fold(f32x8::splat(0.0), |sums, (&a, &b)| sums + f32x8::from(a) * f32x8::from(b));
    sums.to_array().iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The mean of the values.
pub fn level(values: &[f32]) -> f32 {
    let (whole, rest) = values.as_chunks::<8>();
    let sums = whole.iter().fold(f32x8::splat(0.0), |sums, &values| sums + f32x8::from(values));
    (sums.to_array().iter().chain(rest).sum::<f32>()) / values.len().max(1) as f32
}

impl Descriptor {
    pub fn new(values: &[f32]) -> Self {
        let length = dot(values, values).sqrt();
        if !length.is_normal() {
            return Self(vec![0.0; values.len()].into());
        }
        Self(values.iter().map(|value| value / length).collect())
    }

    pub fn values(&self) -> &[f32] {
        &self.0
    }

    /// The cosine.
    pub fn similarity(&self, other: &Self) -> f32 {
        dot(&self.0, &other.0)
    }
}

impl From<Vec<f32>> for Descriptor {
    fn from(values: Vec<f32>) -> Self {
        Self::new(&values)
    }
}

impl From<Descriptor> for Vec<f32> {
    fn from(descriptor: Descriptor) -> Self {
        descriptor.0.to_vec()
    }
}
