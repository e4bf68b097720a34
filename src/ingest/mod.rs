//! Frames from cameras and files, through GStreamer.

mod failure;
mod feed;
mod frame;
mod intake;
mod session;
mod stamps;
mod stop;

pub use failure::Failure;
pub use feed::{Feed, Input, Pace, Shot};
pub use frame::Frame;
pub use intake::{Gauge, Intake};
pub use session::Session;
pub use stop::{KeepGoing, Stop};
