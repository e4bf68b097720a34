//! The training loop: schedule, checkpoints, progress and export.

use super::adam::Adam;
use crate::kernels::Isa;
use crate::nn::{Graph, Network, Weights};
use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor, Var};
use indicatif::{ProgressBar, ProgressStyle};
use log::info;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const WARM_UP_STEPS: u32 = 100;
/// The rate is flat until this share of the steps is left, so a run can be resumed with more steps or fewer.
const DECAY_SHARE: f32 = 0.5;
const CHECKPOINT_EVERY: Duration = Duration::from_secs(120);
const CALIBRATION_BATCHES: u32 = 4;
const PROGRESS: &str = "progress";

pub trait Task: Sync {
    /// Names the files that are written.
    const NAME: &str;
    type Truth: Send;

    /// The network that suits the weights that training starts or resumes from.
    fn graph(&self, weights: &Weights) -> Result<Graph>;
    /// Variables of the loss, which are trained but not shipped.
    fn extra_variables(&self) -> Vec<(&str, &Var)>;
    fn batch(&self, rng: &mut StdRng) -> Result<(Tensor, Vec<Self::Truth>)>;
    /// The loss, and a scalar that has its gradient.
    fn loss(&self, output: &Tensor, truth: &[Self::Truth]) -> Result<(f32, Tensor)>;
    /// Figures for the held-out images, if any were held out.
    fn validate(&self, weights: &Weights) -> Result<Option<String>>;
}

pub struct Plan {
    pub out: PathBuf,
    /// Layers that this lacks start at random.
    pub start: Weights,
    pub steps: u32,
    pub rate: f32,
    pub seed: u32,
    pub validate_every: u32,
    pub device: Device,
}

impl Plan {
    fn rate_at(&self, step: u32) -> f32 {
        let warming = (step + 1) as f32 / WARM_UP_STEPS.min(self.steps.div_ceil(10)) as f32;
        let cooling = (self.steps - step) as f32 / (DECAY_SHARE * self.steps as f32);
        self.rate * warming.min(cooling).min(1.0)
    }

    /// Each step has its own generator, so a resumed run draws what an unbroken one would.
    fn rng(&self, step: u32) -> StdRng {
        StdRng::seed_from_u64(u64::from(self.seed) << 32 | u64::from(step))
    }

    fn starting_weights(&self, graph: &Graph) -> Result<Weights> {
        let mut weights = Network::fresh_weights(graph, &mut self.rng(u32::MAX))?;
        let mut start = self.start.clone().with_resnet_layers(graph)?;
        start.0.retain(|name, _| weights.0.contains_key(name));
        ensure!(!start.0.is_empty(), "the starting weights are neither reidd's nor a ResNet-18's");
        weights.0.extend(start.0);
        Ok(weights)
    }
}

/// Makes `count` images of `[height, width]` in parallel, each with a generator of its own.
pub fn make_batch<T: Send>(
    rng: &mut StdRng,
    count: usize,
    [height, width]: [usize; 2],
    make: impl Fn(usize, &mut StdRng) -> Result<(Vec<u8>, T)> + Sync,
) -> Result<(Tensor, Vec<T>)> {
    let seeds: Vec<u64> = (0..count).map(|_| rng.random()).collect();
    let samples = seeds.into_par_iter().enumerate().map(|(index, seed)| make(index, &mut StdRng::seed_from_u64(seed)));
    let (images, truths): (Vec<_>, Vec<_>) = samples.collect::<Result<_>>()?;
    Ok((Tensor::from_vec(images.concat(), (count, height, width, 3), &Device::Cpu)?, truths))
}

/// A scalar whose gradient at `tensor` is `gradient`: this joins a loss computed by hand to the graph.
pub fn with_gradient(tensor: &Tensor, gradient: Vec<f32>) -> Result<Tensor> {
    Ok((tensor * Tensor::from_vec(gradient, tensor.shape(), tensor.device())?)?.sum_all()?)
}

/// Resumes from the checkpoint in `plan.out`, if there is one. Returns whether it finished before `stop` was set.
pub fn train<T: Task>(task: &T, plan: &Plan, stop: &AtomicBool) -> Result<bool> {
    std::fs::create_dir_all(&plan.out).with_context(|| format!("cannot create {}", plan.out.display()))?;
    let checkpoint = plan.out.join(format!("{}-checkpoint.safetensors", T::NAME));
    let saved = checkpoint.exists().then(|| Weights::read(&checkpoint)).transpose()?;
    let (network, mut adam, first) = restore(task, plan, saved.as_ref()).with_context(|| {
        if saved.is_some() { format!("cannot resume from {}", checkpoint.display()) } else { "cannot start".into() }
    })?;
    ensure!(
        first <= plan.steps,
        "{} is already at step {first}; ask for more steps, or use another folder",
        checkpoint.display()
    );
    let save = |adam: &Adam, step: u32| {
        let mut weights = network.weights(DType::F32)?;
        adam.save(&mut weights)?;
        weights.0.extend(
            task.extra_variables().into_iter().map(|(name, variable)| (name.to_owned(), variable.as_detached_tensor())),
        );
        weights.0.insert(PROGRESS.to_owned(), Tensor::new(&[step, plan.seed], &Device::Cpu)?);
        weights.write(&checkpoint)
    };

    info!("training the {} from step {first} to {} with {} kernels", T::NAME, plan.steps, Isa::best().name());
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} steps, {eta} left, {msg}")?;
    let bar = ProgressBar::new(plan.steps.into()).with_style(style).with_position(first.into());
    let (mut last_saved, mut losses) = (Instant::now(), Vec::new());
    for step in first..plan.steps {
        let (images, truth) = task.batch(&mut plan.rng(step))?;
        let (loss, objective) = task.loss(&network.forward(&images, true)?, &truth)?;
        ensure!(loss.is_finite(), "the loss is {loss} at step {step}; resume with a lower --rate");
        adam.step(&objective.backward()?, step, plan.rate_at(step))?;
        losses.push(loss);
        let (done, loss) = (step + 1, losses.iter().sum::<f32>() / losses.len() as f32);
        bar.set_message(format!("loss {loss:.3}"));
        bar.inc(1);

        let stopping = stop.load(Ordering::Relaxed) && done < plan.steps;
        if stopping || done == plan.steps || last_saved.elapsed() > CHECKPOINT_EVERY {
            save(&adam, done)?;
            bar.suspend(|| info!("step {done}: loss {loss:.3}"));
            (last_saved, losses) = (Instant::now(), Vec::new());
        }
        if stopping {
            return Ok(false);
        }
        if done % plan.validate_every == 0 && done < plan.steps {
            bar.suspend(|| export(task, plan, &network, done))?;
        }
    }
    bar.finish_and_clear();
    export(task, plan, &network, plan.steps).map(|()| true)
}

fn restore(task: &impl Task, plan: &Plan, saved: Option<&Weights>) -> Result<(Network, Adam, u32)> {
    let (graph, extra) = (task.graph(saved.unwrap_or(&plan.start))?, task.extra_variables());
    let (weights, step) = match saved {
        None => (plan.starting_weights(&graph)?, 0),
        Some(saved) => {
            let progress = saved.0.get(PROGRESS).context("it is not a checkpoint")?.to_vec1::<u32>()?;
            ensure!(progress.get(1) == Some(&plan.seed), "it was made with another --seed");
            for (name, variable) in &extra {
                let values = saved.get(name, variable.dims2()?.into()).context("it was made from other images")?;
                variable.set(&values.to_device(variable.device())?)?;
            }
            (saved.clone(), progress[0])
        }
    };
    let network = Network::new(graph, &weights, &plan.device, Isa::best())?;
    let adam =
        Adam::new(network.trainable().chain(extra.into_iter().map(|(name, variable)| (name, variable, 0))), saved)?;
    Ok((network, adam, step))
}

fn export<T: Task>(task: &T, plan: &Plan, network: &Network, step: u32) -> Result<()> {
    let batches = (0..CALIBRATION_BATCHES).map(|step| Ok(task.batch(&mut plan.rng(step))?.0));
    let weights = network.export(&batches.collect::<Result<Vec<_>>>()?)?;
    let path = plan.out.join(format!("{}.safetensors", T::NAME));
    weights.write(&path)?;
    let figures = task.validate(&weights)?.map_or(String::new(), |figures| format!("; held out: {figures}"));
    info!("step {step}: wrote {}{figures}", path.display());
    Ok(())
}
