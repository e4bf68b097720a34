//! Max-pooling of a track's features.

use crate::domain::{Appearance, Descriptor};

/// The maximum of each feature's positive part, less the maximum of its negative part. A plain maximum of signed
/// features would forget every negative one, which is half of what the network says.
#[derive(Clone, Debug, Default)]
pub struct MaxPool {
    /// Each feature's least and greatest value, zero included.
    extremes: Vec<[f32; 2]>,
    crops: u32,
}

impl MaxPool {
    pub fn add(&mut self, crop: &Descriptor) {
        self.extremes.resize(crop.values().len(), [0.0; 2]);
        for ([least, most], &value) in self.extremes.iter_mut().zip(crop.values()) {
            (*least, *most) = (least.min(value), most.max(value));
        }
        self.crops += 1;
    }

    pub fn crops(&self) -> u32 {
        self.crops
    }

    pub fn appearance(&self) -> Option<Appearance> {
        let pooled: Vec<_> = self.extremes.iter().map(|[least, most]| least + most).collect();
        (self.crops > 0).then(|| Appearance::new(Descriptor::new(&pooled), self.crops))
    }
}

impl<'a> FromIterator<&'a Descriptor> for MaxPool {
    fn from_iter<I: IntoIterator<Item = &'a Descriptor>>(crops: I) -> Self {
        let mut pool = Self::default();
        crops.into_iter().for_each(|crop| pool.add(crop));
        pool
    }
}
