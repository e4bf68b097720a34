//! What the embedder is shown.

use super::augment::{self, Lighting, factor};
use super::embedder_loss;
use super::run::make_batch;
use super::tuning::Task;
use crate::data::people::{self, Crop};
use crate::data::vectors::Vectors;
use crate::domain::{Rect, UNIT};
use crate::eval::protocol::Benchmark;
use crate::eval::retrieval;
use crate::nn::mudeep::{self, CROP, STRIPE_WIDTH, STRIPES};
use crate::nn::{Graph, Runtime, Weights};
use crate::vision::{Embedder, standardise};
use anyhow::{Result, ensure};
use candle_core::{Device, Tensor, Var};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use std::ops::Range;
use std::path::PathBuf;

const CROPS_OF_EACH: usize = 4;
const LIGHTING: Lighting = Lighting { gamma: 1.25, exposure: 1.0, colour_cast: 1.04, saturation: 1.2, grey: 0.01 };

pub struct EmbedderTask {
    /// Each person's crops. The index is their class.
    people: Vec<Vec<Crop>>,
    /// The people of each folder. A batch comes from one, since telling data sets apart teaches nothing.
    sources: Vec<Range<usize>>,
    held_out: Benchmark,
    people_in_batch: usize,
    /// `[stripe and person][feature]`
    classifier: Var,
}

impl EmbedderTask {
    pub fn new(folders: &[PathBuf], hold_out: f32, batch: usize, device: &Device) -> Result<Self> {
        let (mut people, mut sources, mut held_out) = (Vec::new(), Vec::new(), Vec::new());
        let mut rng = StdRng::seed_from_u64(0);
        for (source, folder) in folders.iter().enumerate() {
            let mut found = people::read_for_training(folder)?;
            found.shuffle(&mut rng);
            let apart = |crop: Crop| Crop { person: crop.person.map(|person| format!("{source}/{person}")), ..crop };
            held_out.extend(found.drain(..(found.len() as f32 * hold_out) as usize).flatten().map(apart));
            ensure!(
                found.len() >= 2,
                "{} leaves {} to train on; at least 2 people are needed",
                folder.display(),
                found.len()
            );
            sources.push(people.len()..people.len() + found.len());
            people.extend(found);
        }
        let values = (0..STRIPES * people.len() * STRIPE_WIDTH).map(|_| rng.random_range(-0.02f32..0.02));
        let classifier = Var::from_vec(values.collect(), (STRIPES * people.len(), STRIPE_WIDTH), device)?;
        let held_out = Benchmark::of_crops(held_out, None);
        Ok(Self { people, sources, held_out, people_in_batch: (batch / CROPS_OF_EACH).max(2), classifier })
    }
}

fn augmented(crop: &Crop, rng: &mut StdRng) -> Result<Vec<u8>> {
    let photo = crop.photo.get()?;
    let centre = [0.5 + rng.random_range(-0.08..0.08), 0.5 + rng.random_range(-0.04..0.04)];
    // A detector's boxes are often narrower than the data sets' crops.
    let region = Rect::around(centre, 0.93 * factor(rng, 1.18), factor(rng, 1.07));
    let mut image = photo.picture().sample(region.mapped(UNIT, photo.picture().bounds()), CROP);
    if rng.random_bool(0.5) {
        augment::mirror(&mut image, CROP[1]);
    }
    if rng.random_bool(0.15) {
        image = augment::coarsen(&image, CROP, rng.random_range(0.4..0.8));
    }
    LIGHTING.apply(&mut image, rng);
    if rng.random_bool(0.3) {
        augment::erase(&mut image, CROP, rng);
    }
    Ok(standardise(image))
}

impl Task for EmbedderTask {
    const NAME: &str = "embedder";
    type Truth = usize;

    fn graph(&self, _: &Weights) -> Result<Graph> {
        Ok(mudeep::compact())
    }

    fn extra_variables(&self) -> Vec<(&str, &Var)> {
        vec![("classifier", &self.classifier)]
    }

    fn batch(&self, rng: &mut StdRng) -> Result<(Tensor, Vec<usize>)> {
        let crop_count = |people: &Range<usize>| self.people[people.clone()].iter().map(Vec::len).sum::<usize>();
        let source: Vec<_> = self.sources.choose_weighted(rng, crop_count)?.clone().collect();
        let chosen =
            source.sample_weighted(rng, self.people_in_batch, |&person| (self.people[person].len() as f64).sqrt())?;
        let mut crops = Vec::new();
        for &person in chosen {
            let views: Vec<_> = self.people[person].sample(rng, CROPS_OF_EACH).collect();
            crops.extend(views.into_iter().cycle().take(CROPS_OF_EACH).map(|crop| (crop, person)));
        }
        make_batch(rng, crops.len(), CROP, |index, rng| Ok((augmented(crops[index].0, rng)?, crops[index].1)))
    }

    fn loss(&self, output: &Tensor, truth: &[usize]) -> Result<(f32, Tensor)> {
        embedder_loss::loss(&output.squeeze(2)?, &self.classifier.reshape((STRIPES, (), STRIPE_WIDTH))?, truth)
    }

    fn validate(&self, weights: &Weights) -> Result<Option<String>> {
        let Benchmark { crops, trials, .. } = &self.held_out;
        let vectors = Vectors { embedder: &Embedder::new(weights, &Runtime::Int8)?, cache: None }.of(crops)?;
        Ok(retrieval::score(crops, trials, &vectors).ok().map(|figures| figures.to_string()))
    }
}
