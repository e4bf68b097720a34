//! Re-identification models: a crop in, one vector out.

use super::test_card::TestCard;
use super::{Engine, Model, OutsideModel, Scaling, ShapeProfile};
use crate::nn::fingerprint;
use crate::{Picture, crop_around};
use anyhow::{Result, ensure};
use log::info;
use reidd_core::domain::{Descriptor, Rect};
use reidd_kernels::grid;
use std::ops::RangeInclusive;

/// For a model of free size.
const DEFAULT_CROP: [usize; 2] = [256, 128];
const DEFAULT_BATCH: usize = 8;
const FEATURES: RangeInclusive<usize> = 2..=8192;
/// The cosine within a drawn person must be this much above that between them.
const LEAST_MARGIN: f32 = 0.001;

pub struct OutsideEmbedder {
    model: Model,
    scaling: Scaling,
}

/// The likeliest first. torchreid's exports want ImageNet's, FastReID's apply it themselves, and Intel's take BGR.
fn usual_scalings(model: &Model) -> [Scaling; 3] {
    match model.engine {
        Engine::Onnx(_) => [Scaling::Imagenet, Scaling::Rgb255, Scaling::Rgb1],
        Engine::OpenVino(_) => [Scaling::Bgr255, Scaling::Imagenet, Scaling::Rgb1],
    }
}

impl OutsideEmbedder {
    /// Refuses a model that cannot tell the test card's people apart.
    pub fn open(file: &OutsideModel) -> Result<Self> {
        let shape = |batch| [batch, DEFAULT_CROP[0], DEFAULT_CROP[1]];
        let model = Model::open(file, ShapeProfile { least: shape(1), usual: shape(1), most: shape(DEFAULT_BATCH) })?;
        let candidates = file.scaling.map_or(usual_scalings(&model).to_vec(), |stated| vec![stated]);
        let embedder = Self { model, scaling: candidates[0] };

        let cards = [TestCard::first_view(), TestCard::second_view()];
        let people = cards.iter().flat_map(|card| card.people.iter().map(|&person| (card.picture(), person)));
        let crops = embedder.crops(people.map(|(picture, person)| (picture, crop_around(person, picture))));
        let (scaling, margin) = Scaling::by_trial(&candidates, |scaling| Ok(margin(&embedder.run(&crops, scaling)?)))?;
        ensure!(!margin.is_nan(), "its output is NaN or infinite on a test picture; export it again");
        ensure!(
            margin >= LEAST_MARGIN,
            "it gives different people the same vector on a test picture; check that it is a re-identification \
             model, and the scaling of its input"
        );
        if scaling != candidates[0] {
            info!("{}: a trial shows that it takes {scaling}, not {}", file.path.display(), candidates[0]);
        }
        Ok(Self { scaling, ..embedder })
    }

    /// Another scaling gives other vectors from the same file.
    pub fn fingerprint(&self) -> String {
        let of_files = self.model.fingerprint.clone();
        if self.scaling == usual_scalings(&self.model)[0] {
            of_files
        } else {
            fingerprint([of_files, self.scaling.to_string()])
        }
    }

    /// `[height, width]`
    pub fn crop(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.model.input.sides[axis].unwrap_or(DEFAULT_CROP[axis]))
    }

    pub fn embed<'a>(&self, people: impl IntoIterator<Item = (Picture<'a>, Rect)>) -> Result<Vec<Descriptor>> {
        Ok(self.run(&self.crops(people), self.scaling)?.into_iter().map(Descriptor::from).collect())
    }

    fn crops<'a>(&self, people: impl IntoIterator<Item = (Picture<'a>, Rect)>) -> Vec<Vec<u8>> {
        people.into_iter().map(|(picture, person)| picture.sample(person, self.crop())).collect()
    }

    fn run(&self, crops: &[Vec<u8>], scaling: Scaling) -> Result<Vec<Vec<f32>>> {
        let size = self.crop();
        let fixed_batch = self.model.input.batch;
        let mut vectors = Vec::new();
        for batch in crops.chunks(fixed_batch.unwrap_or(DEFAULT_BATCH)) {
            let mut planes = Vec::new();
            for crop in batch {
                scaling.append(crop, size[1], size, 0, &mut planes);
            }
            let output = self.model.run(planes, size)?;
            let count = fixed_batch.unwrap_or(batch.len());
            let features = output.values.len() / count;
            ensure!(
                output.shape.starts_with(&[count, features]) && FEATURES.contains(&features),
                "its output is {:?}, but an embedder's must be [batch, features], with {} to {} features",
                output.shape,
                FEATURES.start(),
                FEATURES.end()
            );
            vectors.extend(output.values.chunks(features).take(batch.len()).map(<[f32]>::to_vec));
        }
        Ok(vectors)
    }
}

/// The mean cosine between two views of one person, less that between two people. `vectors` are of everybody's first
/// view, and then of their second.
fn margin(vectors: &[Vec<f32>]) -> f32 {
    if !vectors.iter().flatten().all(|value| value.is_finite()) {
        return f32::NAN;
    }
    let descriptors: Vec<_> = vectors.iter().map(|vector| Descriptor::new(vector)).collect();
    let (first, second) = descriptors.split_at(descriptors.len() / 2);
    let mean_cosine = |same_person: bool| {
        let pairs = grid([first.len(), second.len()]).filter(|&(one, other)| (one == other) == same_person);
        let cosines: Vec<_> = pairs.map(|(one, other)| first[one].similarity(&second[other])).collect();
        cosines.iter().sum::<f32>() / cosines.len() as f32
    };
    mean_cosine(true) - mean_cosine(false)
}
