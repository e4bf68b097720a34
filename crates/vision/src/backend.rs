//! The inference back end: one of our networks with its preprocessing, on whichever device.

use super::batcher::Batcher;
use super::embedder::{LEAST_SPREAD, standardise};
use super::picture::Picture;
use crate::nn::detector::FRAME;
use crate::nn::{F16Network, Graph, Model, Runtime, Weights};
use anyhow::Result;
use reidd_core::domain::Rect;
use reidd_kernels::gpu::SourceRegion;

/// While one stream computes, the others copy.
const STREAMS: usize = 3;
/// In one batch: 16 frames, or as many pixels of crops.
const BATCH_PIXELS: usize = 16 * FRAME[0] * FRAME[1];

pub enum Backend {
    Cpu { model: Model, standardised: bool },
    Gpu(Batcher<SourceRegion>),
}

impl Backend {
    pub fn new(graph: Graph, weights: &Weights, runtime: &Runtime, standardised: bool) -> Result<Self> {
        let Runtime::Half(gpu) = runtime else {
            return Ok(Self::Cpu { model: Model::new(graph, weights, runtime)?, standardised });
        };
        let worker = |_| {
            let mut network = F16Network::new(graph.clone(), weights, gpu.stream()?)?;
            Ok(move |regions: &[SourceRegion], size| network.run(regions, size, standardised.then_some(LEAST_SPREAD)))
        };
        Batcher::start((0..STREAMS).map(worker).collect::<Result<_>>()?, BATCH_PIXELS).map(Self::Gpu)
    }

    pub fn is_batched(&self) -> bool {
        matches!(self, Self::Gpu(_))
    }

    /// The network's outputs for each region, stretched to `[height, width]`.
    pub fn run<'a>(
        &self,
        regions: impl IntoIterator<Item = (Picture<'a>, Rect)>,
        size: [usize; 2],
    ) -> Result<Vec<f32>> {
        let regions = regions.into_iter();
        match self {
            Self::Gpu(batcher) => {
                batcher.run(regions.map(|(picture, region)| picture.source_region(region, size)), size)
            }
            Self::Cpu { model, standardised } => {
                let mut images = Vec::new();
                for (picture, region) in regions {
                    let image = picture.sample(region, size);
                    images.extend(if *standardised { standardise(image) } else { image });
                }
                if images.is_empty() { Ok(Vec::new()) } else { model.run(images, size) }
            }
        }
    }
}
