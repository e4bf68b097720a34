//! Turns a similarity into odds, on a scale that is learned from this site and this embedder.
//!
//! Tracks that cannot be one person show how alike strangers look. How alike one person looks is fitted by
//! expectation-maximisation: each ended track adds its candidates, weighed by their probability.

use serde::{Deserialize, Serialize};

/// Before anything is learned: the spread of strangers' similarity, and the similarity of two long tracks of one
/// person. Then the pairs that each guess is worth, and the pairs that are remembered.
const FIRST_SPREAD: f32 = 0.11;
const FIRST_SAME: f32 = 0.62;
const STRANGER_CAUTION: f32 = 4.0;
const SAME_CAUTION: f32 = 10.0;
const MEMORY: f32 = 2000.0;
/// The pairs that a calibration is still worth under another metric.
const DOUBTED: f32 = 40.0;
/// Two bell curves of equal width give log odds that rise by their separation over their variance. The variance is
/// that of strangers, plus this much for one person's changing look.
const OWN_VARIANCE: f32 = 0.015;
const SHARPNESS: f32 = 1.0;
/// The share of the way from strangers to one person at which similarity says nothing, and how much higher it lies in
/// one camera, where the light and the background are shared too.
const NEUTRAL: f32 = 0.37;
const SAME_CAMERA: f32 = 0.06;
/// How far that point rises with the spread of a common look, such as a dark coat.
const COMMONNESS: f32 = 1.8;

/// A weighted mean that fades.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Mean {
    weight: f32,
    sum: f32,
}

impl Mean {
    fn add(&mut self, value: f32, weight: f32) {
        let kept = 1.0 - weight / MEMORY;
        *self = Self { weight: self.weight * kept + weight, sum: self.sum * kept + weight * value };
    }

    fn starting_from(self, guess: f32, caution: f32) -> f32 {
        (self.sum + caution * guess) / (self.weight + caution)
    }
}

/// How alike a look is to other people's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Commonness {
    pub mean: f32,
    pub variance: f32,
    /// The share of them who look the same, as people in uniform do.
    pub twins: f32,
}

impl Commonness {
    pub fn of_all(looks: impl IntoIterator<Item = Self, IntoIter: ExactSizeIterator>) -> Self {
        let looks = looks.into_iter();
        let count = looks.len() as f32;
        looks.fold(Self::default(), |all, look| Self {
            mean: all.mean + look.mean / count,
            variance: all.variance + look.variance / count,
            twins: all.twins.max(look.twins),
        })
    }
}

/// How alike two groups of tracks look.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub similarity: f32,
    /// From 0 to 1: the share of the similarity that is left by the noise of having few crops.
    pub reliability: f32,
    /// The share of their pairs of tracks that are in one camera.
    pub same_camera: f32,
    pub others: Commonness,
}

impl Comparison {
    fn above_strangers(&self) -> f32 {
        self.similarity - self.others.mean - SAME_CAMERA * self.same_camera
    }
}

/// The similarities of people seen together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strangers {
    similarity: Mean,
    square: Mean,
}

impl Strangers {
    pub fn add(&mut self, similarity: f32) {
        self.similarity.add(similarity, 1.0);
        self.square.add(similarity * similarity, 1.0);
    }

    pub fn is_empty(&self) -> bool {
        self.similarity.weight == 0.0
    }

    pub fn commonness(&self) -> Commonness {
        let mean = self.similarity.starting_from(0.0, STRANGER_CAUTION);
        let square = self.square.starting_from(FIRST_SPREAD.powi(2) + mean * mean, STRANGER_CAUTION);
        Commonness { mean, variance: (square - mean * mean).max(1e-4), twins: 0.0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calibration {
    pub strangers: Strangers,
    same: Mean,
    /// A track's spread of similarity to the crowd, over that of people seen together.
    spread: Mean,
}

impl Calibration {
    /// Keeps what was learned, but lets a few new pairs outweigh it.
    pub fn doubt(&mut self) {
        let Strangers { similarity, square } = &mut self.strangers;
        for mean in [similarity, square, &mut self.same, &mut self.spread] {
            let kept = (DOUBTED / mean.weight).min(1.0);
            (mean.weight, mean.sum) = (mean.weight * kept, mean.sum * kept);
        }
    }

    pub fn learn_spread(&mut self, look: Commonness) {
        self.spread.add((look.variance / self.strangers.commonness().variance).sqrt(), 1.0);
    }

    pub fn learn_same(&mut self, seen: Comparison, probability: f32) {
        self.same.add(seen.above_strangers() / seen.reliability, probability * seen.reliability);
    }

    /// The log of how much likelier this likeness is in one person than in two.
    pub fn log_odds(&self, seen: Comparison) -> f32 {
        let Commonness { variance, twins, .. } = seen.others;
        let separation = self.same.starting_from(FIRST_SAME, SAME_CAUTION).max(0.0);
        let usual = self.spread.starting_from(1.0, 1.0) * self.strangers.commonness().variance.sqrt();
        let neutral = NEUTRAL * separation * seen.reliability + COMMONNESS * (variance.sqrt() - usual);
        let odds = SHARPNESS * separation / (variance + OWN_VARIANCE) * (seen.above_strangers() - neutral);
        // If one person in ten looks like this, no likeness is worth more than ten to one.
        -((-odds.clamp(-40.0, 40.0)).exp() + twins).ln()
    }
}
