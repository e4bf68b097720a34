//! From pixels to people and their appearance.

mod detector;
mod embedder;
mod motion_gate;
mod photo;
mod picture;

pub use detector::Detector;
pub use embedder::{Embedder, standardise};
pub use motion_gate::MotionGate;
pub use photo::{Photo, find_photos};
pub use picture::{BytePlane, Picture, YuvMatrix};
