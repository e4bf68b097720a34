//! OpenCV's `vtest.avi`: 80 seconds of people crossing a campus, 768 x 576 at 10 frames a second.

use std::path::Path;

pub const H264: &str = "x264enc speed-preset=ultrafast tune=zerolatency key-int-max=10 bitrate=1500 threads=1";

/// Two views with a blind strip of 64 pixels between them.
pub const WEST: &str = "videocrop right=416";
pub const EAST: &str = "videocrop left=416";

/// The start of a GStreamer pipeline that gives the raw footage.
pub fn source() -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/footage/vtest.avi");
    assert!(path.exists(), "{} is missing; scripts/setup downloads it", path.display());
    format!("filesrc location={path:?} ! avidemux ! avdec_msmpeg4")
}

/// What an RTSP server needs to show one view as an H.264 camera.
pub fn camera(view: &str) -> String {
    format!("{} ! {view} ! {H264} ! rtph264pay name=pay0 config-interval=-1", source())
}
