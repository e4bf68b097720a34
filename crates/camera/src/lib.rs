//! From cameras to reports: ingest, detect, track and embed. This is the only crate that uses GStreamer.

#[cfg(feature = "gstreamer")]
pub mod ingest;
pub mod settings;
#[cfg(feature = "gstreamer")]
pub mod watch;
