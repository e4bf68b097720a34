//! AdamW, with state that can be saved.

use anyhow::{Context, Result};
use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor, Var};
use reidd_vision::nn::Weights;

const BETAS: [f32; 2] = [0.9, 0.99];
const WEIGHT_DECAY: f32 = 0.05;

struct Slot {
    name: String,
    variable: Var,
    /// Gains and biases come after these many values, and do not decay.
    decaying: usize,
    /// The running means of the gradient, then those of its square.
    moments: Vec<f32>,
}

pub struct Adam(Vec<Slot>);

impl Adam {
    /// Takes each variable's name, and how many of its rows decay. Resumes from `saved` if given.
    pub fn new<'a>(
        variables: impl Iterator<Item = (&'a str, &'a Var, usize)>,
        saved: Option<&Weights>,
    ) -> Result<Self> {
        let slots = variables.map(|(name, variable, rows)| {
            let name = format!("{name}.adam");
            let count = variable.elem_count();
            let moments = match saved {
                Some(saved) => saved.get(&name, [2, count])?.flatten_all()?.to_vec1()?,
                None => vec![0.0; 2 * count],
            };
            Ok(Slot { name, variable: variable.clone(), decaying: rows * variable.dim(1)?, moments })
        });
        Ok(Self(slots.collect::<Result<_>>()?))
    }

    pub fn save(&self, into: &mut Weights) -> Result<()> {
        for slot in &self.0 {
            into.0.insert(slot.name.clone(), Tensor::from_slice(&slot.moments, (2, ()), &Device::Cpu)?);
        }
        Ok(())
    }

    /// `step` counts from 0.
    pub fn step(&mut self, gradients: &GradStore, step: u32, rate: f32) -> Result<()> {
        let [mean_gain, square_gain] = BETAS.map(|beta| (1.0 - beta.powi(step as i32 + 1)).recip());
        for Slot { name, variable, decaying, moments } in &mut self.0 {
            let gradient = gradients.get(variable).with_context(|| format!("{name} has no gradient"))?;
            let gradient = gradient.flatten_all()?.to_vec1::<f32>()?;
            let mut values = variable.flatten_all()?.to_vec1::<f32>()?;
            for value in values[..*decaying].iter_mut() {
                *value *= 1.0 - rate * WEIGHT_DECAY;
            }
            let (means, squares) = moments.split_at_mut(values.len());
            update(&mut values, &gradient, means, squares, rate * mean_gain, square_gain);
            variable.set(&Tensor::from_vec(values, variable.shape(), variable.device())?)?;
        }
        Ok(())
    }
}

fn update(values: &mut [f32], gradient: &[f32], means: &mut [f32], squares: &mut [f32], rate: f32, square_gain: f32) {
    let count = values.len();
    let gradient = &gradient[..count];
    let means = &mut means[..count];
    let squares = &mut squares[..count];
    for at in 0..count {
        // The tiny terms keep the moments of dead weights from becoming subnormal, which is slow.
        means[at] += (1.0 - BETAS[0]) * (gradient[at] - means[at]) + 1e-20;
        squares[at] += (1.0 - BETAS[1]) * (gradient[at] * gradient[at] - squares[at]) + 1e-20;
        values[at] -= rate * means[at] / ((squares[at] * square_gain).sqrt() + 1e-8);
    }
}
