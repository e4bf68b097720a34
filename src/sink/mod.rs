//! Where results go.

mod courier;
mod destination;
mod facts;
mod frigate;
mod http;
mod json_lines;
mod log;
mod milestone;
mod mot;
mod mqtt;
mod nx;
mod sinks;
mod webhook;

pub use destination::check;
pub use json_lines::JsonLines;
pub use log::Log;
pub use mot::MotFiles;
pub use sinks::Sinks;
