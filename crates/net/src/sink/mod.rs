//! Where results go.

mod courier;
mod destination;
mod facts;
mod frigate;
mod http;
mod milestone;
mod mqtt;
mod nx;
mod settings;
mod sinks;
mod webhook;

pub use destination::check;
pub use settings::{Endpoint, Filter, Format, SigningKey, Sink, SinkKind};
pub use sinks::Sinks;
