//! Runs a graph in bytes on the CPU, as one candle custom op. Each thread takes whole images through every layer, so
//! that an image's activations stay in its cache.

use super::graph::{Conv, Graph, Op, PIXEL_SCALE};
use super::weights::{RANGES, Weights};
use anyhow::Result;
use candle_core::{CpuStorage, CustomOp1, Layout, Shape};
use parking_lot::Mutex;
use rayon::prelude::*;
use reidd_kernels::int8::{self, QuantisedConv, QuantisedImage, Scale, Target, Term};
use reidd_kernels::{Extent, Isa, Reduce, ops};

enum Parameters {
    None,
    Conv(Box<QuantisedConv>),
    Fusion(Vec<Vec<f32>>),
}

pub struct Int8Network {
    graph: Graph,
    isa: Isa,
    /// One of each for every node.
    parameters: Vec<Parameters>,
    scales: Vec<Scale>,
    borders: Vec<[usize; 2]>,
    /// Sets of activations that no thread is using.
    idle: Mutex<Vec<Vec<QuantisedImage>>>,
}

impl Int8Network {
    pub fn new(graph: Graph, weights: &Weights, isa: Isa) -> Result<Self> {
        let ranges = weights.get(RANGES, [graph.nodes.len(), 2])?.to_vec2::<f32>()?;
        let mut scales = Vec::<Scale>::new();
        let mut borders = vec![[0, 0]; ranges.len()];
        for (node, range) in graph.nodes.iter().zip(ranges) {
            scales.push(match node.op {
                Op::Image => PIXEL_SCALE,
                Op::Pool { input, reduce: Reduce::Max, .. } | Op::Upsample { input, .. } => scales[input],
                _ => Scale::covering(range[0], range[1]),
            });
            if let Op::Conv(Conv { input, window, .. }) | Op::Pool { input, window, .. } = node.op {
                borders[input] = [0, 1].map(|axis| borders[input][axis].max(window.padding[axis]));
            }
        }
        let parameters = graph.nodes.par_iter().map(|node| {
            Ok(match (&node.op, weights.folded(&graph, node)?) {
                (Op::Conv(conv), Some(values)) => {
                    let channels = graph.channels(conv.input);
                    let values = values.flatten_all()?.to_vec1()?;
                    Parameters::Conv(Box::new(QuantisedConv::new(
                        isa,
                        conv.window,
                        channels,
                        &values,
                        scales[conv.input],
                    )))
                }
                (_, Some(values)) => Parameters::Fusion(values.to_vec2()?),
                (_, None) => Parameters::None,
            })
        });
        Ok(Self { parameters: parameters.collect::<Result<_>>()?, graph, isa, scales, borders, idle: Mutex::default() })
    }

    fn run(&self, image: &[u8], extents: &[Extent], out: &mut [f32]) {
        let idle = self.idle.lock().pop();
        let fresh = || {
            self.scales.iter().zip(&self.borders).map(|(&scale, &border)| QuantisedImage::new(scale, border)).collect()
        };
        let mut activations: Vec<QuantisedImage> = idle.unwrap_or_else(fresh);
        for (index, (node, parameters)) in self.graph.nodes.iter().zip(&self.parameters).enumerate() {
            let (earlier, later) = activations.split_at_mut(index);
            let is_last = later.len() == 1;
            let target_image = &mut later[0];
            target_image.resize(extents[index]);
            match (&node.op, parameters) {
                (Op::Image, _) => target_image.fill(image),
                (Op::Conv(conv), Parameters::Conv(bytes)) => {
                    // An output that no layer reads is not rounded.
                    let exact = is_last && !conv.relu;
                    let target = if exact { Target::Floats(out) } else { Target::Bytes(target_image) };
                    bytes.apply(&earlier[conv.input], conv.residual.map(|value| &earlier[value]), target);
                    if exact {
                        break;
                    }
                }
                (Op::Fuse { base, streams }, Parameters::Fusion(alpha)) => {
                    let weighted = streams
                        .iter()
                        .zip(alpha)
                        .map(|(&x, alpha)| Term { weights: Some(alpha), ..Term::of(&earlier[x]) });
                    let terms: Vec<_> = base.map(|base| Term::of(&earlier[base])).into_iter().chain(weighted).collect();
                    int8::blend(self.isa, &terms, target_image, 0);
                }
                (&Op::Pool { input, window, reduce: Reduce::Max }, _) => {
                    int8::max_pool(&earlier[input], window, target_image)
                }
                (&Op::Pool { input, window, reduce: Reduce::Mean }, _) => {
                    int8::blend(self.isa, &[Term { window, ..Term::of(&earlier[input]) }], target_image, 0);
                }
                (&Op::InstanceNorm { input }, _) => int8::instance_norm(self.isa, &earlier[input], target_image),
                (Op::Concat { parts }, _) => {
                    let mut channel = 0;
                    for &part in parts {
                        int8::blend(self.isa, &[Term::of(&earlier[part])], target_image, channel);
                        channel += self.graph.channels(part);
                    }
                }
                (&Op::Upsample { input, .. }, _) => {
                    int8::blend(self.isa, &[Term { doubled: true, ..Term::of(&earlier[input]) }], target_image, 0);
                }
                _ => unreachable!("`new` gives parameters to each node that takes them"),
            }
            if is_last {
                for (out, (y, x)) in out.chunks_mut(node.channels).zip(target_image.extent().positions()) {
                    for (out, &byte) in out.iter_mut().zip(target_image.pixel(y, x)) {
                        *out = target_image.scale.value(byte);
                    }
                }
            }
        }
        self.idle.lock().push(activations);
    }
}

impl CustomOp1 for Int8Network {
    fn name(&self) -> &'static str {
        "int8-network"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        let (count, height, width, _) = layout.shape().dims4()?;
        let extents = self.graph.extents([height, width]);
        let input = extents[0];
        let output = extents[extents.len() - 1];
        let mut out = vec![0.0; count * output.values()];
        let images = ops::contiguous::<u8>(storage, layout)?.par_chunks(input.values());
        images.zip(out.par_chunks_mut(output.values())).for_each(|(image, out)| self.run(image, &extents, out));
        Ok((CpuStorage::F32(out), (count, output.height, output.width, output.channels).into()))
    }
}
