//! The compact MuDeep, and the ways in which one set of its weights may differ from another.

use super::blocks::{multi_scale_a, multi_scale_b, reduction};
use crate::nn::graph::{Conv, Graph};
use crate::nn::{Weights, resnet};
use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use reidd_kernels::{Reduce, Window};
use std::ops::RangeInclusive;

/// The last map is pooled into this many horizontal stripes.
const STRIPES: usize = 4;
/// Pixels of the crop to a cell of the last map.
const STRIDE: usize = 16;
const STRIPE_FEATURES: usize = 128;
/// The tensor that holds the crop's height. Weights without it take the least height.
const CROP_HEIGHT: &str = "crop_height";
const CROP_HEIGHTS: RangeInclusive<usize> = 128..=384;
const FEATURE: &str = "feature";
/// ResNet-18's stages, before multi-scale A and inside the reduction.
const STAGES: [&str; 2] = ["layer2", "layer3"];

/// How the stripes become a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    /// One dense layer serves each stripe in turn, and its outputs are concatenated.
    EachStripe,
    /// One dense layer takes all the stripes to this many features.
    AllStripes(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    crop_height: usize,
    /// Residual blocks in each of the two stages.
    pub blocks: [usize; 2],
    pub head: Head,
}

impl Layout {
    pub fn of(weights: &Weights) -> Result<Self> {
        let blocks = STAGES.map(|stage| resnet::blocks_in(weights, stage));
        let rows = weights.0.get(FEATURE).and_then(|layer| layer.dim(0).ok());
        let head = match (rows, weights.filters("saliency"), weights.filters(FEATURE)) {
            (Some(rows), Some(channels), Some(features)) if rows == STRIPES * channels + 2 => {
                Head::AllStripes(features)
            }
            _ => Head::EachStripe,
        };
        let layout = Self { crop_height: *CROP_HEIGHTS.start(), blocks, head };
        match weights.0.get(CROP_HEIGHT) {
            Some(height) => layout.with_crop_height(height.to_scalar::<u32>()? as usize),
            None => Ok(layout),
        }
    }

    pub fn with_crop_height(self, crop_height: usize) -> Result<Self> {
        ensure!(
            CROP_HEIGHTS.contains(&crop_height) && crop_height.is_multiple_of(STRIPES * STRIDE),
            "a crop cannot be {crop_height} pixels tall; it must be a multiple of {} from {} to {}",
            STRIPES * STRIDE,
            CROP_HEIGHTS.start(),
            CROP_HEIGHTS.end()
        );
        Ok(Self { crop_height, ..self })
    }

    /// `[height, width]`
    pub fn crop(self) -> [usize; 2] {
        [self.crop_height, self.crop_height / 2]
    }

    /// What a weights file must hold beside its layers, for `of` to give this layout again.
    pub fn constants(self) -> Result<Weights> {
        let height = Tensor::new(self.crop_height as u32, &Device::Cpu)?;
        Ok(Weights([(CROP_HEIGHT.to_owned(), height)].into()))
    }

    /// ResNet-18 gives the stem and the reduction's strided stream. The multi-scale blocks are added to their input,
    /// so that they start by disturbing little of what ImageNet taught. Each layer is as wide as it is in `weights`,
    /// or at full width if they lack it.
    pub fn graph(self, weights: &Weights) -> Result<Graph> {
        let slim = resnet::is_slim(weights);
        let mut graph = Graph::for_rgb();
        let x = resnet::stem(&mut graph, slim);
        // Pruning puts it in, and refits the layers after it.
        let x = if slim { graph.instance_norm(x) } else { x };
        let width = |stage: &str, full: usize| weights.filters(&format!("{stage}.0.conv2")).unwrap_or(full);

        let stem = resnet::stage(&mut graph, STAGES[0], x, width(STAGES[0], 128), self.blocks[0]);
        let scales = multi_scale_a(&mut graph, stem, 32, 32);
        let x = graph.fuse("multi_scale_a.fusion", Some(stem), &[scales]);
        let strided = resnet::stage(&mut graph, STAGES[1], x, width(STAGES[1], 256), self.blocks[1]);
        let x = reduction(&mut graph, x, strided, [64, 64, 64]);
        let streams = multi_scale_b(&mut graph, x);
        let x = graph.fuse("saliency", Some(x), &streams);

        let [height, width] = self.crop();
        let stripe = Window::tiles(height / STRIDE / STRIPES, width / STRIDE);
        let mean = graph.pool(x, stripe, Reduce::Mean);
        let max = graph.pool(x, stripe, Reduce::Max);
        let x = graph.fuse("stripes", Some(mean), &[max]);
        let (window, features) = match self.head {
            Head::EachStripe => (Window::same(1, 1), STRIPE_FEATURES),
            Head::AllStripes(features) => (Window::tiles(STRIPES, 1), features),
        };
        graph.conv(FEATURE, features, Conv::new(x, window).linear());
        graph.with_widths(|layer| weights.filters(layer))
    }

    /// `weights`, less their last layer if it does not suit this layout.
    pub fn usable(self, mut weights: Weights) -> Result<Weights> {
        if Self::of(&weights)?.head != self.head {
            weights.0.retain(|name, _| !name.starts_with(FEATURE));
        }
        Ok(weights)
    }
}
