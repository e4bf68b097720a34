//! What the site does to appearance: the part of a feature that everybody in a camera shares.

use crate::domain::{CameraId, Descriptor, Sighting};
use std::collections::BTreeMap;

/// A mean counts for half once this many people have been seen. So the first few, or one person who fills the
/// camera all day, cannot be subtracted from themselves.
const SITE_CAUTION: f32 = 4.0;
const CAMERA_CAUTION: f32 = 6.0;
/// People that a mean remembers, so that it follows the light through the day.
const MEMORY: f32 = 500.0;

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
}

impl Looks {
    /// Call it once for each person in each camera.
    pub fn learn(&mut self, camera: CameraId, descriptor: &Descriptor) {
        self.site.add(descriptor);
        self.cameras.entry(camera).or_default().add(descriptor);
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
