//! One camera: follows detections from frame to frame, and chooses the crops worth embedding.
//!
//! There is no I/O and no clock here. Boxes are fractions of the frame, so its size may change at any time.

mod assign;
mod crops;
mod likeness;
mod motion;
mod pace;
mod path;
mod pooling;
#[cfg(test)]
mod tests;
mod tracker;
mod trail;

pub use pace::Need;
pub use path::{Seen, every_frame};
pub use pooling::MaxPool;
pub use tracker::{Step, Tracker};
pub use trail::Trace;
