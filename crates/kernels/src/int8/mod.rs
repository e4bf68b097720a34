//! Inference on bytes. Every instruction set gives the same result, bit for bit.

mod blend;
mod conv;
mod direct;
mod epilogue;
mod image;
mod winograd;

pub use blend::{Term, blend, instance_norm, max_pool};
pub use conv::QuantisedConv;
pub use epilogue::Target;
pub use image::{QuantisedImage, Scale};
