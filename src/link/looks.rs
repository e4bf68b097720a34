//! What the site does to appearance: the part of a feature that everybody in a camera shares, and how alike different
//! people still look without it.

use crate::domain::{CameraId, Descriptor, Sighting};
use std::collections::{BTreeMap, VecDeque};

/// A mean counts for half once this many people have been seen. So the first few, or one person who fills the
/// camera all day, cannot be subtracted from themselves.
const SITE_CAUTION: f32 = 6.0;
const CAMERA_CAUTION: f32 = 6.0;
/// People that a mean remembers, so that it follows the light through the day.
const MEMORY: f32 = 500.0;
/// The latest pairs of different people that are kept.
const STRANGER_PAIRS: usize = 128;
/// How alike different people are before any have been seen together, and the pairs that this guess is worth.
const FIRST_SPREAD: f32 = 0.14;
const SPREAD_CAUTION: f32 = 10.0;
const MEAN_CAUTION: f32 = 10.0;

/// The similarity of different people.
#[derive(Clone, Copy)]
pub struct Strangers {
    pub mean: f32,
    pub variance: f32,
}

impl Default for Strangers {
    fn default() -> Self {
        Self { mean: 0.0, variance: FIRST_SPREAD.powi(2) }
    }
}

#[derive(Default)]
struct Sum {
    values: Vec<f32>,
    people: f32,
}

impl Sum {
    fn add(&mut self, descriptor: &Descriptor) {
        let kept = 1.0 - MEMORY.recip();
        self.values.resize(descriptor.values().len(), 0.0);
        self.values.iter_mut().zip(descriptor.values()).for_each(|(sum, value)| *sum = *sum * kept + value);
        self.people = self.people * kept + 1.0;
    }
}

#[derive(Default)]
pub struct Looks {
    site: Sum,
    cameras: BTreeMap<CameraId, Sum>,
    pairs: VecDeque<[Sighting; 2]>,
    strangers: Strangers,
}

impl Looks {
    /// Call it once for each person in each camera.
    pub fn learn(&mut self, camera: CameraId, descriptor: &Descriptor) {
        self.site.add(descriptor);
        self.cameras.entry(camera).or_default().add(descriptor);
    }

    /// Takes tracks that cannot be the person of `track`: labels that cost nothing.
    pub fn learn_strangers<'a>(&mut self, track: &Sighting, others: impl Iterator<Item = &'a Sighting>) {
        self.pairs
            .extend(others.filter(|other| other.appearance.is_some()).map(|other| [track.clone(), other.clone()]));
        self.pairs.drain(..self.pairs.len().saturating_sub(STRANGER_PAIRS));
        // Measured afresh, since the cameras' means have moved.
        let alike: Vec<_> =
            self.pairs.iter().filter_map(|[a, b]| Some(self.centred(a)?.similarity(&self.centred(b)?))).collect();
        let mean = alike.iter().sum::<f32>() / (alike.len() as f32 + MEAN_CAUTION);
        let squares = alike.iter().map(|alike| (alike - mean).powi(2)).sum::<f32>()
            + SPREAD_CAUTION * Strangers::default().variance;
        self.strangers = Strangers { mean, variance: squares / (alike.len() as f32 + SPREAD_CAUTION) };
    }

    pub fn strangers(&self) -> Strangers {
        self.strangers
    }

    /// A track's appearance, less its camera's mean. A camera that has seen few people leans on the whole site's.
    pub fn centred(&self, sighting: &Sighting) -> Option<Descriptor> {
        let mut values = sighting.appearance.as_ref()?.descriptor.values().to_vec();
        let camera = self.cameras.get(&sighting.key.camera);
        let own = (camera.map_or(0.0, |sum| sum.people) + CAMERA_CAUTION).recip();
        let shared = own * CAMERA_CAUTION / (self.site.people + SITE_CAUTION);
        for (sum, weight) in camera.map(|sum| (sum, own)).into_iter().chain([(&self.site, shared)]) {
            values.iter_mut().zip(&sum.values).for_each(|(value, sum)| *value -= weight * sum);
        }
        Some(Descriptor::new(&values))
    }
}
