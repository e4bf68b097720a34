//! MuDeep as published: the trunk, its dense feature, and the verification and classification subnets.

use super::published_trunk;
use crate::kernels::{Isa, NORM_EPSILON};
use crate::nn::attributes::dense;
use crate::nn::weights::statistics_name;
use crate::nn::{Network, Weights, network};
use crate::vision::Photo;
use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor, Var};
use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};
use std::collections::BTreeMap;
use std::path::Path;

/// `[height, width]`
pub const CROP: [usize; 2] = [160, 60];
pub const FEATURES: usize = 4096;
const VERIFICATION_WIDTH: usize = 512;
const BATCH: usize = 16;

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

pub struct PaperNetwork {
    trunk: Network,
    dense: BTreeMap<String, Var>,
}

impl PaperNetwork {
    pub fn fresh_weights(features: usize, people: usize, rng: &mut impl Rng) -> Result<Weights> {
        let (mut weights, mut fast) = (Network::fresh_weights(&published_trunk(), rng)?, SmallRng::from_rng(rng));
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

    /// Those that a loss does not reach get no gradient.
    pub fn variables(&self) -> impl Iterator<Item = &Var> {
        self.trunk.trainable().map(|(_, variable, _)| variable).chain(self.dense.values())
    }

    /// A dense layer, batch norm and ReLU.
    fn normalised(&self, name: &str, rows: &Tensor, training: bool) -> Result<Tensor> {
        let read = |name: &str| {
            if training { self.dense[name].as_tensor().clone() } else { self.dense[name].as_detached_tensor() }
        };
        let (sums, norm, running) =
            (rows.matmul(&read(name))?, read(&norm_name(name)), &self.dense[&statistics_name(name)]);
        let mut statistics = running.as_detached_tensor();
        if training {
            let mean = sums.mean_keepdim(0)?;
            statistics = Tensor::cat(&[&mean, &sums.broadcast_sub(&mean)?.sqr()?.mean_keepdim(0)?], 0)?;
            network::follow(running, &statistics.detach())?;
        }
        let gain = (norm.get(0)? / (statistics.get(1)? + f64::from(NORM_EPSILON))?.sqrt()?)?;
        Ok(sums.broadcast_sub(&statistics.get(0)?)?.broadcast_mul(&gain)?.broadcast_add(&norm.get(1)?)?.relu()?)
    }

    /// `[image][feature]`, from NHWC bytes.
    pub fn features(&self, images: &Tensor, training: bool) -> Result<Tensor> {
        self.normalised(FEATURE, &self.trunk.forward(images, training)?.flatten_from(1)?, training)
    }

    /// For each pair of rows, the logits of "different" and "same".
    pub fn verify(&self, a: &Tensor, b: &Tensor, training: bool) -> Result<Tensor> {
        dense(&self.normalised(VERIFICATION, &a.broadcast_sub(b)?.sqr()?, training)?, &self.dense[VERDICT])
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
            self.features(&Tensor::from_vec(images, ((), CROP[0], CROP[1], 3), &Device::Cpu)?, false)
        });
        let features = Tensor::cat(&batches.collect::<Result<Vec<_>>>()?, 0)?;
        Ok(move |query: usize, gallery: &[usize]| {
            let gallery = Tensor::from_iter(gallery.iter().map(|&index| index as u32), features.device())?;
            let logits = self.verify(&features.index_select(&gallery, 0)?, &features.narrow(0, query, 1)?, false)?;
            Ok(logits.to_vec2::<f32>()?.iter().map(|logits| logits[1] - logits[0]).collect())
        })
    }
}
