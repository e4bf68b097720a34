//! Training: one loop, and a task for each network.

mod adam;
pub mod attributes;
mod augment;
pub mod detector;
mod detector_loss;
pub mod distil;
pub mod embedder;
mod embedder_loss;
pub mod paper;
mod run;
mod teacher;
mod tuning;

pub use run::{Plan, keep_freed_memory};
pub use teacher::Teacher;
pub use tuning::{Task, train};
