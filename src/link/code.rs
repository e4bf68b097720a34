//! A vector of any length as 1,024 bits: its side of as many planes. The share of bits in which two codes differ
//! estimates the angle between their vectors, for a fraction of the memory and time of a dot product.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::sync::LazyLock;
use wide::f32x8;

const WORDS: usize = 16;
const BITS: usize = 64 * WORDS;

static SIGNS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let mut rng = StdRng::seed_from_u64(0);
    (0..BITS).map(|_| if rng.random() { 1.0 } else { -1.0 }).collect()
});

#[derive(Clone, Copy, Default)]
pub struct Code(pub [u64; WORDS]);

impl Code {
    /// The planes are random signs followed by a Walsh-Hadamard transform, which needs no matrix.
    pub fn new(values: &[f32]) -> Self {
        let mut mixed = [f32x8::splat(0.0); BITS / 8];
        let flat: &mut [f32] = bytemuck::cast_slice_mut(&mut mixed);
        // A long vector is folded, and a short one repeated.
        for part in values.chunks(BITS) {
            for (sums, signs) in flat.chunks_mut(part.len()).zip(SIGNS.chunks(part.len())) {
                sums.iter_mut().zip(signs).zip(part).for_each(|((sum, sign), value)| *sum += sign * value);
            }
        }
        for half in (0..mixed.len().ilog2()).map(|stage| 1 << stage) {
            for block in mixed.chunks_exact_mut(2 * half) {
                let (low, high) = block.split_at_mut(half);
                low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
        let word = |lanes: &[f32x8]| lanes.iter().fold(0, |word, lane| word << 8 | u64::from(lane.to_bitmask()));
        Self(std::array::from_fn(|index| word(&mixed[8 * index..][..8])))
    }

    pub fn distance(&self, other: &[u64]) -> u32 {
        self.0.iter().zip(&other[..WORDS]).map(|(a, b)| (a ^ b).count_ones()).sum()
    }

    /// The `count` nearest of `others`, in no order.
    pub fn nearest<'a, T: Ord>(&self, others: impl Iterator<Item = (T, &'a Self)>, count: usize) -> Vec<T> {
        let mut best = std::collections::BinaryHeap::with_capacity(count);
        for (name, code) in others {
            let found = (self.distance(&code.0), name);
            if best.len() < count {
                best.push(found);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| found.0 < worst.0) {
                *worst = found;
            }
        }
        best.into_iter().map(|(_, name)| name).collect()
    }
}
