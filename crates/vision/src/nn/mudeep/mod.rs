//! The embedder: MuDeep as shipped, and the paper's trunk from the same blocks.

mod blocks;
mod layout;
pub mod paper;

pub use layout::{Head, Layout};

use super::Weights;
use super::graph::Graph;
use anyhow::Result;
use blocks::{multi_scale_a, multi_scale_b, reduction};
use reidd_kernels::{Reduce, Window};

/// `[height, width]` of the built-in embedder's crops.
pub const CROP: [usize; 2] = [192, 96];

/// The embedder as `weights` describe it.
pub fn compact(weights: &Weights) -> Result<Graph> {
    Layout::of(weights)?.graph(weights)
}

/// The published network up to its saliency fusion.
pub fn published_trunk() -> Graph {
    let mut graph = Graph::for_rgb();
    let square = Window::same(3, 3);
    let x = graph.chain("stem", Graph::IMAGE, &[(square.unpadded(), 48), (square.unpadded(), 96)]);
    let x = graph.pool(x, square.halving(), Reduce::Max);
    let x = multi_scale_a(&mut graph, x, 16, 24);
    let strided = graph.chain("reduction.strided", x, &[(square.halving(), 96)]);
    let x = reduction(&mut graph, x, strided, [48, 56, 64]);
    let streams = multi_scale_b(&mut graph, x);
    graph.fuse("saliency", None, &streams);
    graph
}
