//! Max-pooling of a track's features.

use crate::domain::{ATTRIBUTES, Appearance, Description, Descriptor};

/// The maximum of each feature's positive part, less the maximum of its negative part. A plain maximum of signed
/// features would forget every negative one, which is half of what the network says.
///
/// Crops in colour and in grey are never mixed: colour wins.
#[derive(Clone, Debug, Default)]
pub struct MaxPool {
    /// Each feature's least and greatest value, zero included.
    extremes: Vec<[f32; 2]>,
    crops: u32,
    grey: bool,
    /// The sum of the descriptions, and their number.
    described: ([f32; ATTRIBUTES.len()], f32),
}

impl MaxPool {
    pub fn add(&mut self, crop: &Appearance) {
        if self.crops == 0 || self.grey && !crop.grey {
            *self = Self { grey: crop.grey, ..Self::default() };
        } else if crop.grey != self.grey {
            return;
        }
        self.extremes.resize(crop.descriptor.values().len(), [0.0; 2]);
        for ([least, most], &value) in self.extremes.iter_mut().zip(crop.descriptor.values()) {
            (*least, *most) = (least.min(value), most.max(value));
        }
        if let Some(description) = crop.description {
            self.described.0.iter_mut().zip(description.probabilities()).for_each(|(sum, (_, chance))| *sum += chance);
            self.described.1 += 1.0;
        }
        self.crops += 1;
    }

    pub fn crops(&self) -> u32 {
        self.crops
    }

    pub fn appearance(&self) -> Option<Appearance> {
        let pooled: Vec<_> = self.extremes.iter().map(|[least, most]| least + most).collect();
        let (sums, count) = self.described;
        let description = (count > 0.0).then(|| Description::new(sums.map(|sum| sum / count)));
        let (crops, grey) = (self.crops, self.grey);
        (crops > 0).then(|| Appearance { descriptor: Descriptor::new(&pooled), crops, description, grey })
    }
}

impl<'a> FromIterator<&'a Appearance> for MaxPool {
    fn from_iter<I: IntoIterator<Item = &'a Appearance>>(crops: I) -> Self {
        let mut pool = Self::default();
        crops.into_iter().for_each(|crop| pool.add(crop));
        pool
    }
}
