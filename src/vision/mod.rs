//! From pixels to people and their appearance.

mod canvas;
mod clarity;
mod detector;
mod embedder;
mod mask;
mod movement;
mod onnx;
mod photo;
mod picture;

pub use canvas::Canvas;
pub use clarity::Clarity;
pub use detector::Detector;
pub use embedder::{Embedder, standardise};
pub use mask::Mask;
pub use movement::Movement;
pub use onnx::{OnnxOptions, is_onnx};
pub use photo::{Photo, find_photos};
pub use picture::{BytePlane, Chroma, Picture, YuvMatrix};
