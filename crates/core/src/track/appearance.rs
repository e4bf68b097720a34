//! The appearance model: how much a crop says about whose it is. The scale is learned in each camera, so it suits any
//! embedder.

use crate::domain::{Appearance, Descriptor, levelled};

/// Before any crop: the similarity of a crop to its own track, and how many times as far from 1 a stranger's is.
const FIRST_OWN: f32 = 0.57;
const FIRST_STRANGER_DISTANCE: f32 = 2.0;
/// The crops that those guesses are worth, and the crops that are remembered.
const GUESS_CROPS: f32 = 3.0;
const MEMORY_CROPS: f32 = 200.0;
/// The log odds between a typical crop of the track and one of a stranger, and the share of the way from the
/// stranger's at which a crop says nothing.
const SPAN: f32 = 6.0;
const NEUTRAL: f32 = 0.27;
/// Crops within a track are alike for more than being of one person, so appearance never says more than this.
const MAX_LOG_ODDS: f32 = 5.0;
/// The weight of the newest crop in a track's template.
const NEWEST_WEIGHT: f32 = 0.2;

/// A moving average of a track's recent vectors.
#[derive(Clone, Debug)]
pub struct Template {
    vector: Descriptor,
    crops: f32,
    grey: bool,
}

impl Template {
    pub fn new(crop: &Appearance) -> Self {
        Self { vector: levelled(crop.descriptor.values().to_vec()).into(), crops: 1.0, grey: crop.grey }
    }

    pub fn blend(&mut self, newer: &Self) {
        if self.grey != newer.grey {
            *self = newer.clone();
            return;
        }
        self.crops += newer.crops;
        let share = (newer.crops / self.crops).max(NEWEST_WEIGHT);
        let pairs = self.vector.values().iter().zip(newer.vector.values());
        self.vector = pairs.map(|(old, new)| old + share * (new - old)).collect::<Vec<_>>().into();
    }

    /// `None` if only one of them has colour.
    pub fn similarity(&self, other: &Self) -> Option<f32> {
        (self.grey == other.grey).then(|| self.vector.similarity(&other.vector))
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    sum: f32,
    count: f32,
}

impl Mean {
    fn add(&mut self, value: f32) {
        let kept = 1.0 - MEMORY_CROPS.recip();
        *self = Self { sum: self.sum * kept + value, count: self.count * kept + 1.0 };
    }

    fn starting_from(self, guess: f32) -> f32 {
        (self.sum + GUESS_CROPS * guess) / (self.count + GUESS_CROPS)
    }
}

#[derive(Debug, Default)]
pub struct AppearanceModel {
    own: Mean,
    strangers: Mean,
}

impl AppearanceModel {
    pub fn learn(&mut self, similarity: f32, same_person: bool) {
        let mean = if same_person { &mut self.own } else { &mut self.strangers };
        mean.add(similarity);
    }

    /// The log of how much likelier `seen` is of the track with this `template` than of a stranger.
    pub fn log_odds(&self, template: Option<&Template>, seen: &Template) -> f32 {
        let Some(similarity) = template.and_then(|template| template.similarity(seen)) else { return 0.0 };
        let own = self.own.starting_from(FIRST_OWN);
        let stranger = self.strangers.starting_from(1.0 - FIRST_STRANGER_DISTANCE * (1.0 - own));
        // Where everybody looks alike, the gap between the two is noise.
        let gap = (own - stranger).max((1.0 - own) / 2.0).max(1e-3);
        (SPAN * ((similarity - own) / gap + 1.0 - NEUTRAL)).clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    }
}
