//! The networks. Each is written once, as a `Graph`; `Network` runs a graph in floats on any device, for training or
//! serving, `Int8Network` in int8 on the CPU, and `F16Network` in half precision on a GPU.

pub mod attributes;
pub mod detector;
mod f16;
mod graph;
mod int8;
mod model;
pub mod mudeep;
mod network;
mod resnet;
#[cfg(test)]
mod tests;
mod weights;

pub use f16::F16Network;
pub use graph::{Graph, PIXEL_SCALE};
pub use int8::Int8Network;
pub use model::{Model, Runtime};
pub use network::Network;
pub use resnet::{ends_residual_block, with_slim_stem};
pub use weights::{Weights, fingerprint};
