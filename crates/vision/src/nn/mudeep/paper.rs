//! MuDeep as published: the trunk, its dense feature, and the verification and classification subnets.

use super::published_trunk;
use crate::Photo;
use crate::nn::attributes::dense;
use crate::nn::weights::statistics_name;
use crate::nn::{Network, Weights, network};
use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor, Var};
use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};
use reidd_kernels::{Isa, NORM_EPSILON};
use std::collections::BTreeMap;
use std::path::Path;

/// `[height, width]`
pub const CROP: [usize; 2] = [160, 60];
pub const FEATURES: usize = 4096;
const VERIFICATION_WIDTH: usize = 512;
const BATCH: usize = 16;
/// Rows of the feature layer that are updated together.
const ROWS_AT_ONCE: usize = 256;

const FEATURE: &str = "feature";
const VERIFICATION: &str = "verification";
const VERDICT: &str = "verdict";
pub const CLASSIFIER: &str = "classifier";

/// The `[rows, columns]` of each dense layer. The two softmax layers have a last row of biases; the others have a
/// batch norm instead.
pub fn dense_shapes(features: usize, people: usize) -> [(&'static str, [usize; 2]); 4] {
    [
        (FEATURE, [published_trunk().output(CROP).values(), features]),
        (VERIFICATION, [features, VERIFICATION_WIDTH]),
        (VERDICT, [VERIFICATION_WIDTH + 1, 2]),
        (CLASSIFIER, [features + 1, people]),
    ]
}

/// Gains, then biases. They are apart from the weights so that no step copies 572 million values to reach them.
fn norm_name(layer: &str) -> String {
    format!("{layer}.norm")
}

/// The feature layer is kept out of candle's graph, which would make three copies of its 2.3 GB in every step.
pub struct Features {
    /// `[image][feature]`
    pub values: Tensor,
    inputs: Tensor,
    sums: Var,
}

pub struct PaperNetwork {
    trunk: Network,
    dense: BTreeMap<String, Var>,
}

impl PaperNetwork {
    pub fn fresh_weights(features: usize, people: usize, rng: &mut impl Rng) -> Result<Weights> {
        let mut weights = Network::fresh_weights(&published_trunk(), rng)?;
        let mut fast = SmallRng::from_rng(rng);
        for (name, [rows, columns]) in dense_shapes(features, people) {
            let most = (rows as f32).sqrt().recip();
            let values = (0..rows * columns).map(|_| (2.0 * fast.random::<f32>() - 1.0) * most).collect();
            weights.0.insert(name.to_owned(), Tensor::from_vec(values, (rows, columns), &Device::Cpu)?);
            if [FEATURE, VERIFICATION].contains(&name) {
                for (name, rows) in [(norm_name(name), [[1f32], [0.0]]), (statistics_name(name), [[0.0], [1.0]])] {
                    weights.0.insert(name, Tensor::new(&rows, &Device::Cpu)?.repeat((1, columns))?);
                }
            }
        }
        Ok(weights)
    }

    pub fn new(weights: &Weights, device: &Device) -> Result<Self> {
        let width = |layer| weights.filters(layer).context("these weights are not from `reidd train mudeep`");
        let mut shapes = Vec::new();
        for (name, shape) in dense_shapes(width(FEATURE)?, width(CLASSIFIER)?) {
            shapes.push((name.to_owned(), shape));
            if [FEATURE, VERIFICATION].contains(&name) {
                shapes.extend([norm_name(name), statistics_name(name)].map(|name| (name, [2, shape[1]])));
            }
        }
        let variable = |(name, shape): (String, _)| {
            let variable = Var::from_tensor(&weights.get(&name, shape)?.to_device(device)?)?;
            anyhow::Ok((name, variable))
        };
        let dense = shapes.into_iter().map(variable).collect::<Result<_>>()?;
        Ok(Self { trunk: Network::new(published_trunk(), weights, device, Isa::best())?, dense })
    }

    pub fn weights(&self) -> Result<Weights> {
        let mut weights = self.trunk.weights(DType::F32)?;
        for (name, variable) in &self.dense {
            weights.0.insert(name.clone(), variable.as_detached_tensor().to_device(&Device::Cpu)?);
        }
        Ok(weights)
    }

    /// Takes a step of SGD down `objective`, which has the rate in it. Layers that it does not reach stay as they are.
    pub fn descend(&self, objective: &Tensor, Features { inputs, sums, .. }: &Features) -> Result<()> {
        let mut changes = objective.backward()?;
        if let Some(slopes) = changes.remove(sums).filter(|_| inputs.track_op()) {
            let weights = self.dense[FEATURE].as_detached_tensor();
            changes.extend((inputs * slopes.matmul(&weights.t()?)?)?.sum_all()?.backward()?)?;
            let inputs = inputs.detach().t()?.contiguous()?;
            for first in (0..inputs.dim(0)?).step_by(ROWS_AT_ONCE) {
                let rows = |all: &Tensor| all.narrow(0, first, ROWS_AT_ONCE.min(all.dim(0)? - first));
                weights.slice_set(&(rows(&weights)? - rows(&inputs)?.matmul(&slopes)?)?, 0, first)?;
            }
        }
        for variable in self.trunk.trainable().map(|(_, variable, _)| variable).chain(self.dense.values()) {
            if let Some(change) = changes.remove(variable) {
                variable.set(&(variable.as_detached_tensor() - change)?)?;
            }
        }
        Ok(())
    }

    fn read(&self, name: &str, training: bool) -> Tensor {
        if training { self.dense[name].as_tensor().clone() } else { self.dense[name].as_detached_tensor() }
    }

    /// The batch norm and ReLU that follow a dense layer.
    fn normalised(&self, name: &str, sums: &Tensor, training: bool) -> Result<Tensor> {
        let norm = self.read(&norm_name(name), training);
        let running = &self.dense[&statistics_name(name)];
        let mut statistics = running.as_detached_tensor();
        if training {
            let mean = sums.mean_keepdim(0)?;
            statistics = Tensor::cat(&[&mean, &sums.broadcast_sub(&mean)?.sqr()?.mean_keepdim(0)?], 0)?;
            network::follow(running, &statistics.detach())?;
        }
        let gain = (norm.get(0)? / (statistics.get(1)? + f64::from(NORM_EPSILON))?.sqrt()?)?;
        Ok(sums.broadcast_sub(&statistics.get(0)?)?.broadcast_mul(&gain)?.broadcast_add(&norm.get(1)?)?.relu()?)
    }

    /// From NHWC bytes.
    pub fn features(&self, images: &Tensor, training: bool) -> Result<Features> {
        let inputs = self.trunk.forward(images, training)?.flatten_from(1)?;
        let sums = Var::from_tensor(&inputs.detach().matmul(&self.read(FEATURE, false))?)?;
        Ok(Features { values: self.normalised(FEATURE, &sums, training)?, inputs, sums })
    }

    /// For each pair of rows, the logits of "different" and "same".
    pub fn verify(&self, a: &Tensor, b: &Tensor, training: bool) -> Result<Tensor> {
        let sums = a.broadcast_sub(b)?.sqr()?.matmul(&self.read(VERIFICATION, training))?;
        dense(&self.normalised(VERIFICATION, &sums, training)?, &self.dense[VERDICT])
    }

    /// The logits of the training people.
    pub fn classify(&self, features: &Tensor) -> Result<Tensor> {
        dense(features, &self.dense[CLASSIFIER])
    }

    /// Scores one of `crops` against others with the verification subnet, all by their indices.
    pub fn comparer(&self, crops: &[impl AsRef<Path>]) -> Result<impl Fn(usize, &[usize]) -> Result<Vec<f32>> + Sync> {
        let pixels =
            |path: &Path| Photo::read(path).map(|photo| photo.picture().sample(photo.picture().bounds(), CROP));
        let batches = crops.chunks(BATCH).map(|crops| {
            let images = crops.iter().map(|crop| pixels(crop.as_ref())).collect::<Result<Vec<_>>>()?.concat();
            let images = Tensor::from_vec(images, ((), CROP[0], CROP[1], 3), &Device::Cpu)?;
            Ok(self.features(&images, false)?.values.detach())
        });
        let features = Tensor::cat(&batches.collect::<Result<Vec<_>>>()?, 0)?;
        Ok(move |query: usize, gallery: &[usize]| {
            let gallery = Tensor::from_iter(gallery.iter().map(|&index| index as u32), features.device())?;
            let logits = self.verify(&features.index_select(&gallery, 0)?, &features.narrow(0, query, 1)?, false)?;
            Ok(logits.to_vec2::<f32>()?.iter().map(|logits| logits[1] - logits[0]).collect())
        })
    }
}
