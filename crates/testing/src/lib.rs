//! What the unit tests share.

mod fuzz;

pub use fuzz::{damage, fuzz};

use proptest::test_runner::{Config, RngSeed};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// The same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 64, ..Config::default() }
}

/// Uniform numbers between -1 and 1.
pub struct Noise(StdRng);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn one(&mut self) -> f64 {
        f64::from(self.0.random_range(-1f32..1.0))
    }

    pub fn many(&mut self, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.one()).collect()
    }
}

/// Compares the gradient that `loss` returns beside its value with central differences.
#[track_caller]
pub fn assert_slopes(at: &[f32], loss: impl Fn(&[f32]) -> (f32, Vec<f32>)) {
    for (index, slope) in loss(at).1.into_iter().enumerate() {
        let moved = |step: f32| {
            loss(&at.iter().enumerate().map(|(i, x)| if i == index { x + step } else { *x }).collect::<Vec<_>>()).0
        };
        let expected = (moved(1e-3) - moved(-1e-3)) / 2e-3;
        assert!((slope - expected).abs() < 0.005 + 0.01 * expected.abs(), "slope {index} is {slope}, not {expected}");
    }
}
