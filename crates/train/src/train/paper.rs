//! MuDeep's own training: pairs, SGD and three phases.

use super::embedder_loss::softmax_loss;
use super::run::{Learner, Plan, make_batch, resume_and_run, with_gradient};
use crate::data::people::{self, Crop};
use anyhow::{Result, ensure};
use candle_core::Tensor;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use reidd_core::domain::{Rect, UNIT};
use reidd_vision::nn::Weights;
use reidd_vision::nn::mudeep::paper::{CLASSIFIER, CROP, PaperNetwork};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

/// The shares of the steps at which the first two phases end.
const PHASE_ENDS: [f32; 2] = [0.5, 0.6];
const CLASSIFIER_WEIGHT: f32 = 2.0;
const DROPOUT: f64 = 0.3;
const STEPS_FOR_EACH_TENFOLD_CUT: u32 = 50_000;
const PAIRS_FOR_EACH_POSITIVE: usize = 3;
const MOST_SHIFT: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Verification,
    /// With all else frozen.
    Classifier,
    Both,
}

impl Phase {
    fn at(step: u32, steps: u32) -> Self {
        let ended = PHASE_ENDS.iter().filter(|&&end| step as f32 >= (end * steps as f32).round()).count();
        [Self::Verification, Self::Classifier, Self::Both][ended]
    }
}

struct PaperRun<'a> {
    plan: &'a Plan,
    people: &'a [Vec<Crop>],
    pairs: usize,
    network: PaperNetwork,
}

pub fn train(folders: &[PathBuf], batch: usize, features: usize, plan: &Plan, stop: &AtomicBool) -> Result<bool> {
    let sets = folders.iter().map(|folder| people::read_for_training(folder)).collect::<Result<Vec<_>>>()?;
    let people: Vec<_> = sets.into_iter().flatten().filter(|crops| crops.len() > 1).collect();
    ensure!(people.len() > 1, "pairs need at least 2 people with 2 crops each");
    resume_and_run(plan, stop, |saved| {
        let weights =
            saved.map_or_else(|| PaperNetwork::fresh_weights(features, people.len(), &mut plan.rng(u32::MAX)), Ok)?;
        ensure!(weights.filters(CLASSIFIER) == Some(people.len()), "it was made from other images");
        Ok(PaperRun {
            plan,
            people: &people,
            pairs: (batch / 2).max(2),
            network: PaperNetwork::new(&weights, &plan.device)?,
        })
    })
}

impl PaperRun<'_> {
    /// The first crops of all the pairs, then their second crops; and the person of each.
    fn batch(&self, rng: &mut StdRng) -> Result<(Tensor, Vec<usize>)> {
        let count = self.people.len();
        let mut sides = [Vec::new(), Vec::new()];
        for pair in 0..self.pairs {
            let person = rng.random_range(0..count);
            let other = if pair % PAIRS_FOR_EACH_POSITIVE == 0 {
                person
            } else {
                (person + rng.random_range(1..count)) % count
            };
            let first = &self.people[person][rng.random_range(0..self.people[person].len())];
            let unlike = |crop: &Crop| match crop {
                _ if crop.photo.path == first.photo.path => 0.0,
                // Its own camera serves only if no other saw the person.
                _ if crop.camera == first.camera => 1e-6,
                _ => 1.0,
            };
            sides[0].push((first, person));
            sides[1].push((self.people[other].choose_weighted(rng, unlike)?, other));
        }
        let crops = sides.concat();
        make_batch(rng, crops.len(), CROP, |index, rng| {
            let photo = crops[index].0.photo.get()?;
            let region = Rect::around([(); 2].map(|()| 0.5 + rng.random_range(-MOST_SHIFT..MOST_SHIFT)), 1.0, 1.0);
            Ok((photo.picture().sample(region.mapped(UNIT, photo.picture().bounds()), CROP), crops[index].1))
        })
    }
}

/// The mean cross-entropy of the rows of `logits`, times `weight`; and a scalar with its gradient.
fn cross_entropy(logits: &Tensor, truth: &[usize], weight: f32) -> Result<(f32, Tensor)> {
    let share = weight / truth.len() as f32;
    let mut total = 0.0;
    let mut slopes = Vec::new();
    for (logits, &truth) in logits.to_vec2::<f32>()?.iter().zip(truth) {
        let (loss, row) = softmax_loss(logits, truth, 0.0);
        total += share * loss;
        slopes.extend(row.iter().map(|slope| share * slope));
    }
    Ok((total, with_gradient(logits, slopes)?))
}

impl Learner for PaperRun<'_> {
    const NAME: &'static str = "mudeep";

    fn learn(&mut self, step: u32) -> Result<f32> {
        let phase = Phase::at(step, self.plan.steps);
        let rng = &mut self.plan.rng(step);
        let (images, people) = self.batch(rng)?;
        let whole = self.network.features(&images, phase != Phase::Classifier)?;
        let features = &whole.values;
        let kept = (0..features.elem_count()).map(|_| f32::from(!rng.random_bool(DROPOUT)) / (1.0 - DROPOUT as f32));
        let features = (features * Tensor::from_iter(kept, features.device())?.reshape(features.shape())?)?;

        let mut losses = Vec::new();
        if phase != Phase::Classifier {
            let same: Vec<_> =
                (0..self.pairs).map(|pair| usize::from(people[pair] == people[self.pairs + pair])).collect();
            let sides = features.chunk(2, 0)?;
            losses.push(cross_entropy(&self.network.verify(&sides[0], &sides[1], true)?, &same, 1.0)?);
        }
        if phase != Phase::Verification {
            losses.push(cross_entropy(&self.network.classify(&features)?, &people, CLASSIFIER_WEIGHT)?);
        }
        let (losses, objectives): (Vec<f32>, Vec<_>) = losses.into_iter().unzip();
        let rate = f64::from(self.plan.rate) * 0.1f64.powi((step / STEPS_FOR_EACH_TENFOLD_CUT) as i32);
        self.network.descend(&(Tensor::stack(&objectives, 0)?.sum_all()? * rate)?, &whole)?;
        Ok(losses.iter().sum())
    }

    fn checkpoint(&self) -> Result<Weights> {
        self.network.weights()
    }

    fn export(&self) -> Result<(Weights, Option<String>)> {
        Ok((self.network.weights()?, None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::CachedPhoto;
    use candle_core::Device;

    #[test]
    fn each_phase_moves_its_own_layers_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let crop = |shade: u8| {
            let path = folder.path().join(format!("{shade}.png"));
            image::RgbImage::from_fn(6, 16, |x, y| [shade, x as u8 * 40, y as u8 * 9].into()).save(&path).unwrap();
            Crop { photo: CachedPhoto::new(path), person: None, camera: None }
        };
        let people = [vec![crop(0), crop(30)], vec![crop(200), crop(250)]];
        let plan =
            Plan { out: PathBuf::new(), steps: 10, rate: 0.01, seed: 0, validate_every: 10, device: Device::Cpu };
        let weights = PaperNetwork::fresh_weights(8, 2, &mut plan.rng(0)).unwrap();
        let mut run = PaperRun {
            plan: &plan,
            people: &people,
            pairs: 2,
            network: PaperNetwork::new(&weights, &plan.device).unwrap(),
        };
        let layers = |run: &PaperRun| {
            let weights = run.checkpoint().unwrap();
            ["stem.0", "feature", "verdict", CLASSIFIER].map(|name| weights.0[name].to_vec2::<f32>().unwrap())
        };
        for (step, moved) in [(4, [true, true, true, false]), (5, [false, false, false, true]), (6, [true; 4])] {
            let before = layers(&run);
            assert!(run.learn(step).unwrap().is_finite());
            let after = layers(&run);
            assert_eq!(std::array::from_fn(|layer| before[layer] != after[layer]), moved, "step {step}");
        }
    }
}
