//! One of our networks with its preprocessing, on whichever device.

use super::batcher::Batcher;
use super::embedder::{LEAST_SPREAD, standardise};
use super::picture::Picture;
use crate::nn::detector::FRAME;
use crate::nn::{Graph, Halves, Model, Runtime, Weights};
use anyhow::Result;
use reidd_core::domain::Rect;
use reidd_kernels::gpu::Cut;

/// While one lane computes, the others copy.
const LANES: usize = 3;
/// In one batch: 16 frames, or 355 crops.
const BATCH_PIXELS: usize = 16 * FRAME[0] * FRAME[1];

pub enum Eye {
    Cpu { model: Model, standardised: bool },
    Gpu(Batcher<Cut>),
}

impl Eye {
    pub fn new(graph: Graph, weights: &Weights, runtime: &Runtime, standardised: bool) -> Result<Self> {
        let Runtime::Half(gpu) = runtime else {
            return Ok(Self::Cpu { model: Model::new(graph, weights, runtime)?, standardised });
        };
        let worker = |_| {
            let mut network = Halves::new(graph.clone(), weights, gpu.lane()?)?;
            Ok(move |cuts: &[Cut], size| network.run(cuts, size, standardised.then_some(LEAST_SPREAD)))
        };
        Batcher::start((0..LANES).map(worker).collect::<Result<_>>()?, BATCH_PIXELS).map(Self::Gpu)
    }

    pub fn is_batched(&self) -> bool {
        matches!(self, Self::Gpu(_))
    }

    /// The network's outputs for each region, stretched to `[height, width]`.
    pub fn look<'a>(
        &self,
        regions: impl IntoIterator<Item = (Picture<'a>, Rect)>,
        size: [usize; 2],
    ) -> Result<Vec<f32>> {
        let regions = regions.into_iter();
        match self {
            Self::Gpu(batcher) => batcher.run(regions.map(|(picture, region)| picture.cut(region, size)), size),
            Self::Cpu { model, standardised } => {
                let images = regions.map(|(picture, region)| picture.sample(region, size));
                let images = images.map(|image| if *standardised { standardise(image) } else { image });
                let joined = images.reduce(|mut all, image| {
                    all.extend(image);
                    all
                });
                joined.map_or(Ok(Vec::new()), |images| model.run(images, size))
            }
        }
    }
}
