//! Turns a similarity into a likelihood ratio, on a scale that is learned from this site and this embedder.
//!
//! Tracks that cannot be one person show how alike strangers look. How alike one person looks is fitted by
//! expectation-maximisation: each track adds its origins, weighed by their probability.

use serde::{Deserialize, Serialize};

/// Before anything is learned: the spread of strangers' similarity, and the pairs that this guess is worth.
const FIRST_STRANGER_SPREAD: f32 = 0.11;
const STRANGER_CAUTION: f32 = 4.0;
/// And what being in one room adds to it.
const FIRST_SAME_ROOM: f32 = 0.25;
/// The same for two long tracks of one person: their similarity in different cameras and in one, the share of it that is
/// left minutes later, and its spread.
const FIRST_ACROSS: f32 = 0.5;
const FIRST_WITHIN: f32 = 0.62;
const FIRST_LATER: f32 = 0.9;
const OWN_CAUTION: f32 = 20.0;
const FIRST_OWN_SPREAD: f32 = 0.16;
const OWN_SPREAD_CAUTION: f32 = 15.0;
/// Bounds on what is learned. The pairs that are found first are the most alike, and must not shut out the rest.
const OWN_SIMILARITIES: (f32, f32) = (0.25, 0.92);
const LEAST_OWN_SPREAD: f32 = 0.12;
const LEAST_STRANGER_SPREAD: f32 = 0.08;
/// The pairs that are remembered, and those that a calibration is still worth under another metric.
const MEMORY: f32 = 2000.0;
const DOUBTED: f32 = 40.0;
/// The standard deviations above which strangers' similarity falls off exponentially.
const TAIL: f32 = 1.75;
/// Strangers in one camera share its light and background, which widens their spread by this share.
const WITHIN_SPREAD: f32 = 0.1;
/// The share of one person's pairs in which a bad crop or a change of coat leaves them looking like strangers.
const UNRECOGNISABLE: f64 = 0.002;
/// A picture's similarity to the track that it was cut from, and the share of enrolled people's tracks that are as like.
const SAME_VIEW: f32 = 0.8;
const SAME_VIEW_SHARE: f64 = 0.2;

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
        // More may be taken back than fading has left.
        if self.weight < 1e-3 {
            *self = Self::default();
        }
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
    /// What one camera may add to the similarity of strangers, beyond what has been measured.
    pub same_room: f32,
}

impl Commonness {
    pub fn of_all(looks: impl IntoIterator<Item = Self, IntoIter: ExactSizeIterator>) -> Self {
        let looks = looks.into_iter();
        let count = looks.len() as f32;
        looks.fold(Self::default(), |all, look| Self {
            mean: all.mean + look.mean / count,
            variance: all.variance + look.variance / count,
            twins: all.twins.max(look.twins),
            same_room: all.same_room + look.same_room / count,
        })
    }
}

/// What lies between two tracks. One person looks more alike with less.
#[derive(Clone, Copy, Debug)]
pub enum Separation {
    /// A walk from one camera to another.
    Cameras,
    /// A short absence from one camera.
    Moments,
    /// A long absence, whatever the cameras.
    Minutes,
}

/// How alike two groups of tracks look.
#[derive(Clone, Copy)]
pub struct Comparison {
    /// Above the mean of strangers'.
    pub similarity: f32,
    /// One person's groups would have these multiples of the similarity of two long tracks, one for each `Separation`.
    pub gains: [f32; 3],
    pub others: Commonness,
}

/// Two tracks that may be one person.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub separation: Separation,
    /// Above the mean of strangers', as it would be if both tracks were long.
    pub similarity: f32,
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
        let square = self.square.starting_from(FIRST_STRANGER_SPREAD.powi(2) + mean * mean, STRANGER_CAUTION);
        let unmeasured = STRANGER_CAUTION / (STRANGER_CAUTION + self.similarity.weight);
        Commonness {
            mean,
            variance: (square - mean * mean).max(1e-4),
            twins: 0.0,
            same_room: FIRST_SAME_ROOM * unmeasured,
        }
    }
}

/// The similarities of one person's tracks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Own {
    similarity: Mean,
    square: Mean,
}

impl Own {
    fn mean_and_variance(&self, guess: f32) -> (f32, f32) {
        let mean = self.similarity.starting_from(guess, OWN_CAUTION);
        let weight = self.square.weight;
        let sum = self.square.sum - 2.0 * mean * self.similarity.sum + mean * mean * weight;
        (mean, Mean { weight, sum: sum.max(0.0) }.starting_from(FIRST_OWN_SPREAD.powi(2), OWN_SPREAD_CAUTION))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calibration {
    pub strangers: Strangers,
    /// One for each `Separation`.
    own: [Own; 3],
}

fn bell(value: f32, mean: f32, variance: f32) -> f64 {
    f64::from(-(value - mean).powi(2) / (2.0 * variance)).exp() / f64::from(variance.sqrt())
}

impl Calibration {
    /// Keeps what was learned, but lets a few new pairs outweigh it.
    pub fn doubt(&mut self) {
        let Strangers { similarity, square } = &mut self.strangers;
        let own = self.own.iter_mut().flat_map(|own| [&mut own.similarity, &mut own.square]);
        for mean in own.chain([similarity, square]) {
            let kept = (DOUBTED / mean.weight).min(1.0);
            mean.weight *= kept;
            mean.sum *= kept;
        }
    }

    /// A negative `probability` takes the pair back.
    pub fn learn(&mut self, pair: Pair, probability: f32) {
        let own = &mut self.own[pair.separation as usize];
        own.similarity.add(pair.similarity, probability);
        own.square.add(pair.similarity.powi(2), probability);
    }

    /// The mean and variance that this comparison's similarity would have in one person.
    fn expected(&self, seen: Comparison) -> (f32, f32) {
        let across = self.own[Separation::Cameras as usize].mean_and_variance(FIRST_ACROSS);
        let within = self.own[Separation::Moments as usize].mean_and_variance(FIRST_WITHIN.max(across.0));
        let later = self.own[Separation::Minutes as usize].mean_and_variance(FIRST_LATER * across.0);
        let each = [across, (within.0.max(across.0), within.1), later];
        let total_gain: f32 = seen.gains.iter().sum();
        let mut mean = 0.0;
        let mut variance = 0.0;
        for (own, gain) in each.into_iter().zip(seen.gains) {
            mean += gain * own.0;
            variance += gain / total_gain * own.1;
        }
        (mean.clamp(OWN_SIMILARITIES.0, OWN_SIMILARITIES.1), variance.max(LEAST_OWN_SPREAD.powi(2)))
    }

    /// The log of how much likelier this likeness is in one person than in two.
    pub fn log_odds(&self, seen: Comparison) -> f32 {
        let (own, own_variance) = self.expected(seen);
        seen.odds(own, own_variance).ln() as f32
    }

    /// The same for a picture that was enrolled, which may have been cut from the very view that it is compared with.
    pub fn log_odds_of_enrolled(&self, seen: Comparison) -> f32 {
        let (own, own_variance) = self.expected(seen);
        let same_view = seen.odds(SAME_VIEW, FIRST_OWN_SPREAD.powi(2));
        ((1.0 - SAME_VIEW_SHARE) * seen.odds(own, own_variance) + SAME_VIEW_SHARE * same_view).ln() as f32
    }
}

impl Comparison {
    /// How much likelier it is in one person, whose similarity would have this mean and variance, than in two.
    fn odds(self, own: f32, own_variance: f32) -> f64 {
        let within_share = self.gains[Separation::Moments as usize] / self.gains.iter().sum::<f32>();
        let spread = (self.others.variance.sqrt() * (1.0 + WITHIN_SPREAD * within_share)).max(LEAST_STRANGER_SPREAD);
        let similarity = self.similarity - within_share * self.others.same_room;
        // Outside these bounds the ratio of the two curves would turn back.
        let similarity = similarity.max(-spread).min(own + own_variance * TAIL / spread);
        let one = bell(similarity, own, own_variance);
        let two = bell_with_tail(similarity, spread);
        // If one person in ten looks like this, no likeness is worth more than ten to one.
        (one + UNRECOGNISABLE * two) / (two + f64::from(self.others.twins) * one)
    }
}

/// Strangers' similarity. People who dress alike make its upper tail exponential.
fn bell_with_tail(value: f32, spread: f32) -> f64 {
    let deviations = value / spread;
    let exponent = if deviations < TAIL { -deviations.powi(2) / 2.0 } else { TAIL * (TAIL / 2.0 - deviations) };
    f64::from(exponent).exp() / f64::from(spread)
}
