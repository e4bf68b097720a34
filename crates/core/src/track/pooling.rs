//! Max-pooling of a track's features.

use crate::domain::{ATTRIBUTES, Appearance, Description, Descriptor};

/// The maximum of each feature's positive part, less the maximum of its negative part. A plain maximum of signed
/// features would forget every negative one, which is half of what the network says.
///
/// Crops of different grades are never mixed: the highest wins.
#[derive(Clone, Debug, Default)]
pub struct MaxPool {
    /// Each feature's least and greatest value, zero included.
    extremes: Vec<[f32; 2]>,
    crops: u32,
    grade: u8,
    grey: bool,
    description_sums: [f32; ATTRIBUTES.len()],
    descriptions: f32,
}

impl MaxPool {
    pub fn add(&mut self, crop: &Appearance) {
        if self.crops == 0 || crop.grade() > self.grade {
            *self = Self { grade: crop.grade(), grey: crop.grey, ..Self::default() };
        } else if crop.grade() < self.grade {
            return;
        }
        self.extremes.resize(crop.descriptor.values().len(), [0.0; 2]);
        for ([least, most], &value) in self.extremes.iter_mut().zip(crop.descriptor.values()) {
            *least = least.min(value);
            *most = most.max(value);
        }
        if let Some(description) = crop.description {
            for (sum, (_, chance)) in self.description_sums.iter_mut().zip(description.probabilities()) {
                *sum += chance;
            }
            self.descriptions += 1.0;
        }
        self.crops += 1;
    }

    pub fn crops(&self) -> u32 {
        self.crops
    }

    pub fn appearance(&self) -> Option<Appearance> {
        let pooled: Vec<_> = self.extremes.iter().map(|[least, most]| least + most).collect();
        let mean_description = || Description::new(self.description_sums.map(|sum| sum / self.descriptions));
        let description = (self.descriptions > 0.0).then(mean_description);
        let unlabelled = || Appearance::new(Descriptor::new(&pooled), self.crops);
        (self.crops > 0).then(|| Appearance { description, grey: self.grey, ..unlabelled() })
    }
}

impl<'a> FromIterator<&'a Appearance> for MaxPool {
    fn from_iter<I: IntoIterator<Item = &'a Appearance>>(crops: I) -> Self {
        let mut pool = Self::default();
        for crop in crops {
            pool.add(crop);
        }
        pool
    }
}
