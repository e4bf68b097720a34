//! Runs a graph in half precision on one stream of a GPU, from a picture's own bytes.

use super::graph::{Graph, Op, PIXEL_SCALE};
use super::weights::Weights;
use anyhow::Result;
use reidd_kernels::gpu::{Blend, Buffer, Filters, Images, SourceRegion, Stream};

enum Parameters {
    None,
    Conv(Filters),
    Fusion(Vec<Buffer>),
}

pub struct F16Network {
    graph: Graph,
    stream: Stream,
    /// One of each for every node.
    parameters: Vec<Parameters>,
    values: Vec<Images>,
}

impl F16Network {
    pub fn new(graph: Graph, weights: &Weights, stream: Stream) -> Result<Self> {
        let parameters = graph.nodes.iter().map(|node| {
            Ok(match (&node.op, weights.folded(&graph, node)?.map(|values| values.to_vec2()).transpose()?) {
                (Op::Conv(conv), Some(rows)) => {
                    Parameters::Conv(stream.filters(conv.window, graph.channels(conv.input), &rows)?)
                }
                (_, Some(rows)) => {
                    Parameters::Fusion(rows.iter().map(|row| stream.floats(row)).collect::<Result<_>>()?)
                }
                (_, None) => Parameters::None,
            })
        });
        let values = graph.nodes.iter().map(|node| stream.images(node.channels)).collect();
        Ok(Self { parameters: parameters.collect::<Result<_>>()?, values, graph, stream })
    }

    /// The outputs for images of `[height, width]`, one after another. With a `least_spread`, each is standardised.
    pub fn run(&mut self, regions: &[SourceRegion], size: [usize; 2], least_spread: Option<f32>) -> Result<Vec<f32>> {
        let stream = &mut self.stream;
        let extents = self.graph.extents(size);
        for (index, (node, parameters)) in self.graph.nodes.iter().zip(&self.parameters).enumerate() {
            let (earlier, later) = self.values.split_at_mut(index);
            let out = &mut later[0];
            out.resize(regions.len(), extents[index])?;
            match (&node.op, parameters) {
                (Op::Image, _) => stream.load(regions, PIXEL_SCALE, least_spread, out)?,
                (Op::Conv(conv), Parameters::Conv(filters)) => {
                    stream.conv(
                        &earlier[conv.input],
                        filters,
                        conv.residual.map(|value| &earlier[value]),
                        conv.relu,
                        out,
                    )?;
                }
                (Op::Fuse { base, streams }, Parameters::Fusion(alpha)) => {
                    let weighted = streams.iter().zip(alpha).map(|(&stream, alpha)| (stream, Some(alpha)));
                    for (term, (value, weights)) in
                        base.map(|base| (base, None)).into_iter().chain(weighted).enumerate()
                    {
                        stream.blend(&earlier[value], Blend { weights, added: term > 0, ..Blend::COPY }, out)?;
                    }
                }
                (&Op::Pool { input, window, reduce }, _) => {
                    stream.blend(&earlier[input], Blend { window, reduce, ..Blend::COPY }, out)?
                }
                (&Op::InstanceNorm { input }, _) => stream.instance_norm(&earlier[input], out)?,
                (Op::Concat { parts }, _) => {
                    let mut offset = 0;
                    for &part in parts {
                        stream.blend(&earlier[part], Blend { offset, ..Blend::COPY }, out)?;
                        offset += self.graph.channels(part);
                    }
                }
                (&Op::Upsample { input, .. }, _) => {
                    stream.blend(&earlier[input], Blend { doubled: true, ..Blend::COPY }, out)?
                }
                _ => unreachable!("`new` gives parameters to each node that takes them"),
            }
        }
        stream.read(&self.values[self.values.len() - 1])
    }
}
