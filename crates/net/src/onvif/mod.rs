//! Finds ONVIF cameras, and asks them for their streams.

mod discovery;
mod media;
mod soap;

pub use discovery::{Device, MULTICAST, discover};
pub use media::{Stream, streams};
