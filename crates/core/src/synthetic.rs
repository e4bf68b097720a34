//! Made-up people, for tests and benchmarks.

use crate::domain::{Appearance, CameraId, Descriptor, Place, Presence, Sighting, Timestamp, TrackKey, UNIT};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// How one of many people looks in one of many crops. Different people's looks are unrelated.
pub fn look(person: u64, crop: u64) -> Descriptor {
    let noise = |seed| {
        let mut random = StdRng::seed_from_u64(seed);
        (0..256).map(move |_| f64::from(random.random_range(-1f32..1.0)))
    };
    let values = noise(person).zip(noise(!crop)).map(|(clothes, pose)| (clothes + 0.4 * pose) as f32);
    Descriptor::new(&values.collect::<Vec<_>>())
}

/// A track whose place in the picture is unknown, seen over `span` seconds.
pub fn sighting(
    camera: usize,
    number: u64,
    span: [f32; 2],
    presence: Presence,
    appearance: Option<Appearance>,
) -> Sighting {
    let [first, last] = span.map(|seconds| Place { time: Timestamp(0).plus(seconds), rect: UNIT });
    Sighting {
        key: TrackKey { camera: CameraId(camera), number },
        presence,
        first,
        last,
        velocity: [0.0; 2],
        appearance,
    }
}
