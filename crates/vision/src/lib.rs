//! From pixels to people and their appearance.

mod batcher;
mod canvas;
mod clarity;
mod cut;
mod detector;
mod embedder;
mod eye;
mod mask;
mod motion;
mod nms;
pub mod nn;
mod onnx;
pub mod parity;
mod photo;
mod picture;

pub use canvas::Canvas;
pub use clarity::Clarity;
pub use detector::Detector;
pub use embedder::{Embedder, standardise};
pub use mask::Mask;
pub use motion::MotionDetector;
pub use nms::{Boxes, non_maximum_suppression};
pub use onnx::{OnnxOptions, is_onnx};
pub use photo::{Photo, find_photos};
pub use picture::{BytePlane, Chroma, Picture, YuvMatrix};
