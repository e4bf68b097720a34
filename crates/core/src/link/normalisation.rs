//! Takes out of a vector what the site put there: the mean of its camera, and the ways in which one person varies.

use super::gallery::Track;
use super::hash::BinaryHash;
use super::metric::Metric;
use super::nuisance::Nuisance;
use crate::domain::{CameraId, Descriptor, TrackId, add_scaled, dot, levelled};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::collections::BTreeMap;

/// A mean counts for half once this many people have been seen. So the first few, or one person who fills the
/// camera all day, cannot be subtracted from themselves.
const SITE_CAUTION: f32 = 10.0;
const CAMERA_CAUTION: f32 = 6.0;
/// People that a mean remembers, so that it follows the light through the day.
const MEMORY: f32 = 500.0;
/// A mean of fewer people than this, or of unit vectors so alike that it is this long, may describe one of them.
const ANONYMOUS_PEOPLE: usize = 12;
const ANONYMOUS_LENGTH: f32 = 0.85;

/// Whose mean: a camera's or the whole site's, in colour or in grey.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope {
    pub camera: Option<CameraId>,
    pub grey: bool,
}

/// A mean as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredMean {
    #[serde(flatten)]
    pub scope: Scope,
    pub people: f32,
    /// Base64 of signed bytes, in units of `step`.
    sum: String,
    step: f32,
}

/// What a track is searched and indexed by.
pub struct Query {
    pub centred: Vec<f32>,
    pub hash: BinaryHash,
}

#[derive(Default)]
struct Sum {
    values: Vec<f32>,
    projected: OnceCell<Vec<f32>>,
    people: f32,
    /// The tracks in it, while they are few.
    few: Vec<TrackId>,
}

impl Sum {
    fn add(&mut self, id: TrackId, values: &[f32]) {
        let kept = 1.0 - MEMORY.recip();
        self.values.resize(values.len(), 0.0);
        for (sum, value) in self.values.iter_mut().zip(values) {
            *sum = *sum * kept + value;
        }
        self.people = self.people * kept + 1.0;
        self.projected = OnceCell::new();
        self.few.push(id);
        if self.people >= ANONYMOUS_PEOPLE as f32 {
            self.few.clear();
        }
    }

    fn is_anonymous(&self) -> bool {
        let level = levelled(self.values.clone());
        self.few.is_empty() && dot(&level, &level).sqrt() < ANONYMOUS_LENGTH * self.people
    }
}

#[derive(Default)]
pub struct Normalisation {
    sums: BTreeMap<Scope, Sum>,
    metric: Option<Metric>,
    nuisance: Nuisance,
}

fn scopes(track: &Track) -> [Scope; 2] {
    [Some(track.camera()), None].map(|camera| Scope { camera, grey: track.is_grey() })
}

impl Normalisation {
    /// Call it once for each person in each camera.
    pub fn learn(&mut self, track: &Track) {
        let Some(appearance) = &track.sighting.appearance else { return };
        for scope in scopes(track) {
            self.sums.entry(scope).or_default().add(track.id, appearance.descriptor.values());
        }
    }

    /// Subtracts the mean of the track's camera. A camera that has seen few people leans on the whole site's.
    fn centre<'a>(&'a self, track: &Track, values: &[f32], of: impl Fn(&'a Sum) -> &'a [f32]) -> Vec<f32> {
        let [camera, site] = scopes(track).map(|scope| self.sums.get(&scope));
        let people = |sum: Option<&Sum>| sum.map_or(0.0, |sum| sum.people);
        let own = (people(camera) + CAMERA_CAUTION).recip();
        let shared = own * CAMERA_CAUTION / (people(site) + SITE_CAUTION);
        let mut values = values.to_vec();
        for (sum, weight) in [(camera, own), (site, shared)] {
            if let Some(sum) = sum {
                add_scaled(&mut values, -weight, of(sum));
            }
        }
        values
    }

    /// A track's vector less its camera's mean.
    pub fn centred(&self, track: &Track) -> Option<Vec<f32>> {
        let values = track.sighting.appearance.as_ref()?.descriptor.values();
        Some(levelled(self.centre(track, values, |sum| &sum.values)))
    }

    /// It leaves the metric out, so that the metric can change under a full index.
    pub fn query(&self, track: &Track) -> Option<Query> {
        self.centred(track).map(|centred| Query { hash: BinaryHash::new(&centred), centred })
    }

    /// What is compared.
    pub fn view(&self, track: &Track) -> Option<Descriptor> {
        let mut values = self.measured(track)?;
        self.nuisance.turn_down(&mut values);
        Some(values.into())
    }

    /// Takes one track at two times.
    pub fn learn_change(&mut self, before: &Track, after: &Track) {
        if before.is_grey() == after.is_grey()
            && let Some(from) = self.measured(before)
            && let Some(to) = self.measured(after)
        {
            self.nuisance.learn(&from, &to);
        }
    }

    /// A track's vector less its camera's mean, under the metric.
    pub fn measured(&self, track: &Track) -> Option<Vec<f32>> {
        let values = track.sighting.appearance.as_ref()?.descriptor.values();
        let Some(metric) = self.metric.as_ref().filter(|metric| metric.width() == values.len()) else {
            return self.centred(track);
        };
        let project = |values: &[f32]| metric.apply(&levelled(values.to_vec()));
        let projected = track.cache.projected.get_or_init(|| project(values));
        Some(self.centre(track, projected, |sum| sum.projected.get_or_init(|| project(&sum.values))))
    }

    pub fn set_metric(&mut self, metric: Option<Metric>) {
        self.metric = metric;
        self.nuisance = Nuisance::default();
        for sum in self.sums.values_mut() {
            sum.projected = OnceCell::new();
        }
    }

    /// The length of the vectors that it has learned from.
    pub fn width(&self) -> Option<usize> {
        self.sums.values().next().map(|sum| sum.values.len())
    }

    pub fn forget(&mut self, camera: Option<CameraId>) {
        self.sums.retain(|scope, _| camera.is_some() && scope.camera != camera);
        if camera.is_none() {
            self.nuisance = Nuisance::default();
        }
    }

    /// Forgets the means that could still tell of these tracks.
    pub fn erase(&mut self, tracks: &[TrackId]) {
        self.sums.retain(|_, sum| !sum.few.iter().any(|id| tracks.contains(id)));
        if self.nuisance.is_young() && !tracks.is_empty() {
            self.nuisance = Nuisance::default();
        }
    }

    pub fn stored(&self) -> Vec<StoredMean> {
        let stored = self.sums.iter().filter(|(_, sum)| sum.is_anonymous()).map(|(&scope, sum)| {
            let step = sum.values.iter().fold(f32::MIN_POSITIVE, |most, value| value.abs().max(most)) / 127.0;
            let bytes: Vec<_> = sum.values.iter().map(|value| ((value / step).round() as i8).cast_unsigned()).collect();
            StoredMean { scope, people: sum.people, sum: BASE64_STANDARD.encode(bytes), step }
        });
        stored.collect()
    }

    pub fn restore(&mut self, means: Vec<StoredMean>) {
        let sums = means.into_iter().filter_map(|StoredMean { scope, people, sum, step }| {
            let bytes = BASE64_STANDARD.decode(sum).ok()?;
            let values = bytes.iter().map(|byte| f32::from(byte.cast_signed()) * step).collect();
            Some((scope, Sum { values, people, ..Sum::default() }))
        });
        self.sums = sums.collect();
    }
}
