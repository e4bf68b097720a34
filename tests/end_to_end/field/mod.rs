//! What real cameras, networks and sites do.

mod camera;
mod commissioning;
mod decoding;
mod faults;
mod film;
mod handshakes;
mod reconnects;
mod recordings;
mod scenes;
mod servers;
mod sources;

use camera::Clip;
use reidd::config::Config;
use reidd_camera::ingest::{Session, StopToken, Timeouts};
use reidd_camera::settings::Camera;
use reidd_core::report::Failure;
use std::path::Path;
use std::sync::LazyLock;

const PATTERN: &str =
    "videotestsrc num-buffers=20 horizontal-speed=3 ! video/x-raw,format=I420,width=160,height=120,framerate=10/1";

/// Two runs of ten frames, each frame in several slices and packets.
static H264: LazyLock<Clip> = LazyLock::new(|| {
    let encoder = "x264enc speed-preset=ultrafast tune=zerolatency key-int-max=10 threads=1 option-string=slices=3";
    Clip::film(&format!("{PATTERN} ! {encoder} ! rtph264pay config-interval=-1 mtu=500"))
});

fn cameras(config: &str) -> Vec<Camera> {
    Config::parse(config, Path::new("cams.toml")).unwrap().cameras
}

fn open(config: &str) -> Result<Session, Failure> {
    Session::open(&cameras(config)[0], true, Timeouts::default())
}

/// The codec, once a frame has come.
fn connect(config: &str) -> Result<String, Failure> {
    let mut session = open(config)?;
    session.next_frame(&StopToken::never())?;
    Ok(session.codec())
}
