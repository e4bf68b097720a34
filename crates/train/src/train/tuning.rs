//! Training a graph with AdamW, as both shipped networks are.

use super::adam::Adam;
use super::run::{Learner, Plan, resume_and_run};
use anyhow::{Context, Result, ensure};
use candle_core::{DType, Tensor, Var};
use rand::rngs::StdRng;
use reidd_kernels::Isa;
use reidd_vision::nn::{Graph, Network, Weights, ends_residual_block};
use std::sync::atomic::AtomicBool;

const CALIBRATION_BATCHES: u32 = 4;

pub trait Task: Sync {
    /// Names the files that are written.
    const NAME: &str;
    type Truth: Send;

    /// The network that suits the weights that training starts or resumes from.
    fn graph(&self, weights: &Weights) -> Result<Graph>;
    /// What `graph` needs to find in the weights beside their layers.
    fn constants(&self) -> Result<Weights> {
        Ok(Weights::default())
    }
    /// Variables of the loss, which are trained but not shipped.
    fn extra_variables(&self) -> Vec<(&str, &Var)>;
    /// Gives those variables their first values, unless training is resumed.
    fn begin(&self, _network: &Network) -> Result<()> {
        Ok(())
    }
    fn batch(&self, step: u32, rng: &mut StdRng) -> Result<(Tensor, Vec<Self::Truth>)>;
    /// The loss, and a scalar that has its gradient.
    fn loss(&self, output: &Tensor, truth: &[Self::Truth]) -> Result<(f32, Tensor)>;
    /// Figures for the held-out images, if any were held out.
    fn validate(&self, weights: &Weights) -> Result<Option<String>>;
}

struct Tuning<'a, T> {
    task: &'a T,
    plan: &'a Plan,
    network: Network,
    adam: Adam,
}

/// Layers that `start` lacks begin at random. Returns whether it finished before `stop` was set.
pub fn train(task: &impl Task, start: &Weights, plan: &Plan, stop: &AtomicBool) -> Result<bool> {
    resume_and_run(plan, stop, |saved| {
        let graph = task.graph(saved.as_ref().unwrap_or(start))?;
        let extra = task.extra_variables();
        let weights = match &saved {
            None => starting_weights(&graph, start, &mut plan.rng(u32::MAX))?,
            Some(saved) => {
                for (name, variable) in &extra {
                    let values = saved.get(name, variable.dims2()?.into()).context("it was made from other images")?;
                    variable.set(&values.to_device(variable.device())?)?;
                }
                saved.clone()
            }
        };
        let network = Network::new(graph, &weights, &plan.device, Isa::best())?;
        if saved.is_none() {
            task.begin(&network)?;
        }
        let extra = extra.into_iter().map(|(name, variable)| (name, variable, 0));
        let adam = Adam::new(network.trainable().chain(extra), saved.as_ref())?;
        Ok(Tuning { task, plan, network, adam })
    })
}

fn starting_weights(graph: &Graph, start: &Weights, rng: &mut StdRng) -> Result<Weights> {
    let mut weights = Network::fresh_weights(graph, rng)?;
    let mut start = start.clone().with_resnet_layers(graph)?;
    start.0.retain(|name, _| weights.0.contains_key(name));
    ensure!(!start.0.is_empty(), "the starting weights are neither reidd's nor a ResNet-18's");
    for (name, layer) in weights.0.iter_mut().filter(|(name, _)| ends_residual_block(name)) {
        // With gains of zero a new block changes nothing at first, so it can be added to a trained network.
        let gains = layer.dim(0)? - 2;
        let zeros = layer.narrow(0, gains, 1)?.zeros_like()?;
        *layer = layer.slice_scatter0(&zeros, gains).with_context(|| format!("cannot start {name}"))?;
    }
    weights.0.extend(start.0);
    Ok(weights)
}

impl<T: Task> Learner for Tuning<'_, T> {
    const NAME: &'static str = T::NAME;

    fn learn(&mut self, step: u32) -> Result<f32> {
        let (images, truth) = self.task.batch(step, &mut self.plan.rng(step))?;
        let (loss, objective) = self.task.loss(&self.network.forward(&images, true)?, &truth)?;
        self.adam.step(&objective.backward()?, step, self.plan.rate_at(step))?;
        Ok(loss)
    }

    fn checkpoint(&self) -> Result<Weights> {
        let mut weights = self.network.weights(DType::F32)?;
        self.adam.save(&mut weights)?;
        let extra = self.task.extra_variables().into_iter();
        weights.0.extend(extra.map(|(name, variable)| (name.to_owned(), variable.as_detached_tensor())));
        Ok(weights)
    }

    fn export(&self) -> Result<(Weights, Option<String>)> {
        let batches = (0..CALIBRATION_BATCHES).map(|step| Ok(self.task.batch(step, &mut self.plan.rng(step))?.0));
        let mut weights = self.network.export(&batches.collect::<Result<Vec<_>>>()?)?;
        weights.0.extend(self.task.constants()?.0);
        let figures = self.task.validate(&weights)?;
        Ok((weights, figures))
    }
}
