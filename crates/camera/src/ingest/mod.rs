//! Frames from cameras and files, through GStreamer.

mod decoder;
mod failure;
mod frame;
mod frame_filter;
mod hardware;
mod nal;
mod pacer;
mod reader;
mod recording;
mod rtsp;
mod session;
mod stop;
mod templates;
mod test_clip;
mod timeouts;
mod timestamps;
mod tls;

pub use frame::Frame;
pub use reader::{Input, Playback, Reader, TimedFrame};
pub use session::Session;
pub use stop::{StopGuard, StopToken};
pub use test_clip::write_test_clip;
pub use timeouts::Timeouts;

/// Seconds between analysed frames, at the least. People move little in less.
pub const ANALYSIS_INTERVAL: f32 = 0.24;

pub fn host_name() -> String {
    gstreamer::glib::host_name().into()
}
