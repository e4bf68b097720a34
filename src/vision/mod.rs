//! From pixels to people and their appearance.

mod canvas;
mod detector;
mod embedder;
mod mask;
mod motion_gate;
mod onnx;
mod photo;
mod picture;

pub use canvas::Canvas;
pub use detector::Detector;
pub use embedder::{Embedder, standardise};
pub use mask::Mask;
pub use motion_gate::MotionGate;
pub use onnx::{OnnxOptions, is_onnx};
pub use photo::{Photo, find_photos};
pub use picture::{BytePlane, Picture, YuvMatrix};
