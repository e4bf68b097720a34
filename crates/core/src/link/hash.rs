//! A vector of any length as 1,024 bits: its side of as many random planes. The share of bits in which two hashes
//! differ estimates the angle between their vectors, for a fraction of the memory and time of a dot product.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::sync::LazyLock;
use wide::f32x8;

pub const WORDS: usize = 16;
const BITS: usize = 64 * WORDS;

static SIGNS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let mut rng = StdRng::seed_from_u64(0);
    (0..BITS).map(|_| if rng.random() { 1.0 } else { -1.0 }).collect()
});

#[derive(Clone, Copy, Default)]
pub struct BinaryHash(pub [u64; WORDS]);

/// The Hamming distance between two hashes' words.
#[inline]
pub fn distance(a: &[u64], b: &[u64]) -> u32 {
    let a = &a[..WORDS];
    let b = &b[..WORDS];
    (0..WORDS).map(|at| u64::from((a[at] ^ b[at]).count_ones())).sum::<u64>() as u32
}

/// The Walsh-Hadamard transform of each lane, over each run of `length` vectors.
#[inline(always)]
fn hadamard(vectors: &mut [f32x8; BITS / 8], length: usize) {
    for stage in 0..length.ilog2() {
        for pair in 0..vectors.len() / 2 {
            let low = (pair + (pair >> stage << stage)) % vectors.len();
            let high = (low + (1 << stage)) % vectors.len();
            (vectors[low], vectors[high]) = (vectors[low] + vectors[high], vectors[low] - vectors[high]);
        }
    }
}

impl BinaryHash {
    /// The planes are random signs followed by a Walsh-Hadamard transform, which needs no matrix.
    pub fn new(values: &[f32]) -> Self {
        let mut mixed = [f32x8::splat(0.0); BITS / 8];
        let flat: &mut [f32] = bytemuck::cast_slice_mut(&mut mixed);
        // A long vector is folded, and a short one repeated.
        for part in values.chunks(BITS) {
            for (index, sums) in flat.chunks_mut(part.len()).enumerate() {
                let signs = &SIGNS[index * part.len()..][..sums.len()];
                let part = &part[..sums.len()];
                for at in 0..sums.len() {
                    sums[at] += signs[at] * part[at];
                }
            }
        }
        hadamard(&mut mixed, BITS / 8);
        for block in mixed.as_chunks_mut::<8>().0 {
            *block = f32x8::transpose(*block);
        }
        hadamard(&mut mixed, 8);
        let word = |lanes: &[f32x8]| lanes.iter().fold(0, |word, lane| word << 8 | u64::from(lane.to_bitmask()));
        Self(std::array::from_fn(|index| word(&mixed[8 * index..][..8])))
    }

    pub fn distance(&self, other: &[u64]) -> u32 {
        distance(&self.0, other)
    }

    /// The `count` nearest of `others`, in no order.
    pub fn nearest<'a, T: Ord>(&self, others: impl Iterator<Item = (T, &'a Self)>, count: usize) -> Vec<T> {
        let mut all: Vec<_> = others.map(|(id, hash)| (self.distance(&hash.0), id)).collect();
        if all.len() > count {
            all.select_nth_unstable(count);
            all.truncate(count);
        }
        all.into_iter().map(|(_, id)| id).collect()
    }
}
