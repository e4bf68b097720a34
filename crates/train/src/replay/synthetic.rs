//! Made-up vectors in clusters, as a crowd's are: each person has one of some styles of dress, a look of their own, and
//! noise in each view. Two views of one person have a cosine of about 0.6, and two people of one style 0.25.
//! The variance falls off from feature to feature, so that strangers' cosines spread by about 0.1, as on Market-1501.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{Descriptor, add_scaled};

const WIDTH: usize = 512;
const STYLES: u64 = 1000;
/// The shares of a view's variance.
const STYLE: f32 = 0.25;
const OWN: f32 = 0.35;
const NOISE: f32 = 0.4;

pub fn view(person: u64, view: u64) -> Descriptor {
    let mut values = vec![0.0; WIDTH];
    for (seed, share) in [(3 * (person % STYLES), STYLE), (3 * person + 1, OWN), (3 * view + 2, NOISE)] {
        let mut bytes = [0i8; WIDTH];
        SmallRng::seed_from_u64(seed).fill(&mut bytes);
        add_scaled(&mut values, share.sqrt(), &bytes.map(|byte| f32::from(byte) + 0.5));
    }
    values.iter_mut().enumerate().for_each(|(feature, value)| *value /= (feature as f32 + 6.0).sqrt());
    values.into()
}
