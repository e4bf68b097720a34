//! Frames from cameras and files, through GStreamer.

mod failure;
mod feed;
mod frame;
mod session;
mod stamps;

pub use failure::Failure;
pub use feed::{Feed, Input, Pace};
pub use frame::Frame;
pub use session::Session;
