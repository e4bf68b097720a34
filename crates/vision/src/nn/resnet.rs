//! The parts of ResNet-18 that both networks start from, under the names of its ImageNet checkpoint.

use super::Weights;
use super::graph::{Conv, Graph, Value};
use reidd_kernels::{Reduce, Window};

/// In each of ResNet-18's stages.
const BLOCKS: usize = 2;

/// ImageNet's first layers suit people as they are, and they are the dearest to train.
pub fn is_frozen(name: &str) -> bool {
    name == "conv1" || name.starts_with("layer1.")
}

/// Whether these weights were pruned.
pub fn is_slim(weights: &Weights) -> bool {
    weights.0.contains_key("slim_layer1.conv1")
}

/// The weights under the names that pruning gives them. They describe the pruned graph, but do not yet fit it.
pub fn with_slim_stem(weights: Weights) -> Weights {
    Weights(weights.0.into_iter().map(|(name, tensor)| (name.replace("layer1.0", "slim_layer1"), tensor)).collect())
}

/// Up to `layer1`, at stride 4. A row of the `slim` one's first window is exactly one run of the int8 kernels.
pub fn stem(graph: &mut Graph, slim: bool) -> Value {
    let (first, blocks): (_, &[_]) = match slim {
        true => (Window { padding: [1, 1], ..Window::same(4, 4) }, &["slim_layer1"]),
        false => (Window::same(7, 7), &["layer1.0", "layer1.1"]),
    };
    let x = graph.conv("conv1", 64, Conv::new(Graph::IMAGE, first.halving()));
    let x = graph.pool(x, Window::same(3, 3).halving(), Reduce::Max);
    blocks.iter().fold(x, |x, name| block(graph, name, x, 64, false))
}

pub fn halving_layer(graph: &mut Graph, name: &str, input: Value, filters: usize) -> Value {
    stage(graph, name, input, filters, BLOCKS)
}

/// Residual blocks, the first of which halves the size.
pub fn stage(graph: &mut Graph, name: &str, input: Value, filters: usize, blocks: usize) -> Value {
    (0..blocks).fold(input, |x, index| block(graph, &format!("{name}.{index}"), x, filters, index == 0))
}

/// The length of a stage: ResNet-18's, and any blocks that `weights` add to it.
pub fn blocks_in(weights: &Weights, stage: &str) -> usize {
    let added = (BLOCKS..).take_while(|index| weights.0.contains_key(&format!("{stage}.{index}.conv2")));
    BLOCKS + added.count()
}

pub fn ends_residual_block(layer: &str) -> bool {
    layer.ends_with(".conv2")
}

fn block(graph: &mut Graph, name: &str, input: Value, filters: usize, halve: bool) -> Value {
    let window = Window::same(3, 3);
    let x =
        graph.conv(&format!("{name}.conv1"), filters, Conv::new(input, if halve { window.halving() } else { window }));
    let projection = Conv::new(input, Window::same(1, 1).halving()).linear();
    let shortcut = if halve { graph.conv(&format!("{name}.downsample.0"), filters, projection) } else { input };
    graph.conv(&format!("{name}.conv2"), filters, Conv::new(x, window).plus(shortcut))
}

/// The checkpoint's name for one of our layers.
pub fn checkpoint_name(layer: &str) -> String {
    layer.replace("context.", "layer4.")
}

/// The checkpoint's name for the batch norm that follows a convolution.
pub fn norm_name(conv: &str) -> String {
    conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
}
