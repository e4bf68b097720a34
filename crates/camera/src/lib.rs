//! From cameras to reports: ingest, detect, track and embed. This is the only crate that uses GStreamer.

#[cfg(feature = "gstreamer")]
pub mod ingest;
#[cfg(feature = "gstreamer")]
pub mod pipeline;
pub mod settings;
