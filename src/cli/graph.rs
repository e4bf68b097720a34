//! `reidd graph`: a network's layers, so that tools need no copy of them.

use super::print_json;
use anyhow::{Context, Result};
use reidd_vision::nn::{Weights, detector, mudeep, with_slim_stem};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// From `reidd train detector` or `reidd train embedder`
    weights: PathBuf,
    /// Print the layers that pruning would leave, at their widths before it
    #[arg(long)]
    pruned: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut weights = Weights::read(&arguments.weights)?;
    if arguments.pruned {
        weights = with_slim_stem(weights);
    }
    let is_detector = weights.filters(detector::OUTPUT_LAYER).is_some();
    let graph = if is_detector { detector::graph(&weights)? } else { mudeep::compact(&weights)? };
    for node in graph.nodes.iter().filter(|node| !node.name.is_empty()) {
        weights.filters(&node.name).with_context(|| {
            format!(
                "{} has no layer {:?}, so it is neither a detector nor an embedder",
                arguments.weights.display(),
                node.name
            )
        })?;
    }
    print_json(&graph)
}
