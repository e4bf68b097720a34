//! Training: one loop, and a task for each network.

mod adam;
pub mod attributes;
mod augment;
pub mod detector;
pub mod distil;
pub mod embedder;
mod embedder_loss;
pub mod paper;
mod run;
mod tuning;

pub use detector::Teacher;
pub use run::{Plan, keep_freed_memory};
pub use tuning::{Task, train};
