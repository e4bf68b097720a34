//! One camera's frames for as long as the daemon runs: reconnects, and passes on the frames worth analysing.

use super::timestamps::Timestamper;
use super::{ANALYSIS_INTERVAL, Frame, Session, StopToken, Timeouts};
use crate::settings::Camera;
use crossbeam_channel::{Receiver, Sender, TrySendError};
use log::{info, warn};
use parking_lot::Mutex;
use reidd_core::domain::{DownReason, Timestamp};
use reidd_core::report::Failure;
use reidd_core::status::IngestStats;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

const DROP_LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct TimedFrame {
    pub frame: Frame,
    pub time: Timestamp,
    /// Counts the camera's frames, from 1.
    pub number: u64,
    pub arrived: Instant,
}

pub enum Input {
    Frame(TimedFrame),
    Down(Failure),
}

pub enum Playback<'a> {
    /// Every frame is waited for.
    Recorded { start: Timestamp },
    /// A frame that waits for analysis gives way to each newer one. `waiting` is the queue's other end.
    Live { now: &'a (dyn Fn() -> Timestamp + Sync), waiting: Receiver<Input> },
}

pub struct Reader<'a> {
    camera: &'a Camera,
    playback: Playback<'a>,
    queue: Sender<Input>,
    stop: &'a StopToken,
    ingest_stats: &'a Mutex<IngestStats>,
    timestamper: Timestamper,
    frames: u64,
    last_offered: Option<Timestamp>,
    /// Of the last frame that was counted as offered. Those that only freshen it are not.
    last_counted: Option<Timestamp>,
    /// When drops were last logged, and their count then.
    drops_logged_at: Instant,
    drops_logged: u64,
}

fn is_due(last: Option<Timestamp>, time: Timestamp) -> bool {
    last.is_none_or(|last| time.seconds_since(last) >= ANALYSIS_INTERVAL)
}

impl<'a> Reader<'a> {
    pub fn new(
        camera: &'a Camera,
        playback: Playback<'a>,
        queue: Sender<Input>,
        stop: &'a StopToken,
        ingest_stats: &'a Mutex<IngestStats>,
    ) -> Self {
        Self {
            camera,
            playback,
            queue,
            stop,
            ingest_stats,
            timestamper: Timestamper::default(),
            frames: 0,
            last_offered: None,
            last_counted: None,
            drops_logged_at: Instant::now(),
            drops_logged: 0,
        }
    }

    /// Returns when a file ends, on `stop`, or when nobody reads the queue.
    pub fn run(mut self, timeouts: Timeouts) {
        let is_file = self.camera.source.is_file();
        let real_time = matches!(self.playback, Playback::Live { .. });
        let mut back_off = Duration::ZERO;
        let mut last_reason = None;
        loop {
            let began = Instant::now();
            let frames_before = self.frames;
            let mut session = Session::open(self.camera, real_time, timeouts);
            let failure = match &mut session {
                Ok(session) => catch_unwind(AssertUnwindSafe(|| self.read_frames(session)))
                    .unwrap_or_else(|_| Failure::new(DownReason::Error, "its reader crashed")),
                Err(failure) => failure.clone(),
            };
            self.log_drops();
            self.ingest_stats.lock().go_down();
            let reason = failure.reason;
            if reason == DownReason::Stopped {
                return;
            }
            let gave_frames = self.frames > frames_before;
            if gave_frames || last_reason != Some(reason) {
                if !is_file {
                    warn!("camera {:?}: {failure}", self.camera.name);
                }
                // Sent before the session is closed, since a dead camera may make that slow.
                if !self.send(Input::Down(failure)) || is_file {
                    return;
                }
            }
            drop(session);
            last_reason = Some(reason);
            let worked_for = if gave_frames { began.elapsed() } else { Duration::ZERO };
            back_off = timeouts.back_off(back_off, reason, worked_for);
            if self.stop.wait(back_off) {
                return;
            }
            self.ingest_stats.lock().reconnects += 1;
        }
    }

    /// Until the session fails.
    fn read_frames(&mut self, session: &mut Session) -> Failure {
        let frames_before = self.frames;
        let mut unoffered = None;
        let mut span: Option<(Timestamp, Timestamp)> = None;
        loop {
            let frame = match session.next_frame(self.stop) {
                Ok(frame) => frame,
                Err(failure) => {
                    // The last frame is analysed too, so that tracks run to the end.
                    if let Some(last) = unoffered {
                        self.offer(last);
                    }
                    if let Some((first, last)) = span
                        && self.camera.source.is_file()
                        && failure.reason == DownReason::Ended
                        && let Some(shortfall) = session.shortfall(last.seconds_since(first))
                    {
                        warn!("camera {:?}: {shortfall}", self.camera.name);
                    }
                    return failure;
                }
            };
            if self.frames == frames_before {
                let [height, width] = frame.picture().size();
                info!("camera {:?}: {}, {width} x {height}", self.camera.name, session.codec());
                self.ingest_stats.lock().codec = Some(session.codec());
            }
            let frame = self.count_and_time(frame);
            span = Some((span.map_or(frame.time, |(first, _)| first), frame.time));
            let replaces_waiting = matches!(&self.playback, Playback::Live { waiting, .. } if !waiting.is_empty());
            if replaces_waiting || is_due(self.last_offered, frame.time) {
                self.last_offered = Some(frame.time);
                self.offer(frame);
                unoffered = None;
            } else {
                unoffered = Some(frame);
            }
        }
    }

    fn count_and_time(&mut self, frame: Frame) -> TimedFrame {
        self.frames += 1 + frame.skipped;
        let time = match self.playback {
            Playback::Recorded { start } => self.timestamper.recorded(frame.pts(), frame.stated_rate(), start),
            Playback::Live { now, .. } => self.timestamper.live(frame.pts(), now()),
        };
        let mut ingest_stats = self.ingest_stats.lock();
        ingest_stats.decoded += 1;
        ingest_stats.size = Some(frame.picture().size());
        TimedFrame { frame, time, number: self.frames, arrived: Instant::now() }
    }

    fn offer(&mut self, frame: TimedFrame) {
        let time = frame.time;
        let mut input = Input::Frame(frame);
        if let Playback::Live { waiting, .. } = &self.playback {
            let Err(TrySendError::Full(refused)) = self.queue.try_send(input) else {
                self.count_offer(time, false);
                return;
            };
            let older = waiting.try_recv();
            if is_due(self.last_counted, time) {
                self.count_offer(time, older.is_ok());
            }
            // That the camera went down must still be heard, so then the new frame is dropped instead.
            input = if let Ok(down @ Input::Down(_)) = older { down } else { refused };
            if self.drops_logged_at.elapsed() > DROP_LOG_INTERVAL {
                self.log_drops();
            }
        }
        // A failure means that the camera is stopping, which the next frame will find.
        self.send(input);
    }

    fn count_offer(&mut self, time: Timestamp, dropped: bool) {
        self.last_counted = Some(time);
        self.ingest_stats.lock().count_offer(dropped);
    }

    fn send(&self, input: Input) -> bool {
        crossbeam_channel::select! {
            send(self.queue, input) -> sent => sent.is_ok(),
            recv(self.stop.0) -> _ => false,
        }
    }

    fn log_drops(&mut self) {
        let total = self.ingest_stats.lock().dropped;
        let new = total - self.drops_logged;
        if new > 0 {
            warn!("camera {:?}: analysis is behind; dropped {new} frames, {total} in all", self.camera.name);
        }
        self.drops_logged_at = Instant::now();
        self.drops_logged = total;
    }
}
