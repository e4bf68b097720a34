//! The values that pass between the stages.

mod descriptor;
mod rect;

pub use descriptor::{Descriptor, dot};
pub use rect::{Detection, Rect, UNIT};
