//! The training loop: schedule, checkpoints, progress and export.

use anyhow::{Context, Result, ensure};
use candle_core::{Device, Tensor};
use indicatif::{ProgressBar, ProgressStyle};
use log::info;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use reidd_kernels::Isa;
use reidd_vision::nn::Weights;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const WARM_UP_STEPS: u32 = 100;
/// The rate is flat until this share of the steps is left, so a run can be resumed with more steps or fewer.
const DECAY_SHARE: f32 = 0.5;
const CHECKPOINT_EVERY: Duration = Duration::from_secs(120);
/// Or, if that is longer, this many times as long as the last one took to write.
const WORK_FOR_EACH_CHECKPOINT: u32 = 30;
const PROGRESS: &str = "progress";

/// A network with its data and optimiser.
pub trait Learner {
    /// Names the files that are written.
    const NAME: &'static str;

    /// Takes a step, and returns its loss.
    fn learn(&mut self, step: u32) -> Result<f32>;
    /// All that resuming needs.
    fn checkpoint(&self) -> Result<Weights>;
    /// The weights to use, and their figures on the held-out images.
    fn export(&self) -> Result<(Weights, Option<String>)>;
}

pub struct Plan {
    pub out: PathBuf,
    pub steps: u32,
    pub rate: f32,
    pub seed: u32,
    pub validate_every: u32,
    pub device: Device,
}

impl Plan {
    pub(super) fn rate_at(&self, step: u32) -> f32 {
        let warming = (step + 1) as f32 / WARM_UP_STEPS.min(self.steps.div_ceil(10)) as f32;
        let cooling = (self.steps - step) as f32 / (DECAY_SHARE * self.steps as f32);
        self.rate * warming.min(cooling).min(1.0)
    }

    /// Each step has its own generator, so a resumed run draws what an unbroken one would.
    pub(super) fn rng(&self, step: u32) -> StdRng {
        StdRng::seed_from_u64(u64::from(self.seed) << 32 | u64::from(step))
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

/// Each step frees what the next will allocate. By default the allocator would return it to the kernel in between, and
/// faulting it in again takes up to a quarter of the time.
pub fn keep_freed_memory() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
}

/// `restore` is given the checkpoint in `plan.out`, if there is one. Returns whether it finished before `stop` was set.
pub fn resume_and_run<T: Learner>(
    plan: &Plan,
    stop: &AtomicBool,
    restore: impl FnOnce(Option<Weights>) -> Result<T>,
) -> Result<bool> {
    std::fs::create_dir_all(&plan.out).with_context(|| format!("cannot create {}", plan.out.display()))?;
    let checkpoint = plan.out.join(format!("{}-checkpoint.safetensors", T::NAME));
    let (mut learner, first) = if checkpoint.exists() {
        let saved = Weights::read(&checkpoint)?;
        let resumed = steps_done(&saved, plan.seed).and_then(|step| Ok((restore(Some(saved))?, step)));
        resumed.with_context(|| format!("cannot resume from {}", checkpoint.display()))?
    } else {
        (restore(None).context("cannot start")?, 0)
    };
    ensure!(
        first <= plan.steps,
        "{} is already at step {first}; ask for more steps, or use another folder",
        checkpoint.display()
    );

    keep_freed_memory();
    info!("training the {} from step {first} to {} with {} kernels", T::NAME, plan.steps, Isa::best().name());
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} steps, {eta} left, {msg}")?;
    let bar = ProgressBar::new(plan.steps.into()).with_style(style).with_position(first.into());
    let mut due = Instant::now() + CHECKPOINT_EVERY;
    let mut losses = Vec::new();
    for step in first..plan.steps {
        let loss = learner.learn(step)?;
        ensure!(loss.is_finite(), "the loss is {loss} at step {step}; resume with a lower --rate");
        losses.push(loss);
        let done = step + 1;
        let loss = losses.iter().sum::<f32>() / losses.len() as f32;
        bar.set_message(format!("loss {loss:.3}"));
        bar.inc(1);

        let stopping = stop.load(Ordering::Relaxed) && done < plan.steps;
        if stopping || done == plan.steps || Instant::now() > due {
            let began = Instant::now();
            let mut weights = learner.checkpoint()?;
            weights.0.insert(PROGRESS.to_owned(), Tensor::new(&[done, plan.seed], &Device::Cpu)?);
            weights.write(&checkpoint)?;
            bar.suspend(|| info!("step {done}: loss {loss:.3}"));
            due = Instant::now() + CHECKPOINT_EVERY.max(began.elapsed() * WORK_FOR_EACH_CHECKPOINT);
            losses.clear();
        }
        if stopping {
            return Ok(false);
        }
        if done % plan.validate_every == 0 && done < plan.steps {
            bar.suspend(|| export(&learner, plan, done))?;
        }
    }
    bar.finish_and_clear();
    export(&learner, plan, plan.steps).map(|()| true)
}

fn steps_done(saved: &Weights, seed: u32) -> Result<u32> {
    let progress = saved.0.get(PROGRESS).context("it is not a checkpoint")?.to_vec1::<u32>()?;
    ensure!(progress.get(1) == Some(&seed), "it was made with another --seed");
    Ok(progress[0])
}

fn export<T: Learner>(learner: &T, plan: &Plan, step: u32) -> Result<()> {
    let (weights, figures) = learner.export()?;
    let path = plan.out.join(format!("{}.safetensors", T::NAME));
    weights.write(&path)?;
    let figures = figures.map_or(String::new(), |figures| format!("; held out: {figures}"));
    info!("step {step}: wrote {}{figures}", path.display());
    Ok(())
}
