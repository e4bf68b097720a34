//! One connection to a camera, or one pass through a file.

use super::{Failure, Frame, Stop};
use crate::config::{Source, Transport};
use crate::domain::DownReason;
use gstreamer::prelude::*;
use gstreamer::{Bin, Caps, ClockTime, Element, MessageView, Pipeline, State, glib};
use gstreamer_app::AppSink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

const RTSP: &str = include_str!("../../pipelines/rtsp.gst");
const FILE: &str = include_str!("../../pipelines/file.gst");
const DECODE: &str = include_str!("../../pipelines/decode.gst");

/// Some cameras send a key frame only every 20 seconds, and nothing can be decoded before one.
const FIRST_FRAME_WAIT: Duration = Duration::from_secs(45);
const STALL_WAIT: Duration = Duration::from_secs(10);
const POLL: ClockTime = ClockTime::from_mseconds(200);

pub struct Session {
    source: Source,
    pipeline: Pipeline,
    frames: AppSink,
    /// The decoder's input, which tells the codec.
    encoded: Arc<OnceLock<gstreamer::Pad>>,
    started: bool,
}

fn build(template: &str) -> Result<Pipeline, glib::Error> {
    gstreamer::init()?;
    let lines: Vec<_> = template.lines().chain(DECODE.lines()).filter(|line| !line.starts_with('#')).collect();
    let parsed = gstreamer::parse::launch_full(&lines.join(" "), None, gstreamer::ParseFlags::FATAL_ERRORS)?;
    Ok(parsed.downcast().expect("several elements parse to a pipeline"))
}

fn configure(element: &Element, source: &Source) {
    match source {
        Source::File { path, .. } => element.set_property("location", path),
        Source::Rtsp { address, transport } => {
            element.set_property("location", &address.location.0);
            if let Some((user, password)) = &address.login {
                element.set_property("user-id", user);
                element.set_property("user-pw", &password.0);
            }
            // The scheme has already chosen TCP and TLS for rtsps.
            if address.location.0.starts_with("rtsp:") {
                element.set_property_from_str("protocols", if *transport == Transport::Tcp { "tcp" } else { "udp" });
            }
            let chosen = AtomicBool::new(false);
            element.connect("select-stream", false, move |values| {
                let is_video =
                    |caps: &Caps| caps.structure(0).is_some_and(|caps| caps.get::<&str>("media") == Ok("video"));
                Some((values[2].get().is_ok_and(is_video) && !chosen.swap(true, Ordering::Relaxed)).to_value())
            });
        }
    }
}

impl Session {
    /// With `real_time`, a file's frames come no faster than they were filmed.
    pub fn open(source: &Source, real_time: bool) -> Result<Self, Failure> {
        let is_file = matches!(source, Source::File { .. });
        let pipeline = build(if is_file { FILE } else { RTSP }).map_err(|error| {
            Failure::new(
                DownReason::Unsupported,
                format!("GStreamer says: {error}; install its base, good, bad and libav plugins"),
            )
        })?;
        configure(&pipeline.by_name("source").expect("the templates name it"), source);
        let frames: AppSink = pipeline.by_name("frames").and_downcast().expect("the templates name it");
        frames.set_property("sync", is_file && real_time);

        let encoded = Arc::new(OnceLock::new());
        let noted = encoded.clone();
        pipeline.connect_deep_element_added(move |_, _, element| {
            let decodes = element.factory().is_some_and(|factory| {
                factory.klass().contains("Decoder") && factory.klass().contains("Video") || factory.name() == "jpegdec"
            });
            if let Some(pad) = element.static_pad("sink").filter(|_| decodes && !element.is::<Bin>()) {
                noted.get_or_init(|| pad);
            }
            // A smeared picture must not reach the gallery.
            if element.has_property("output-corrupt") {
                element.set_property("output-corrupt", false);
            }
        });
        let session = Self { source: source.clone(), pipeline, frames, encoded, started: false };
        if session.pipeline.set_state(State::Playing).is_err() {
            session.check_bus()?;
            return Err(Failure::new(DownReason::Error, "GStreamer would not start"));
        }
        Ok(session)
    }

    /// Empties the bus, which would otherwise grow for as long as the session lasts.
    fn check_bus(&self) -> Result<(), Failure> {
        for message in self.pipeline.bus().iter().flat_map(|bus| bus.iter()) {
            if let MessageView::Error(error) = message.view() {
                return Err(Failure::from_message(error, &self.source));
            }
        }
        Ok(())
    }

    /// Waits for the next frame. The end of the stream, and `stop`, are failures too, each with its own reason.
    pub fn next_frame(&mut self, stop: &Stop) -> Result<Frame, Failure> {
        let (since, patience) = (Instant::now(), if self.started { STALL_WAIT } else { FIRST_FRAME_WAIT });
        while !stop.is_set() {
            let sample = self.frames.try_pull_sample(POLL);
            self.check_bus()?;
            if let Some(frame) = sample.as_ref().and_then(Frame::from_sample) {
                self.started = true;
                return Ok(frame);
            }
            if self.frames.is_eos() {
                let empty_file = !self.started && matches!(self.source, Source::File { .. });
                return Err(Failure::new(
                    if empty_file { DownReason::Error } else { DownReason::Ended },
                    if self.started { "the stream ended" } else { "it ended before its first frame" },
                ));
            }
            if since.elapsed() > patience {
                return Err(Failure::new(
                    DownReason::Stalled,
                    format!("no frame came for {} seconds", patience.as_secs()),
                ));
            }
        }
        Err(Failure::new(DownReason::Stopped, "stopped"))
    }

    /// Known once a frame has come.
    pub fn codec(&self) -> String {
        let caps = self.encoded.get().and_then(|pad| pad.current_caps());
        match caps.as_ref().and_then(|caps| caps.structure(0)).map(|caps| caps.name().as_str()) {
            Some("video/x-h264") => "H.264",
            Some("video/x-h265") => "H.265",
            Some("image/jpeg") => "MJPEG",
            Some(other) => other,
            None => "raw video",
        }
        .to_owned()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // It fails only if the pipeline is broken already.
        let _ = self.pipeline.set_state(State::Null);
    }
}
