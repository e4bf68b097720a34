//! The directions in which one person's vector wanders at this site, with pose, light and background. They are turned
//! down, so that what is left says more about who it is.
//!
//! They are the principal components of the changes within tracks, found a sample at a time (Weng, Zhang and Hwang,
//! 2003).

use crate::domain::{add_scaled, dot};

const DIRECTIONS: usize = 16;
/// A direction with this many times the mean variance has its own halved.
const HALVING: f32 = 10.0;
/// A track that keeps less of its look than this cosine has changed person, which is no nuisance.
const LEAST_ALIKE: f32 = 0.5;
/// The changes that are remembered.
const MEMORY: f32 = 1000.0;

#[derive(Default)]
pub struct Nuisance {
    /// A unit vector and its variance, about the largest first.
    directions: Vec<(Vec<f32>, f32)>,
    mean_variance: f32,
    changes: f32,
}

impl Nuisance {
    pub fn learn(&mut self, before: &[f32], after: &[f32]) {
        if dot(before, after) < LEAST_ALIKE * (dot(before, before) * dot(after, after)).sqrt() {
            return;
        }
        let mut change = after.to_vec();
        add_scaled(&mut change, -1.0, before);
        self.changes = (self.changes + 1.0).min(MEMORY);
        let share = self.changes.recip();
        self.mean_variance += share * (dot(&change, &change) / change.len() as f32 - self.mean_variance);
        for (direction, variance) in &mut self.directions {
            let along = dot(&change, direction);
            for value in direction.iter_mut() {
                *value *= (1.0 - share) * *variance;
            }
            add_scaled(direction, share * along, &change);
            *variance = dot(direction, direction).sqrt().max(f32::MIN_POSITIVE);
            for value in direction.iter_mut() {
                *value /= *variance;
            }
            let along = dot(&change, direction);
            add_scaled(&mut change, -along, direction);
        }
        let left = dot(&change, &change);
        // In a short vector, this many directions would be most of it.
        if self.directions.len() < DIRECTIONS.min(change.len() / 8) && left > 1e-6 {
            self.directions.push((change.iter().map(|value| value / left.sqrt()).collect(), share * left));
        }
    }

    pub fn turn_down(&self, values: &mut [f32]) {
        for (direction, variance) in &self.directions {
            let kept = (1.0 + variance / (HALVING * self.mean_variance)).sqrt().recip();
            add_scaled(values, (kept - 1.0) * dot(values, direction), direction);
        }
    }

    /// Whether it has learned from so few tracks that it may tell of one.
    pub fn is_young(&self) -> bool {
        self.changes < MEMORY / 4.0
    }
}
