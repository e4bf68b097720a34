//! Where results go.

mod destination;
mod frigate;
mod http;
mod milestone;
mod mqtt;
mod nx;
mod payload;
mod progress;
mod settings;
mod sinks;
mod webhook;
mod worker;

pub use destination::check;
pub use settings::{Endpoint, Filter, Format, SigningKey, Sink, SinkKind};
pub use sinks::Sinks;
