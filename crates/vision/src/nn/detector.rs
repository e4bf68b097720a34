//! The person detector: ResNet-18, and a top-down neck that ends in one prediction for each 8 by 8 cell.

use super::attributes::sigmoid;
use super::graph::{Conv, Graph};
use super::{Weights, resnet};
use anyhow::Result;
use candle_core::{Device, Tensor};
use reidd_core::domain::Rect;
use reidd_kernels::Window;

pub const STRIDE: usize = 8;
/// `[height, width]` at which a whole 16:9 picture is seen.
pub const FRAME: [usize; 2] = [320, 568];
/// A cell's score, and its distances to the box's left, top, right and bottom.
pub const CELL_VALUES: usize = 5;
pub const OUTPUT_LAYER: &str = "cells";
const NECK: usize = 96;

/// Makes an untrained cell say "nobody", as nearly all should.
const SCORE_PRIOR: f32 = -4.0;
/// Lets a distance be a little negative: a small person may cover no cell's centre.
const REACH_BACK: f32 = 0.5;

/// Marks weights whose scores were trained by cross-entropy.
const CROSS_ENTROPY: &str = "cross_entropy";

/// What the weights hold beside their layers.
pub fn constants() -> Result<Weights> {
    Ok(Weights([(CROSS_ENTROPY.to_owned(), Tensor::new(1u32, &Device::Cpu)?)].into()))
}

/// Puts a detector's logits on the scale that the tracker's thresholds are for.
#[derive(Clone, Copy)]
pub struct ScoreScale {
    gain: f32,
    offset: f32,
}

impl ScoreScale {
    /// Weights with no mark were trained by a focal loss, and give 0.35 and 0.58 where the others give 0.5 and 0.8.
    pub fn of(weights: &Weights) -> Self {
        if weights.0.contains_key(CROSS_ENTROPY) {
            Self { gain: 1.0, offset: 0.0 }
        } else {
            Self { gain: 1.48, offset: 0.92 }
        }
    }

    pub fn score(self, cell: Cell) -> f32 {
        sigmoid(self.gain * cell.logit() + self.offset)
    }
}

/// Each layer is as wide as it is in `weights`, or at full width if they lack it.
pub fn graph(weights: &Weights) -> Result<Graph> {
    let mut graph = Graph::for_rgb();
    let point = Window::same(1, 1);
    let square = Window::same(3, 3);
    let stem = resnet::stem(&mut graph, resnet::is_slim(weights));
    let fine = resnet::halving_layer(&mut graph, "layer2", stem, 128);
    let middle = resnet::halving_layer(&mut graph, "layer3", fine, 256);
    let coarse = resnet::halving_layer(&mut graph, "context", middle, 512);
    let mut x = graph.chain("neck.32", coarse, &[(square, NECK)]);
    for (name, lateral, depth) in [("neck.16", middle, 1), ("neck.8", fine, 2)] {
        let above = graph.upsample(x, lateral);
        x = graph.conv(&format!("{name}.lateral"), NECK, Conv::new(lateral, point).plus(above));
        x = graph.chain(name, x, &vec![(square, NECK); depth]);
    }
    graph.conv(OUTPUT_LAYER, CELL_VALUES, Conv { batch_norm: false, ..Conv::new(x, point).linear() });
    graph.with_widths(|layer| weights.filters(layer))
}

/// One cell of the output.
#[derive(Clone, Copy)]
pub struct Cell {
    /// `[x, y]` in pixels.
    pub centre: [f32; 2],
    values: [f32; CELL_VALUES],
}

impl Cell {
    /// The cells of one image's output, which is `columns` wide.
    pub fn all(output: &[f32], columns: usize) -> impl Iterator<Item = Cell> {
        let centre = |index: usize| (index as f32 + 0.5) * STRIDE as f32;
        let cells = output.as_chunks().0.iter().enumerate();
        cells.map(move |(index, &values)| Cell { centre: [centre(index % columns), centre(index / columns)], values })
    }

    pub fn logit(self) -> f32 {
        self.values[0] + SCORE_PRIOR
    }

    pub fn score(self) -> f32 {
        sigmoid(self.logit())
    }

    /// How far each edge moves outwards for a unit change in its value.
    pub fn edge_gradients(self) -> [f32; 4] {
        [1, 2, 3, 4].map(|side| (self.values[side] + 1.0).min(6.0).exp() * STRIDE as f32)
    }

    pub fn rect(self) -> Rect {
        let [left, top, right, bottom] = self.edge_gradients().map(|reach| reach - REACH_BACK * STRIDE as f32);
        let [x, y] = self.centre;
        Rect::from_edges([x - left, y - top, x + right, y + bottom])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_from_a_focal_loss_are_spread_to_the_usual_scale() {
        let scores = |weights: &Weights| {
            [0.35f32, 0.58].map(|score| {
                let values = [(score / (1.0 - score)).ln() - SCORE_PRIOR, 0.0, 0.0, 0.0, 0.0];
                (100.0 * ScoreScale::of(weights).score(Cell { centre: [0.0; 2], values })).round()
            })
        };
        assert_eq!(scores(&Weights::default()), [50.0, 80.0]);
        assert_eq!(scores(&constants().unwrap()), [35.0, 58.0]);
    }
}
