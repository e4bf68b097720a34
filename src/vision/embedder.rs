//! Describes the appearance of people.

use super::picture::Picture;
use crate::domain::{Appearance, Descriptor, Rect};
use crate::nn::mudeep::{self, CROP, FEATURES};
use crate::nn::{Model, PIXEL_SCALE, Runtime, Weights};
use anyhow::Result;

/// Keeps the noise of a flat crop from being stretched into texture.
const LEAST_SPREAD: f32 = 12.0;

pub struct Embedder {
    model: Model,
    fingerprint: String,
}

impl Embedder {
    pub fn built_in_weights() -> Result<Weights> {
        Weights::from_bytes(include_bytes!("../../weights/embedder.safetensors"))
    }

    pub fn new(weights: &Weights, runtime: &Runtime) -> Result<Self> {
        let graph = mudeep::compact();
        Ok(Self { fingerprint: weights.fingerprint(&graph), model: Model::new(graph, weights, runtime)? })
    }

    /// Vectors can be compared only if their embedders have the same fingerprint, on whatever device they ran.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    /// Describes each person, given as a box in a picture, in one batch.
    pub fn describe<'a>(&self, people: impl IntoIterator<Item = (Picture<'a>, Rect)>) -> Result<Vec<Appearance>> {
        Ok(self.embed(people)?.into_iter().map(|descriptor| Appearance::new(descriptor, 1)).collect())
    }

    /// The vectors alone.
    pub fn embed<'a>(&self, people: impl IntoIterator<Item = (Picture<'a>, Rect)>) -> Result<Vec<Descriptor>> {
        let crops: Vec<_> =
            people.into_iter().map(|(picture, person)| standardise(picture.sample(person, CROP))).collect();
        if crops.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.model.run(crops.concat(), CROP)?.chunks(FEATURES).map(Descriptor::new).collect())
    }
}

/// Takes a camera's exposure and contrast out of a crop, and leaves its colours.
pub fn standardise(mut crop: Vec<u8>) -> Vec<u8> {
    let mean_of = |power| crop.iter().map(|&byte| u64::from(byte).pow(power)).sum::<u64>() as f32 / crop.len() as f32;
    let mean = mean_of(1);
    let spread = (mean_of(2) - mean * mean).max(0.0).sqrt().hypot(LEAST_SPREAD);
    let table: [u8; 256] = std::array::from_fn(|byte| {
        ((byte as f32 - mean) / (spread * PIXEL_SCALE.step) + f32::from(PIXEL_SCALE.zero) + 0.5) as u8
    });
    crop.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
    crop
}
