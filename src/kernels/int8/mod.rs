//! Inference on bytes. Every instruction set gives the same result, bit for bit.

mod blend;
mod conv;
mod plane;

pub use blend::{Term, blend, instance_norm, max_pool};
pub use conv::{ByteConv, Target};
pub use plane::{Plane, Scale};
