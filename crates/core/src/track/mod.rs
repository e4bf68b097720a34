//! One camera: follows detections from frame to frame, and chooses the crops worth embedding.
//!
//! There is no I/O and no clock here. Boxes are fractions of the frame, so its size may change at any time.

mod affinity;
mod appearance;
mod crops;
mod interpolation;
mod interval;
mod kalman;
mod liveness;
mod pooling;
#[cfg(test)]
mod tests;
mod tracker;
mod tracklet;

pub use crops::is_partial;
pub use interpolation::{Observation, every_frame};
pub use interval::{DetectionRequest, Whereabouts};
pub use liveness::Change;
pub use pooling::MaxPool;
pub use tracker::{Step, Tracker};
pub use tracklet::Trace;
