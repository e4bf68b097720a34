//! Where results go.

mod courier;
mod destination;
mod facts;
mod frigate;
mod http;
mod log;
mod milestone;
mod mot;
mod mqtt;
mod nx;
mod sinks;
mod webhook;

pub use destination::check;
pub use log::Log;
pub use mot::MotFiles;
pub use sinks::Sinks;
