//! What the embedder is shown.

use super::augment::{self, Lighting, factor};
use super::embedder_loss::{self, Identity, unit_rows};
use super::run::make_batch;
use super::tuning::Task;
use crate::data::people::{self, Crop};
use crate::data::vectors::Vectors;
use crate::eval::protocol::Benchmark;
use crate::eval::retrieval;
use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor, Var};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom, index};
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{Rect, UNIT};
use reidd_vision::nn::mudeep::Layout;
use reidd_vision::nn::{Graph, Network, Runtime, Weights};
use reidd_vision::{Embedder, standardise};
use std::ops::Range;
use std::path::PathBuf;

/// Each person who is drawn brings this many of the `NEAREST` who look most like them, to make the triplets hard.
const COMPANIONS: usize = 3;
const NEAREST: usize = 10;
/// The length of a person's first weights in the classifier. It sets how far one batch can turn them.
const FIRST_LENGTH: f64 = 0.25;
const LIGHTING: Lighting = Lighting { gamma: 1.5, exposure: 1.25, colour_cast: 1.09, saturation: 1.4, grey: 0.02 };

pub struct EmbedderTask {
    /// Each person's crops. The index is their class.
    people: Vec<Vec<Crop>>,
    /// The people of each folder.
    sources: Vec<Range<usize>>,
    held_out: Benchmark,
    people_in_batch: usize,
    layout: Layout,
    /// The parts of the vector that are each asked who they show. A head over all stripes gives only one.
    stripes: usize,
    /// `[stripe and person][feature]`
    classifier: Var,
}

impl EmbedderTask {
    pub fn new(folders: &[PathBuf], layout: Layout, hold_out: f32, batch: usize, device: &Device) -> Result<Self> {
        let mut people = Vec::new();
        let mut sources = Vec::new();
        let mut held_out = Vec::new();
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
        let output = layout.graph(&Weights::default())?.output(layout.crop());
        let stripes = output.height;
        let classifier = Var::zeros((stripes * people.len(), output.channels), DType::F32, device)?;
        let held_out = Benchmark::of_crops(held_out, None);
        let people_in_batch = (batch / 2).clamp(2, people.len());
        Ok(Self { people, sources, held_out, people_in_batch, layout, stripes, classifier })
    }

    /// `[stripe][person][feature]`
    fn by_stripe(&self, classifier: &Tensor) -> Result<Tensor> {
        Ok(classifier.reshape((self.stripes, self.people.len(), ()))?)
    }

    fn rivals(&self, person: usize) -> Range<usize> {
        self.sources[self.sources.partition_point(|people| people.end <= person)].clone()
    }

    /// The people of the same data set, most alike first, as the classifier now has them.
    fn look_alikes(&self, person: usize, classifier: &Tensor) -> Result<Vec<usize>> {
        let rivals = self.rivals(person);
        let others = classifier.narrow(0, rivals.start, rivals.len())?;
        let likeness = others.matmul(&classifier.get(person)?.unsqueeze(1)?)?.flatten_all()?.to_vec1::<f32>()?;
        let mut people = Vec::from_iter(rivals.clone());
        people.sort_by(|a, b| likeness[b - rivals.start].total_cmp(&likeness[a - rivals.start]));
        Ok(people)
    }

    fn draw_people(&self, rng: &mut StdRng) -> Result<Vec<usize>> {
        let stripes = self.by_stripe(&self.classifier.as_detached_tensor())?;
        let classifier = unit_rows(&stripes.transpose(0, 1)?.flatten_from(1)?)?;
        let mut chosen = Vec::new();
        // Between drawing people evenly and drawing crops evenly.
        let weight = |person: usize| (self.people[person].len() as f64).powf(0.75);
        let mut drawn = index::sample_weighted(rng, self.people.len(), weight, self.people_in_batch)?.into_vec();
        drawn.shuffle(rng);
        for person in drawn {
            if chosen.len() < self.people_in_batch && !chosen.contains(&person) {
                chosen.push(person);
                let others = self.look_alikes(person, &classifier)?.into_iter().filter(|other| !chosen.contains(other));
                let nearest = Vec::from_iter(others.take(NEAREST));
                chosen.extend(nearest.sample(rng, COMPANIONS.min(self.people_in_batch - chosen.len())));
            }
        }
        Ok(chosen)
    }
}

/// Two crops about half the list apart. Names sort by camera and then by time, so the two are seldom alike.
fn two_views<'a>(crops: &'a [Crop], rng: &mut StdRng) -> [&'a Crop; 2] {
    let first = rng.random_range(0..crops.len());
    let apart = crops.len() as f32 * rng.random_range(0.3..0.7);
    [&crops[first], &crops[(first + apart.round() as usize) % crops.len()]]
}

fn augmented(crop: &Crop, size: [usize; 2], rng: &mut StdRng) -> Result<Vec<u8>> {
    let photo = crop.photo.get()?;
    let centre = [0.5 + rng.random_range(-0.08..0.08), 0.5 + rng.random_range(-0.04..0.04)];
    // A detector's boxes are often narrower than the data sets' crops.
    let mut region = Rect::around(centre, 0.93 * factor(rng, 1.18), factor(rng, 1.09));
    // The frame's edge, or a counter, hides the legs.
    if rng.random_bool(0.03) {
        region.h *= rng.random_range(0.55..0.85);
    }
    let mut image = photo.picture().sample(region.mapped(UNIT, photo.picture().bounds()), size);
    if rng.random_bool(0.5) {
        augment::mirror(&mut image, size[1]);
    }
    if rng.random_bool(0.2) {
        image = augment::coarsen(&image, size, rng.random_range(0.35..0.8));
    }
    LIGHTING.apply(&mut image, rng);
    if rng.random_bool(0.25) {
        augment::shade(&mut image, size, 0.4, rng);
    }
    if rng.random_bool(0.15) {
        image = augment::compress(&image, size, rng.random_range(20..60))?;
    }
    if rng.random_bool(0.25) {
        augment::erase(&mut image, size, rng);
    }
    Ok(standardise(image))
}

impl Task for EmbedderTask {
    const NAME: &str = "embedder";
    type Truth = Identity;

    fn graph(&self, weights: &Weights) -> Result<Graph> {
        self.layout.graph(weights)
    }

    fn constants(&self) -> Result<Weights> {
        self.layout.constants()
    }

    fn extra_variables(&self) -> Vec<(&str, &Var)> {
        vec![("classifier", &self.classifier)]
    }

    /// A person is drawn only once in hundreds of steps, and until then random weights would mislead the network. So
    /// they start as the mean feature of the person's first and last crop.
    fn begin(&self, network: &Network) -> Result<()> {
        let means = self.people.chunks(self.people_in_batch).map(|people| {
            let (images, _) =
                make_batch(&mut StdRng::seed_from_u64(0), 2 * people.len(), self.layout.crop(), |index, _| {
                    let crops = &people[index / 2];
                    let photo = crops[index % 2 * (crops.len() - 1)].photo.get()?;
                    Ok((standardise(photo.picture().sample(photo.picture().bounds(), self.layout.crop())), ()))
                })?;
            Ok(network.forward(&images, false)?.reshape((people.len(), 2, self.stripes, ()))?.mean(1)?)
        });
        let means = Tensor::cat(&means.collect::<Result<Vec<_>>>()?, 0)?.transpose(0, 1)?.flatten_to(1)?;
        Ok(self.classifier.set(&(unit_rows(&means)? * FIRST_LENGTH)?)?)
    }

    fn batch(&self, _step: u32, rng: &mut StdRng) -> Result<(Tensor, Vec<Identity>)> {
        let people = self.draw_people(rng)?;
        let crops: Vec<_> = people.iter().flat_map(|&person| two_views(&self.people[person], rng)).collect();
        make_batch(rng, crops.len(), self.layout.crop(), |index, rng| {
            let person = people[index / 2];
            Ok((augmented(crops[index], self.layout.crop(), rng)?, Identity { person, rivals: self.rivals(person) }))
        })
    }

    fn loss(&self, output: &Tensor, truth: &[Identity]) -> Result<(f32, Tensor)> {
        embedder_loss::loss(&output.squeeze(2)?, &self.by_stripe(&self.classifier)?, truth)
    }

    fn validate(&self, weights: &Weights) -> Result<Option<String>> {
        let Benchmark { crops, trials, .. } = &self.held_out;
        let vectors = Vectors { embedder: &Embedder::new(weights, &Runtime::Int8)?, cache: None }.of(crops)?;
        Ok(retrieval::score(crops, trials, &vectors).ok().map(|figures| figures.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    const STRIPES: usize = 4;
    const STRIPE_WIDTH: usize = 128;

    #[test]
    fn a_batch_has_distinct_people_in_groups_that_look_alike() {
        // Two data sets of 22 people, each with two styles of dress.
        let style = |person: usize| person % 2;
        let rows = (0..STRIPES * 44).flat_map(|row| (0..STRIPE_WIDTH).map(move |at| f32::from(at == style(row))));
        let classifier = Tensor::from_iter(rows, &Device::Cpu).unwrap().reshape(((), STRIPE_WIDTH)).unwrap();
        let crop = || Crop { photo: crate::data::CachedPhoto::new(PathBuf::new()), person: None, camera: None };
        let task = EmbedderTask {
            people: (0..44).map(|_| vec![crop()]).collect(),
            sources: vec![0..22, 22..44],
            held_out: Benchmark::of_crops(Vec::new(), None),
            people_in_batch: 30,
            layout: Layout::of(&Weights::default()).unwrap(),
            stripes: STRIPES,
            classifier: Var::from_tensor(&classifier).unwrap(),
        };
        for seed in 0..20 {
            let people = task.draw_people(&mut StdRng::seed_from_u64(seed)).unwrap();
            assert_eq!((people.len(), BTreeSet::from_iter(&people).len()), (30, 30));
            let kinds = people[..=COMPANIONS].iter().map(|&person| (person / 22, style(person)));
            assert_eq!(BTreeSet::from_iter(kinds).len(), 1, "{people:?}");
        }
    }
}
