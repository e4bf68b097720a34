//! A larger detector whose output a smaller one learns to copy.

use anyhow::Result;
use parking_lot::Mutex;
use reidd_vision::nn::detector::{self, CELL_VALUES, STRIDE};
use reidd_vision::nn::{Model, Runtime, Weights};
use std::collections::HashMap;

/// With a teacher, mosaics of each size are drawn from this many, lit and mirrored afresh each time. Its output for
/// each is kept, as running it costs as much as training on the mosaic.
pub const CACHED_MOSAICS: u64 = 8000;

/// A mosaic's size and number.
type MosaicKey = ([usize; 2], u64);

pub struct Teacher {
    model: Model,
    outputs: Mutex<HashMap<MosaicKey, Vec<f32>>>,
}

impl Teacher {
    pub fn new(weights: &Weights, runtime: &Runtime) -> Result<Self> {
        Ok(Self { model: Model::new(detector::graph(weights)?, weights, runtime)?, outputs: Mutex::default() })
    }

    /// The cells for `image`, or for its mirror image.
    pub fn cells(&self, key @ (size, _): MosaicKey, image: &[u8], mirrored: bool) -> Result<Vec<f32>> {
        let kept = self.outputs.lock().get(&key).cloned();
        let mut cells = kept.map_or_else(|| self.model.run(image.to_vec(), size), Ok)?;
        self.outputs.lock().entry(key).or_insert_with(|| cells.clone());
        if mirrored {
            mirror(&mut cells, size[1] / STRIDE);
        }
        Ok(cells)
    }
}

fn mirror(output: &mut [f32], columns: usize) {
    let cells = output.as_chunks_mut::<CELL_VALUES>().0;
    cells.chunks_mut(columns).for_each(<[_]>::reverse);
    for [_, left, _, right, _] in cells.iter_mut() {
        std::mem::swap(left, right);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use reidd_testing::Noise;
    use reidd_vision::nn::detector::Cell;

    #[test]
    fn mirrored_cells_give_mirrored_boxes() {
        let mut output: Vec<_> = Noise::new(1).many(6 * CELL_VALUES).into_iter().map(|value| value as f32).collect();
        let before = Cell::all(&output, 3).nth(3).unwrap();
        mirror(&mut output, 3);
        let after = Cell::all(&output, 3).nth(5).unwrap();
        assert_eq!((after.score(), after.rect().y), (before.score(), before.rect().y));
        assert!((after.rect().x + before.rect().right() - 3.0 * STRIDE as f32).abs() < 1e-4);
    }
}
