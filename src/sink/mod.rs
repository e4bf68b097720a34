//! Where results go.

mod json_lines;
mod mot;

pub use json_lines::JsonLines;
pub use mot::MotFiles;
