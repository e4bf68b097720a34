//! Convolution, pooling and their gradients on NHWC images. All `unsafe` code and device conditionals live here.

#![allow(unsafe_code)]
// Inner loops index their operands. `zip` and `array::from_fn` are inlined only by link-time optimisation, and a build
// without it would keep every sum in memory, ten times slower.
#![allow(clippy::needless_range_loop)]

mod channels;
mod conv;
mod direct;
mod geometry;
pub mod gpu;
mod instance_norm;
pub mod int8;
pub mod ops;
mod pool;
mod product;
mod simd;
mod stock;
#[cfg(test)]
mod tests;
mod tile;
mod winograd;

pub use conv::NORM_EPSILON;
pub use geometry::{Extent, Window, grid};
pub use pool::Reduce;
pub use simd::Isa;
