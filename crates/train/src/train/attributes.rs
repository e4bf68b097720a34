//! Deep attributes (Su et al., ECCV 2016) in their three stages. The trunk is frozen, so each crop is embedded once.

use super::adam::Adam;
use super::run::{Plan, with_gradient};
use crate::data::attributes::{self, LabelLine, Truth};
use crate::data::vectors::Vectors;
use crate::eval::attributes::accuracy;
use anyhow::{Context, Result, ensure};
use candle_core::{Device, Tensor, Var};
use log::info;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{ATTRIBUTES, Descriptor};
use reidd_vision::nn::attributes::{AttributeHead, HIDDEN, LAYERS, Probabilities, sigmoid, stack};
use std::path::PathBuf;

/// The most confident attributes that become a crop's own labels. The paper takes 10 of its 105.
const CONFIDENT: usize = 3;
const MARGIN: f64 = 1.0;
const DRIFT_WEIGHT: f64 = 0.01;
/// The triplet stage runs at this share of the rate: it has no labels to hold the attributes' meanings.
const TRIPLET_RATE: f32 = 0.1;
/// The share of a last-stage batch that is model-labelled.
const MODEL_LABELLED: f64 = 0.2;
/// The only augmentation that a frozen trunk allows.
const DROPOUT: f32 = 0.3;

/// One line of labels, with the vector of each of its crops.
pub struct Example {
    truth: Truth,
    views: Vec<Descriptor>,
}

pub fn read_examples(folder: &std::path::Path, vectors: Vectors) -> Result<Vec<Example>> {
    let set = attributes::read(folder)?;
    let all = vectors.of(&set.photos)?;
    let example =
        |LabelLine { truth, photos }| Example { truth, views: photos.iter().map(|&at| all[at].clone()).collect() };
    Ok(set.lines.into_iter().map(example).collect())
}

/// Each crop's probabilities beside its labels.
pub fn predictions(head: &AttributeHead, examples: &[Example]) -> Result<Vec<(Probabilities, Truth)>> {
    let views = examples.iter().flat_map(|example| example.views.iter().map(|view| (view.clone(), example.truth)));
    let (views, truths): (Vec<_>, Vec<_>) = views.unzip();
    Ok(head.probabilities(&views)?.into_iter().zip(truths).collect())
}

pub struct AttributeTask {
    /// Each folder's examples.
    labelled: Vec<Vec<Example>>,
    held_out: Vec<Example>,
    /// Each person's vectors, with no attribute labels.
    people: Vec<Vec<Descriptor>>,
    batch: usize,
    embedder: String,
}

impl AttributeTask {
    pub fn new(
        folders: &[PathBuf],
        people: Vec<Vec<Descriptor>>,
        hold_out: f32,
        batch: usize,
        vectors: Vectors,
    ) -> Result<Self> {
        let mut labelled = Vec::new();
        let mut held_out = Vec::new();
        for folder in folders {
            info!("embedding {}", folder.display());
            let mut examples = read_examples(folder, vectors)?;
            examples.shuffle(&mut StdRng::seed_from_u64(0));
            held_out.extend(examples.drain(..(examples.len() as f32 * hold_out) as usize));
            labelled.push(examples);
        }
        ensure!(people.len() != 1, "--people needs at least 2 people");
        Ok(Self { labelled, held_out, people, batch, embedder: vectors.embedder.fingerprint() })
    }

    /// Writes a head after each stage. The last is `attributes.safetensors`; with no people, that is the first.
    pub fn train(&self, plan: &Plan) -> Result<()> {
        let rng = &mut plan.rng(u32::MAX);
        let width = self.labelled[0][0].views[0].values().len();
        let mut layer = |inputs: usize, outputs: usize| {
            let most = (inputs as f32).sqrt().recip();
            let values = (0..(inputs + 1) * outputs).map(|_| rng.random_range(-most..most)).collect();
            Var::from_vec(values, (inputs + 1, outputs), &Device::Cpu)
        };
        let variables = [layer(width, HIDDEN)?, layer(HIDDEN, ATTRIBUTES.len())?];
        let head = AttributeHead {
            layers: variables.each_ref().map(|layer| layer.as_tensor().clone()),
            embedder: self.embedder.clone(),
        };
        let stages = if self.people.is_empty() { 1 } else { 3 };
        for stage in 1..=stages {
            let pseudo_labels = if stage > 1 { self.label_people(&head)? } else { Vec::new() };
            let named = LAYERS.into_iter().zip(&variables).map(|(name, layer)| (name, layer, layer.dims()[0] - 1));
            let mut adam = Adam::new(named, None)?;
            let rng = &mut plan.rng(stage);
            for step in 0..plan.steps {
                let (objective, rate_factor) = match stage {
                    2 => (self.triplet_loss(&head, &pseudo_labels, rng)?, TRIPLET_RATE),
                    _ => (self.label_loss(&head, &pseudo_labels, rng)?, 1.0),
                };
                adam.step(&objective.backward()?, step, rate_factor * plan.rate_at(step))?;
            }
            let name = if stage == stages { "attributes".to_owned() } else { format!("attributes-stage-{stage}") };
            let path = plan.out.join(name).with_extension("safetensors");
            head.weights()?.write(&path)?;
            let figures =
                accuracy(predictions(&head, &self.held_out)?).map(|found| format!("; held out: {}", found.summary()));
            info!("stage {stage}: wrote {}{}", path.display(), figures.unwrap_or_default());
        }
        Ok(())
    }

    /// For each crop of each person, the attributes that the head is surest of.
    fn label_people(&self, head: &AttributeHead) -> Result<Vec<Vec<Truth>>> {
        let label = |probabilities: Probabilities| {
            probabilities.map(|own| Some(probabilities.iter().filter(|&&other| other > own).count() < CONFIDENT))
        };
        self.people.iter().map(|views| Ok(head.probabilities(views)?.into_iter().map(label).collect())).collect()
    }

    fn any_view(&self, person: usize, rng: &mut StdRng) -> (usize, usize) {
        (person, rng.random_range(0..self.people[person].len()))
    }

    /// Cross-entropy on the labelled sets, joined by the people if they have `pseudo_labels`.
    fn label_loss(&self, head: &AttributeHead, pseudo_labels: &[Vec<Truth>], rng: &mut StdRng) -> Result<Tensor> {
        let mut views = Vec::new();
        let mut truths = Vec::new();
        for _ in 0..self.batch {
            if !pseudo_labels.is_empty() && rng.random_bool(MODEL_LABELLED) {
                let (person, view) = self.any_view(rng.random_range(0..self.people.len()), rng);
                views.push(&self.people[person][view]);
                truths.extend(pseudo_labels[person][view]);
            } else {
                // By the root of its size, so that no one site's clothes become the rule.
                let set = self.labelled.choose_weighted(rng, |set| (set.len() as f32).sqrt())?;
                let example = set.choose(rng).context("a set is empty")?;
                views.extend(example.views.choose(rng));
                truths.extend(example.truth);
            }
        }
        let logits = head.logits(&with_dropout(&views, rng)?)?;
        let grad = |(logit, truth): (f32, Option<bool>)| truth.map_or(0.0, |truth| sigmoid(logit) - f32::from(truth));
        with_gradient(&logits, logits.flatten_all()?.to_vec1()?.into_iter().zip(truths).map(grad).collect())
    }

    /// One person's descriptions should be nearer than another's, and stay near their starting labels.
    fn triplet_loss(&self, head: &AttributeHead, pseudo_labels: &[Vec<Truth>], rng: &mut StdRng) -> Result<Tensor> {
        let count = self.people.len();
        let mut crops = Vec::new();
        for _ in 0..self.batch.div_ceil(3) {
            let person = rng.random_range(0..count);
            let other = (person + rng.random_range(1..count)) % count;
            crops.extend([person, person, other].map(|person| self.any_view(person, rng)));
        }
        let views: Vec<_> = crops.iter().map(|&(person, view)| &self.people[person][view]).collect();
        let starts = crops.iter().flat_map(|&(person, view)| pseudo_labels[person][view]);
        let starts = Tensor::from_iter(starts.map(|label| f32::from(label == Some(true))), &Device::Cpu)?;
        let logits = head.logits(&with_dropout(&views, rng)?)?.reshape(((), 3, ATTRIBUTES.len()))?;
        let probabilities = (((logits * 0.5)?.tanh()? + 1.0)? * 0.5)?;
        let from_anchor = |role| (probabilities.narrow(1, 0, 1)? - probabilities.narrow(1, role, 1)?)?.sqr()?.sum(2);
        let hinge = ((from_anchor(1)? + MARGIN)? - from_anchor(2)?)?.relu()?.sum_all()?;
        let drift = (probabilities.flatten_all()? - starts)?.sqr()?.sum_all()?;
        Ok((hinge + (drift * DRIFT_WEIGHT)?)?)
    }
}

fn with_dropout(views: &[&Descriptor], rng: &mut StdRng) -> Result<Tensor> {
    let rows = stack(views.iter().copied())?;
    let mut draws = vec![0u8; rows.elem_count()];
    rng.fill(&mut draws[..]);
    let kept = draws.into_iter().map(|draw| f32::from(f32::from(draw) >= 256.0 * DROPOUT) / (1.0 - DROPOUT));
    Ok((&rows * Tensor::from_iter(kept, &Device::Cpu)?.reshape(rows.shape())?)?)
}
