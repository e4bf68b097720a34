//! Where results go.

mod json_lines;
mod log;
mod mot;

pub use json_lines::JsonLines;
pub use log::Log;
pub use mot::MotFiles;
