//! Frames from cameras and files, through GStreamer.

mod coding;
mod decoder;
mod failure;
mod feed;
mod frame;
mod patience;
mod pattern;
mod rtsp;
mod session;
mod sieve;
mod stamps;
mod stop;

pub use feed::{Feed, Input, Pace, Shot};
pub use frame::Frame;
pub use patience::Patience;
pub use pattern::film_pattern;
pub use session::Session;
pub use stop::{KeepGoing, Stop};

/// Seconds between analysed frames, at the least. People move little in less.
pub const ANALYSIS_INTERVAL: f32 = 0.24;

pub fn host_name() -> String {
    gstreamer::glib::host_name().into()
}
