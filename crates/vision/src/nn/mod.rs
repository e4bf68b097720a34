//! The networks. Each is written once, as a `Graph`; `Network` runs a graph in floats on any device, for training or
//! serving, `Quantised` in bytes on the CPU, and `Halves` in half precision on a GPU.

pub mod attributes;
pub mod detector;
mod graph;
mod halves;
mod model;
pub mod mudeep;
mod network;
mod quantised;
mod resnet;
#[cfg(test)]
mod tests;
mod weights;

pub use graph::{Graph, PIXEL_SCALE};
pub use halves::Halves;
pub use model::{Model, Runtime};
pub use network::Network;
pub use quantised::Quantised;
pub use weights::{Weights, fingerprint};
