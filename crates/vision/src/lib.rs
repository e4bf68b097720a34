//! From pixels to people and their appearance.

mod backend;
mod batcher;
mod camera_shift;
mod canvas;
mod crop_quality;
mod detector;
mod embedder;
mod mask;
mod motion;
mod nms;
pub mod nn;
mod outside;
pub mod parity;
mod photo;
mod picture;
mod source_region;

pub use canvas::Canvas;
pub use crop_quality::CropQuality;
pub use detector::Detector;
pub use embedder::{Embedder, crop_around, standardise};
pub use mask::Mask;
pub use motion::MotionDetector;
pub use nms::{Boxes, non_maximum_suppression};
pub use outside::{OutsideModel, Runtimes, Scaling, is_outside_model};
pub use photo::{Photo, find_photos};
pub use picture::{BytePlane, Chroma, Picture, YuvMatrix};
