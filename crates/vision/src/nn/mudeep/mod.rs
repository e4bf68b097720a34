//! The embedder: MuDeep as shipped, and the paper's trunk from the same blocks.

mod blocks;
pub mod paper;

use super::graph::{Conv, Graph};
use super::{Weights, resnet};
use anyhow::Result;
use blocks::{multi_scale_a, multi_scale_b, reduction};
use reidd_kernels::{Reduce, Window};

/// `[height, width]` of a crop.
pub const CROP: [usize; 2] = [128, 64];
pub const STRIPES: usize = 4;
pub const STRIPE_WIDTH: usize = 128;
pub const FEATURES: usize = STRIPES * STRIPE_WIDTH;

/// ResNet-18 gives the stem and the reduction's strided stream. The multi-scale blocks are added to their input,
/// so that they start by disturbing little of what ImageNet taught. Each layer is as wide as it is in `weights`, or at
/// full width if they lack it.
pub fn compact(weights: &Weights) -> Result<Graph> {
    let (mut graph, slim) = (Graph::for_rgb(), resnet::is_slim(weights));
    let x = resnet::stem(&mut graph, slim);
    // Pruning puts it in, and refits the layers after it.
    let x = if slim { graph.instance_norm(x) } else { x };
    let stem = resnet::halving_layer(&mut graph, "layer2", x, 128);
    let scales = multi_scale_a(&mut graph, stem, 32, 32);
    let x = graph.fuse("multi_scale_a.fusion", Some(stem), &[scales]);
    let strided = resnet::halving_layer(&mut graph, "layer3", x, 256);
    let x = reduction(&mut graph, x, strided, [64, 64, 64]);
    let streams = multi_scale_b(&mut graph, x);
    let x = graph.fuse("saliency", Some(x), &streams);

    let stripe = Window::tiles(CROP[0] / 16 / STRIPES, CROP[1] / 16);
    let (mean, most) = (graph.pool(x, stripe, Reduce::Mean), graph.pool(x, stripe, Reduce::Max));
    let x = graph.fuse("stripes", Some(mean), &[most]);
    graph.conv("feature", STRIPE_WIDTH, Conv::new(x, Window::same(1, 1)).linear());
    graph.with_widths(|layer| weights.filters(layer))
}

/// The published network up to its saliency fusion.
pub fn published_trunk() -> Graph {
    let (mut graph, square) = (Graph::for_rgb(), Window::same(3, 3));
    let x = graph.chain("stem", Graph::IMAGE, &[(square.unpadded(), 48), (square.unpadded(), 96)]);
    let x = graph.pool(x, square.halving(), Reduce::Max);
    let x = multi_scale_a(&mut graph, x, 16, 24);
    let strided = graph.chain("reduction.strided", x, &[(square.halving(), 96)]);
    let x = reduction(&mut graph, x, strided, [48, 56, 64]);
    let streams = multi_scale_b(&mut graph, x);
    graph.fuse("saliency", None, &streams);
    graph
}
