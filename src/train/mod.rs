//! Training: one loop, and a task for each network.

mod adam;
mod augment;
pub mod detector;
mod detector_loss;
pub mod embedder;
mod embedder_loss;
mod run;

pub use run::{Plan, Task, train};
