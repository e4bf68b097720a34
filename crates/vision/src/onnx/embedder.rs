//! Re-identification models like torchreid's: an RGB crop with ImageNet's normalisation in, one vector out.

use super::{Model, Normalisation, OnnxOptions};
use anyhow::{Result, ensure};
use reidd_core::domain::Descriptor;
use std::ops::RangeInclusive;
use std::path::Path;

/// For a model of free size.
const DEFAULT_CROP: [usize; 2] = [256, 128];
const DEFAULT_BATCH: usize = 8;
const FEATURES: RangeInclusive<usize> = 2..=8192;
const IMAGENET: Normalisation =
    Normalisation { order: [0, 1, 2], mean: [123.675, 116.28, 103.53], std_dev: [58.395, 57.12, 57.375] };

pub struct OnnxEmbedder(Model);

impl OnnxEmbedder {
    pub fn open(path: &Path, options: &OnnxOptions) -> Result<Self> {
        let embedder = Self(Model::open(path, options)?);
        embedder.embed(&[vec![128; 3 * embedder.crop().iter().product::<usize>()]])?;
        Ok(embedder)
    }

    /// `[height, width]`
    pub fn crop(&self) -> [usize; 2] {
        self.0.size.unwrap_or(DEFAULT_CROP)
    }

    /// `crops` are RGB, of the size that `crop` gives.
    pub fn embed(&self, crops: &[Vec<u8>]) -> Result<Vec<Descriptor>> {
        let size = self.crop();
        let mut vectors = Vec::new();
        for batch in crops.chunks(self.0.batch.unwrap_or(DEFAULT_BATCH)) {
            let mut planes = Vec::new();
            for crop in batch.iter() {
                IMAGENET.append(crop, size, size, 0, &mut planes);
            }
            let output = self.0.run(planes, size)?;
            let count = self.0.batch.unwrap_or(batch.len());
            let features = output.values.len() / count;
            ensure!(
                output.shape.starts_with(&[count, features]) && FEATURES.contains(&features),
                "its output is {:?}, but an embedder's must be [batch, features], with {} to {} features",
                output.shape,
                FEATURES.start(),
                FEATURES.end()
            );
            vectors.extend(output.values.chunks(features).take(batch.len()).map(Descriptor::new));
        }
        Ok(vectors)
    }
}
