//! One connection to a camera, or one pass through a file.

use super::decoder::Decoder;
use super::pacer::Pacer;
use super::templates::{self, element_named};
use super::tls::set_authorities;
use super::{Frame, StopToken, Timeouts, recording, rtsp};
use crate::settings::{Address, Camera, Source};
use gstreamer::prelude::*;
use gstreamer::{ClockTime, Element, MessageView, Pipeline, State};
use gstreamer_app::AppSink;
use log::warn;
use parking_lot::Mutex;
use reidd_core::domain::DownReason;
use reidd_core::report::Failure;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Fewer frames than this within `Timeouts::stall` are a trickle, in which nobody can be followed.
const MIN_FRAMES: usize = 4;
const POLL: ClockTime = ClockTime::from_mseconds(200);

/// What earlier tries have shown that this stream needs.
#[derive(Clone, Default)]
struct Adjustments {
    /// Decoders that have failed on it.
    excluded_decoders: Vec<String>,
    follow_rotation_tag: bool,
}

pub struct Session {
    camera: Camera,
    real_time: bool,
    timeouts: Timeouts,
    adjustments: Adjustments,
    pipeline: Pipeline,
    frames: AppSink,
    decoder: Arc<Mutex<Decoder>>,
    certificate_refused: Arc<AtomicBool>,
    /// For sources that may send in bursts.
    pacer: Option<Pacer>,
    /// When the latest frames came, oldest first.
    arrivals: Option<[Instant; MIN_FRAMES]>,
}

/// `login` names the element's properties for the user and the password, which keep them out of its messages.
fn set_address(source: &Element, address: &Address, login: [&str; 2]) {
    source.set_property("location", &address.location.0);
    if let Some((user, password)) = &address.login {
        source.set_property(login[0], user);
        source.set_property(login[1], &password.0);
    }
}

/// In `rtmp://HOST/APPLICATION?QUERY`, GStreamer would take the query for the name of a stream.
fn keep_query_with_application(source: &Element) {
    let [application, stream] =
        ["application", "stream"].map(|name| source.property::<Option<String>>(name).unwrap_or_default());
    if stream.starts_with('?') {
        source.set_property("application", application + &stream);
        source.set_property("stream", "");
    }
}

impl Session {
    /// With `real_time`, a file's frames come no faster than they were filmed.
    pub fn open(camera: &Camera, real_time: bool, timeouts: Timeouts) -> Result<Self, Failure> {
        Self::open_with(Adjustments::default(), camera, real_time, timeouts)
    }

    fn open_with(
        adjustments: Adjustments,
        camera: &Camera,
        real_time: bool,
        timeouts: Timeouts,
    ) -> Result<Self, Failure> {
        let pipeline = templates::build_for(camera, adjustments.follow_rotation_tag).map_err(|error| {
            let detail = format!("GStreamer says: {error}; install its base, good, bad and libav plugins");
            Failure::new(DownReason::Unsupported, detail)
        })?;
        let source = element_named(&pipeline, "source");
        let mut certificate_refused = Arc::default();
        match &camera.source {
            Source::Rtsp(rtsp) => certificate_refused = rtsp::configure(&source, rtsp)?,
            Source::Http { address, trust } => {
                set_address(&source, address, ["user-id", "user-pw"]);
                set_authorities(&source, trust.as_ref())?;
            }
            Source::Rtmp(address) => {
                set_address(&source, address, ["username", "password"]);
                keep_query_with_application(&source);
            }
            Source::Device(path) => source.set_property("device", path),
            Source::File { path, .. } => {
                source.set_property("location", path);
                recording::keep_pauses(&pipeline);
            }
        }
        let frames: AppSink = element_named(&pipeline, "frames").downcast().expect("the template makes it so");
        frames.set_property("sync", camera.source.is_file() && real_time);
        let decoder =
            Decoder::attach(&pipeline, matches!(camera.source, Source::Rtsp(_)), adjustments.excluded_decoders.clone());
        let session = Self {
            camera: camera.clone(),
            real_time,
            timeouts,
            adjustments,
            pipeline,
            frames,
            decoder,
            certificate_refused,
            pacer: matches!(camera.source, Source::Http { .. } | Source::Rtmp(_)).then(Pacer::default),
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
                return Err(super::failure::explain(error, &self.camera.source, certificate_refused));
            }
        }
        Ok(())
    }

    /// Waits for the next frame. The end of the stream, and `stop`, are failures too, each with its own reason.
    pub fn next_frame(&mut self, stop: &StopToken) -> Result<Frame, Failure> {
        if self.arrivals.is_some() {
            return self.pull(stop);
        }
        loop {
            let outcome = self.pull(stop);
            let Some(adjustments) = self.adjustments_after(&outcome) else { return outcome };
            // Some cameras take only one connection.
            self.close();
            *self = Self::open_with(adjustments, &self.camera, self.real_time, self.timeouts)?;
        }
    }

    /// How to open the stream again, if what came in place of its first frame, or with it, calls for that.
    fn adjustments_after(&self, first: &Result<Frame, Failure>) -> Option<Adjustments> {
        let mut adjustments = self.adjustments.clone();
        match first {
            Ok(_)
                if self.camera.source.is_file()
                    && !adjustments.follow_rotation_tag
                    && recording::has_rotation_tag(&self.pipeline) =>
            {
                adjustments.follow_rotation_tag = true;
            }
            Err(failure) if failure.reason != DownReason::Stopped => {
                let reported_error = matches!(failure.reason, DownReason::Error | DownReason::Unsupported);
                let suspect = self.decoder.lock().replaceable(reported_error)?;
                if adjustments.excluded_decoders.contains(&suspect) {
                    return None;
                }
                warn!("the decoder {suspect} gave no picture; trying another");
                adjustments.excluded_decoders.push(suspect);
            }
            _ => return None,
        }
        Some(adjustments)
    }

    fn pull(&mut self, stop: &StopToken) -> Result<Frame, Failure> {
        let (since, mut timeout) = match self.arrivals {
            Some([oldest, ..]) if !self.camera.source.is_file() => (oldest, self.timeouts.stall),
            _ => (Instant::now(), self.timeouts.first_frame),
        };
        let mut waited_for_key_frame = false;
        while !stop.is_set() {
            let sample = self.frames.try_pull_sample(POLL);
            if let (None, Source::File { path, .. }) = (self.arrivals, &self.camera.source) {
                recording::check_format(&self.pipeline, path)?;
            }
            self.check_bus()?;
            if let Some(mut frame) = sample.as_ref().and_then(Frame::from_sample) {
                frame.skipped = self.decoder.lock().filter.skipped_before(frame.pts());
                if let (Some(pacer), Some(pts)) = (&mut self.pacer, frame.pts()) {
                    stop.wait(pacer.delay(pts, Instant::now()));
                }
                self.note_arrival(waited_for_key_frame);
                return Ok(frame);
            }
            if self.frames.is_eos() {
                return Err(match self.arrivals {
                    Some(_) => Failure::new(DownReason::Ended, "the stream ended"),
                    None if self.camera.source.is_file() => Failure::new(DownReason::Error, "it holds no frames"),
                    None => Failure::new(DownReason::Ended, "it ended before its first frame"),
                });
            }
            if self.decoder.lock().is_waiting_for_key_frame(self.timeouts.stall) {
                // As at the start, nothing can be decoded until one comes.
                waited_for_key_frame = true;
                timeout = (since.elapsed() + self.timeouts.stall).min(self.timeouts.first_frame);
            }
            if since.elapsed() > timeout {
                let what = if self.arrivals.is_some() { "next to no frames" } else { "no frame" };
                let detail = format!("{what} came for {} seconds", timeout.as_secs());
                return Err(Failure::new(DownReason::Stalled, detail));
            }
        }
        Err(Failure::new(DownReason::Stopped, "stopped"))
    }

    fn note_arrival(&mut self, forget_earlier: bool) {
        let now = Instant::now();
        match &mut self.arrivals {
            Some(arrivals) if !forget_earlier => {
                arrivals[0] = now;
                arrivals.rotate_left(1);
            }
            _ => self.arrivals = Some([now; MIN_FRAMES]),
        }
    }

    /// A warning, if this is a file that has ended after `played` seconds although it states that it is longer.
    pub fn shortfall(&self, played: f32) -> Option<String> {
        recording::shortfall(&self.pipeline, played)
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
