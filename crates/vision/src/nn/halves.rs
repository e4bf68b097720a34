//! Runs a graph in half precision on one lane of a GPU, from a picture's own bytes.

use super::graph::{Graph, Op, PIXEL_SCALE};
use super::weights::Weights;
use anyhow::Result;
use reidd_kernels::gpu::{Blend, Buffer, Cut, Filters, Images, Lane};

enum Parameters {
    None,
    Conv(Filters),
    Fusion(Vec<Buffer>),
}

pub struct Halves {
    graph: Graph,
    lane: Lane,
    /// One of each for every node.
    parameters: Vec<Parameters>,
    values: Vec<Images>,
}

impl Halves {
    pub fn new(graph: Graph, weights: &Weights, lane: Lane) -> Result<Self> {
        let parameters = graph.nodes.iter().map(|node| {
            Ok(match (&node.op, weights.folded(&graph, node)?.map(|values| values.to_vec2()).transpose()?) {
                (Op::Conv(conv), Some(rows)) => {
                    Parameters::Conv(lane.filters(conv.window, graph.channels(conv.input), &rows)?)
                }
                (_, Some(rows)) => Parameters::Fusion(rows.iter().map(|row| lane.floats(row)).collect::<Result<_>>()?),
                (_, None) => Parameters::None,
            })
        });
        let values = graph.nodes.iter().map(|node| lane.images(node.channels)).collect();
        Ok(Self { parameters: parameters.collect::<Result<_>>()?, values, graph, lane })
    }

    /// The outputs for images of `[height, width]`, one after another. With a `least_spread`, each is standardised.
    pub fn run(&mut self, cuts: &[Cut], size: [usize; 2], least_spread: Option<f32>) -> Result<Vec<f32>> {
        let (lane, extents) = (&mut self.lane, self.graph.extents(size));
        for (index, (node, parameters)) in self.graph.nodes.iter().zip(&self.parameters).enumerate() {
            let (earlier, later) = self.values.split_at_mut(index);
            let out = &mut later[0];
            out.resize(cuts.len(), extents[index])?;
            match (&node.op, parameters) {
                (Op::Image, _) => lane.load(cuts, PIXEL_SCALE, least_spread, out)?,
                (Op::Conv(conv), Parameters::Conv(filters)) => {
                    lane.conv(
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
                        lane.blend(&earlier[value], Blend { weights, added: term > 0, ..Blend::COPY }, out)?;
                    }
                }
                (&Op::Pool { input, window, reduce }, _) => {
                    lane.blend(&earlier[input], Blend { window, reduce, ..Blend::COPY }, out)?
                }
                (&Op::InstanceNorm { input }, _) => lane.instance_norm(&earlier[input], out)?,
                (Op::Concat { parts }, _) => {
                    let mut offset = 0;
                    for &part in parts {
                        lane.blend(&earlier[part], Blend { offset, ..Blend::COPY }, out)?;
                        offset += self.graph.channels(part);
                    }
                }
                (&Op::Upsample { input, .. }, _) => {
                    lane.blend(&earlier[input], Blend { doubled: true, ..Blend::COPY }, out)?
                }
                _ => unreachable!("`new` gives parameters to each node that takes them"),
            }
        }
        lane.read(&self.values[self.values.len() - 1])
    }
}
