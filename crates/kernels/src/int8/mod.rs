//! Inference on bytes. Every instruction set gives the same result, bit for bit.

mod blend;
mod conv;
mod direct;
mod finish;
mod plane;
mod winograd;

pub use blend::{Term, blend, instance_norm, max_pool};
pub use conv::ByteConv;
pub use finish::Target;
pub use plane::{Plane, Scale};
