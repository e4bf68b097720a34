//! Appearance as a vector.

use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wide::f32x8;

/// A finite vector of length 1, or all zeros if it was made from nothing. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<f32>", into = "Vec<f32>")]
pub struct Descriptor(Arc<[f32]>);

// These loops index their slices: `zip` stays a call for each item in builds without link-time optimisation.

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let length = a.len().min(b.len());
    let (a, a_rest) = a[..length].as_chunks::<8>();
    let (b, b_rest) = b[..length].as_chunks::<8>();
    // Two sums, so that an addition need not wait for the one before.
    let mut even = f32x8::splat(0.0);
    let mut odd = f32x8::splat(0.0);
    for at in 0..a.len() {
        (even, odd) = (odd, even + f32x8::from(a[at]) * f32x8::from(b[at]));
    }
    (0..a_rest.len()).fold((even + odd).reduce_add(), |sum, at| sum + a_rest[at] * b_rest[at])
}

pub fn add_scaled(values: &mut [f32], scale: f32, other: &[f32]) {
    for at in 0..values.len().min(other.len()) {
        values[at] += scale * other[at];
    }
}

/// The values less their mean. Some embedders give only positive features, so that any two vectors look alike: this
/// takes that out, and does next to nothing to the others.
pub fn levelled(mut values: Vec<f32>) -> Vec<f32> {
    let (whole, rest) = values.as_chunks::<8>();
    let sums = whole.iter().fold(f32x8::splat(0.0), |sums, &values| sums + f32x8::from(values));
    let level = (sums.reduce_add() + rest.iter().sum::<f32>()) / values.len().max(1) as f32;
    for value in values.iter_mut() {
        *value -= level;
    }
    values
}

impl Descriptor {
    pub fn new(values: &[f32]) -> Self {
        values.to_vec().into()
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
    fn from(mut values: Vec<f32>) -> Self {
        match dot(&values, &values).sqrt().recip() {
            scale if scale.is_normal() => values.iter_mut().for_each(|value| *value *= scale),
            _ => values.fill(0.0),
        }
        Self(values.into())
    }
}

impl From<Descriptor> for Vec<f32> {
    fn from(descriptor: Descriptor) -> Self {
        descriptor.0.to_vec()
    }
}
