//! Benchmarks of the linker alone, with no video.

pub mod index;
pub mod load;
pub mod market;
mod meter;
pub mod pairs;
mod synthetic;
mod tally;

use crate::domain::{Appearance, CameraId, Place, Presence, Sighting, Timestamp, TrackKey, UNIT};

/// A track whose place in the picture is unknown, seen over `span` seconds.
pub(crate) fn sighting(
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
