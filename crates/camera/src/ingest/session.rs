//! One connection to a camera, or one pass through a file.

use super::decoder::Decoder;
use super::{Frame, StopToken, Timeouts, rtsp};
use crate::settings::Source;
use gstreamer::prelude::*;
use gstreamer::{ClockTime, Element, MessageView, Pipeline, State, glib};
use gstreamer_app::AppSink;
use log::warn;
use parking_lot::Mutex;
use reidd_core::domain::DownReason;
use reidd_core::report::Failure;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

const RTSP: &str = include_str!("../../../../pipelines/rtsp.gst");
const FILE: &str = include_str!("../../../../pipelines/file.gst");
const DECODE: &str = include_str!("../../../../pipelines/decode.gst");

/// Fewer frames than this within `Timeouts::stall` are a trickle, in which nobody can be followed.
const MIN_FRAMES: usize = 4;
const POLL: ClockTime = ClockTime::from_mseconds(200);

pub struct Session {
    source: Source,
    real_time: bool,
    timeouts: Timeouts,
    /// Decoders that have failed on this stream.
    excluded: Vec<String>,
    pipeline: Pipeline,
    frames: AppSink,
    decoder: Arc<Mutex<Decoder>>,
    certificate_refused: Arc<AtomicBool>,
    /// When the latest frames came, oldest first.
    arrivals: Option<[Instant; MIN_FRAMES]>,
}

pub(super) fn build(templates: &[&str]) -> Result<Pipeline, glib::Error> {
    gstreamer::init()?;
    let lines: Vec<_> = templates.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#')).collect();
    let parsed = gstreamer::parse::launch_full(&lines.join(" "), None, gstreamer::ParseFlags::FATAL_ERRORS)?;
    Ok(parsed.downcast().expect("several elements parse to a pipeline"))
}

pub(super) fn element_named(pipeline: &Pipeline, name: &str) -> Element {
    pipeline.by_name(name).expect("the templates name it")
}

impl Session {
    /// With `real_time`, a file's frames come no faster than they were filmed.
    pub fn open(source: &Source, real_time: bool, timeouts: Timeouts) -> Result<Self, Failure> {
        Self::open_excluding(Vec::new(), source, real_time, timeouts)
    }

    fn open_excluding(
        excluded: Vec<String>,
        source: &Source,
        real_time: bool,
        timeouts: Timeouts,
    ) -> Result<Self, Failure> {
        let is_file = source.is_file();
        let pipeline = build(&[if is_file { FILE } else { RTSP }, DECODE]).map_err(|error| {
            Failure::new(
                DownReason::Unsupported,
                format!("GStreamer says: {error}; install its base, good, bad and libav plugins"),
            )
        })?;
        let mut certificate_refused = Arc::default();
        match source {
            Source::File { path, .. } => element_named(&pipeline, "source").set_property("location", path),
            Source::Rtsp(camera) => certificate_refused = rtsp::configure(&element_named(&pipeline, "source"), camera)?,
        }
        let frames: AppSink = element_named(&pipeline, "frames").downcast().expect("the template makes it so");
        frames.set_property("sync", is_file && real_time);
        let decoder = Decoder::attach(&pipeline, !is_file, excluded.clone());
        let source = source.clone();
        let session = Self {
            source,
            real_time,
            timeouts,
            excluded,
            pipeline,
            frames,
            decoder,
            certificate_refused,
            arrivals: None,
        };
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
                let certificate_refused = self.certificate_refused.load(Ordering::Relaxed);
                return Err(super::failure::explain(error, &self.source, certificate_refused));
            }
        }
        Ok(())
    }

    /// Waits for the next frame. The end of the stream, and `stop`, are failures too, each with its own reason.
    pub fn next_frame(&mut self, stop: &StopToken) -> Result<Frame, Failure> {
        loop {
            let failure = match self.pull(stop) {
                Err(failure) if self.arrivals.is_none() && failure.reason != DownReason::Stopped => failure,
                outcome => return outcome,
            };
            let reported_error = matches!(failure.reason, DownReason::Error | DownReason::Unsupported);
            let suspect = self.decoder.lock().replaceable(reported_error);
            let Some(suspect) = suspect.filter(|name| !self.excluded.contains(name)) else { return Err(failure) };
            warn!("the decoder {suspect} gave no picture; trying another");
            // Some cameras take only one connection.
            self.close();
            let excluded = [&self.excluded[..], &[suspect]].concat();
            *self = Self::open_excluding(excluded, &self.source, self.real_time, self.timeouts)?;
        }
    }

    fn pull(&mut self, stop: &StopToken) -> Result<Frame, Failure> {
        let (since, timeout) = match (self.arrivals, &self.source) {
            (Some([oldest, ..]), Source::Rtsp(_)) => (oldest, self.timeouts.stall),
            _ => (Instant::now(), self.timeouts.first_frame),
        };
        while !stop.is_set() {
            let sample = self.frames.try_pull_sample(POLL);
            self.check_bus()?;
            if let Some(mut frame) = sample.as_ref().and_then(Frame::from_sample) {
                frame.skipped = self.decoder.lock().filter.skipped_before(frame.pts());
                let arrivals = self.arrivals.get_or_insert([Instant::now(); MIN_FRAMES]);
                arrivals[0] = Instant::now();
                arrivals.rotate_left(1);
                return Ok(frame);
            }
            if self.frames.is_eos() {
                return Err(match (self.arrivals, &self.source) {
                    (Some(_), _) => Failure::new(DownReason::Ended, "the stream ended"),
                    (None, Source::Rtsp(_)) => Failure::new(DownReason::Ended, "it ended before its first frame"),
                    (None, Source::File { .. }) => Failure::new(DownReason::Error, "it holds no frames"),
                });
            }
            if since.elapsed() > timeout {
                let what = if self.arrivals.is_some() { "next to no frames" } else { "no frame" };
                return Err(Failure::new(
                    DownReason::Stalled,
                    format!("{what} came for {} seconds", timeout.as_secs()),
                ));
            }
        }
        Err(Failure::new(DownReason::Stopped, "stopped"))
    }

    /// Known once a frame has come.
    pub fn codec(&self) -> String {
        self.decoder.lock().codec_name().to_owned()
    }

    fn close(&self) {
        // It fails only if the pipeline is broken already.
        let _ = self.pipeline.set_state(State::Null);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
