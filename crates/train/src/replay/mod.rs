//! Benchmarks of the linker alone, with no video.

pub mod index;
pub mod load;
pub mod market;
mod meter;
pub mod pairs;
mod tally;

use reidd_core::synthetic::sighting;
