//! Convolution, pooling and their gradients on NHWC images. All `unsafe` code and device conditionals live here.

// Inner loops index their operands. `zip` and `array::from_fn` are inlined only by link-time optimisation, and a build
// without it would keep every sum in memory, ten times slower.
#![allow(clippy::needless_range_loop)]
#![cfg_attr(not(feature = "networks"), allow(dead_code, reason = "the linker needs only `Isa`"))]

#[cfg(feature = "networks")]
mod any_device;
#[cfg(feature = "networks")]
mod channels;
#[cfg(feature = "networks")]
mod conv;
#[cfg(feature = "networks")]
mod direct;
#[cfg(feature = "networks")]
mod geometry;
#[cfg(feature = "networks")]
pub mod gpu;
#[cfg(feature = "networks")]
mod instance_norm;
#[cfg(feature = "networks")]
pub mod int8;
#[cfg(feature = "networks")]
mod matmul;
#[cfg(feature = "networks")]
pub mod ops;
#[cfg(feature = "networks")]
mod parallel;
#[cfg(feature = "networks")]
mod pool;
mod simd;
#[cfg(all(test, feature = "networks"))]
mod tests;
#[cfg(feature = "networks")]
mod tile;
#[cfg(feature = "networks")]
mod winograd;

#[cfg(feature = "networks")]
pub use conv::NORM_EPSILON;
#[cfg(feature = "networks")]
pub use geometry::{Extent, Window, grid};
#[cfg(feature = "networks")]
pub use pool::Reduce;
pub use simd::Isa;
