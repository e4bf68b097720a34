//! Whether a GPU gives what the CPU does in f32, on a fixed picture.

use super::backend::Backend;
use super::picture::{BytePlane, Chroma, Picture, YuvMatrix};
use super::{Detector, Embedder};
use crate::nn::{Graph, Network, Runtime, Weights, detector, mudeep};
use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use reidd_core::domain::{Descriptor, Rect};
use reidd_kernels::gpu::Gpu;
use reidd_kernels::{Isa, grid};

const MIN_COSINE: f32 = 0.999;

/// Stripes and blobs in NV12, as a hardware decoder would give them.
pub struct TestCard {
    size: [usize; 2],
    planes: [Vec<u8>; 2],
}

impl TestCard {
    /// Of an even `[height, width]`.
    pub fn new(size @ [height, width]: [usize; 2]) -> Self {
        let wave = |y: usize, x: usize, frequency: f32| {
            (y as f32 * frequency).sin() * (x as f32 * frequency * 1.7 + y as f32 / 23.0).cos()
        };
        let luma = grid(size).map(|(y, x)| (120.0 + 60.0 * wave(y, x, 0.07) + 30.0 * wave(x, y, 0.31)) as u8);
        let chroma = grid([height / 2, width / 2])
            .flat_map(|(y, x)| [0.05, 0.11].map(|frequency| (128.0 + 30.0 * wave(y, x, frequency)) as u8));
        Self { size, planes: [luma.collect(), chroma.collect()] }
    }

    pub fn picture(&self) -> Picture<'_> {
        let plane = |bytes, size: [usize; 2]| BytePlane { bytes, size, stride: size[1] };
        let chroma = Chroma::Interleaved(plane(&self.planes[1], self.size.map(|side| side / 2)));
        Picture::Yuv(
            plane(&self.planes[0], self.size),
            chroma,
            YuvMatrix { red: 0.2126, blue: 0.0722, full_range: false },
        )
    }
}

/// A built-in network, and how it is given pictures.
pub struct BuiltInNetwork {
    pub name: &'static str,
    pub graph: Graph,
    weights: Weights,
    standardised: bool,
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    Descriptor::new(a).similarity(&Descriptor::new(b))
}

impl BuiltInNetwork {
    pub fn both() -> Result<[Self; 2]> {
        let detecting = Detector::built_in_weights()?;
        let embedding = Embedder::built_in_weights()?;
        Ok([
            Self { name: "detector", graph: detector::graph(&detecting)?, weights: detecting, standardised: false },
            Self { name: "embedder", graph: mudeep::compact(&embedding)?, weights: embedding, standardised: true },
        ])
    }

    pub fn backend(&self, runtime: &Runtime) -> Result<Backend> {
        Backend::new(self.graph.clone(), &self.weights, runtime, self.standardised)
    }

    /// The least cosine to the CPU's outputs, over regions that shrink, stretch and overhang the picture.
    pub fn output_cosine(&self, runtime: &Runtime) -> Result<f32> {
        let card = TestCard::new([360, 640]);
        let regions = [Rect::new(90.3, 11.6, 170.0, 330.0), Rect::new(610.5, 40.0, 37.0, 95.2)];
        let outputs =
            |runtime| self.backend(runtime)?.run(regions.map(|region| (card.picture(), region)), mudeep::CROP);
        let theirs = outputs(runtime)?;
        let ours = outputs(&Runtime::Float(Device::Cpu))?;
        let pairs = theirs.chunks(ours.len() / regions.len()).zip(ours.chunks(ours.len() / regions.len()));
        Ok(pairs.map(|(theirs, ours)| cosine(theirs, ours)).fold(1.0, f32::min))
    }

    /// The cosine between the gradients of all parameters on `device` and on the CPU.
    pub fn gradient_cosine(&self, device: &Device) -> Result<f32> {
        let card = TestCard::new([360, 640]);
        let [height, width] = mudeep::CROP;
        let pixels = (0..4)
            .flat_map(|index| card.picture().sample(Rect::new(120.0 * index as f32, 0.0, 150.0, 300.0), mudeep::CROP));
        let images = Tensor::from_iter(pixels, &Device::Cpu)?.reshape(((), height, width, 3))?;
        let gradients = |device| {
            let network = Network::new(self.graph.clone(), &self.weights, device, Isa::best())?;
            let out = network.forward(&images, true)?.flatten_all()?;
            let output_grads = Tensor::arange(0f32, out.elem_count() as f32, device)?.sin()?;
            let gradients = (out * output_grads)?.sum_all()?.backward()?;
            let mut all = Vec::new();
            for (_, parameters, _) in network.trainable() {
                all.extend(
                    gradients.get(parameters).map_or(Ok(Vec::new()), |grad| grad.flatten_all()?.to_vec1::<f32>())?,
                );
            }
            anyhow::Ok(all)
        };
        Ok(cosine(&gradients(device)?, &gradients(&Device::Cpu)?))
    }
}

/// Run before a GPU is trusted.
pub fn check(gpu: &Gpu) -> Result<()> {
    BuiltInNetwork::both()?.iter().try_for_each(|network| {
        let cosine = network.output_cosine(&Runtime::Half(gpu.clone()))?;
        ensure!(
            cosine >= MIN_COSINE,
            "its {} disagrees with the CPU's: cosine {cosine:.5}, under {MIN_COSINE}",
            network.name
        );
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_kernels::{Reduce, Window};
    use reidd_testing::seeded;

    #[test]
    fn the_device_code_runs_both_networks_as_the_cpu_does() {
        check(&Gpu::emulated()).unwrap();
    }

    proptest! {
            #![proptest_config(seeded(60))]

            #[test]
            fn the_device_code_samples_any_region_as_the_cpu_does(
                size in [1..30usize, 1..30], [x, y, w, h] in [-20f32..90.0, -20f32..60.0, 0f32..120.0, 0f32..120.0], format in 0..3,
            ) {
    let card = TestCard::new([64, 96]);
    let mut graph = Graph::for_rgb();
                graph.pool(Graph::IMAGE, Window::same(1, 1), Reduce::Max);
                let plane = |size| BytePlane { bytes: &card.planes[0], size, stride: if size[1] == 30 { 32 } else { 96 } };
                let picture = match (format, card.picture()) {
                    (0, Picture::Yuv(luma, _, matrix)) => Picture::Yuv(luma, Chroma::Planes([plane([32, 48]); 2]), matrix),
                    (1, _) => Picture::Rgb(plane([64, 30])),
                    (_, interleaved) => interleaved,
                };
                let [theirs, ours] = [Runtime::Half(Gpu::emulated()), Runtime::Float(Device::Cpu)].map(|runtime| {
                    let backend = Backend::new(graph.clone(), &Weights::default(), &runtime, false).unwrap();
                    backend.run([(picture, Rect::new(x, y, w, h))], size).unwrap()
                });
                // The CPU rounds between its passes, which is worth a few levels of blue.
                prop_assert!(theirs.len() == ours.len() && theirs.iter().zip(&ours).all(|(a, b)| (a - b).abs() * 58.0 < 4.5));
            }
        }
}
