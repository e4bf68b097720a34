//! One camera's frames for as long as the daemon runs: reconnects, and passes on the frames worth analysing.

use super::stamps::Stamper;
use super::{Failure, Frame, Session};
use crate::config::{Camera, Source};
use crate::domain::{DownReason, Timestamp};
use crossbeam_channel::{Receiver, Sender, TrySendError};
use log::{info, warn};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Seconds between analysed frames, at the least. People move little in less.
const ANALYSIS_INTERVAL: f32 = 0.13;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// Cameras lock an account after a few wrong passwords.
const LOGIN_RETRY: Duration = Duration::from_secs(300);
const OVERLOAD_REPORT: Duration = Duration::from_secs(30);

pub enum Input {
    /// `number` counts every decoded frame, from 1.
    Frame {
        frame: Frame,
        time: Timestamp,
        number: u64,
    },
    Down(Failure),
}

pub enum Pace<'a> {
    /// Every frame is waited for.
    Recorded { start: Timestamp },
    /// The oldest waiting frame is dropped when analysis falls behind. `waiting` is the queue's other end.
    Live { now: &'a (dyn Fn() -> Timestamp + Sync), waiting: Receiver<Input> },
}

pub struct Feed<'a> {
    camera: &'a Camera,
    pace: Pace<'a>,
    queue: Sender<Input>,
    stop: &'a AtomicBool,
    stamper: Stamper,
    decoded: u64,
    last_offered: Option<Timestamp>,
    dropped: u64,
    /// When drops were last logged, and their count then.
    reported: (Instant, u64),
}

impl<'a> Feed<'a> {
    pub fn new(camera: &'a Camera, pace: Pace<'a>, queue: Sender<Input>, stop: &'a AtomicBool) -> Self {
        let stamper = Stamper::default();
        Self {
            camera,
            pace,
            queue,
            stop,
            stamper,
            decoded: 0,
            last_offered: None,
            dropped: 0,
            reported: (Instant::now(), 0),
        }
    }

    /// Returns when a file ends, on `stop`, or when nobody reads the queue.
    pub fn run(mut self) {
        let (mut retry, mut last_failure) = (FIRST_RETRY / 2, None);
        loop {
            let (began, decoded) = (Instant::now(), self.decoded);
            let mut session = Session::open(&self.camera.source, matches!(self.pace, Pace::Live { .. }));
            let failure = session.as_mut().map_or_else(|failure| failure.clone(), |session| self.relay(session));
            self.report_drops();
            let (reason, over) = (failure.reason, matches!(self.camera.source, Source::File { .. }));
            if reason == DownReason::Stopped {
                return;
            }
            if self.decoded > decoded || last_failure != Some(reason) {
                if !over {
                    warn!("camera {:?}: {failure}", self.camera.name);
                }
                // Said before the session is closed, since a dead camera may make that slow.
                if self.queue.send(Input::Down(failure)).is_err() || over {
                    return;
                }
            }
            drop(session);
            last_failure = Some(reason);
            retry = match reason {
                DownReason::Unauthorized => LOGIN_RETRY,
                _ if self.decoded > decoded && began.elapsed() > LONGEST_RETRY => FIRST_RETRY,
                _ => (retry * 2).min(LONGEST_RETRY),
            };
            let until = Instant::now() + retry;
            while Instant::now() < until {
                if self.stop.load(Ordering::Relaxed) {
                    return;
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        }
    }

    fn relay(&mut self, session: &mut Session) -> Failure {
        let (first, mut passed_over) = (self.decoded + 1, None);
        loop {
            let frame = match session.next_frame(self.stop) {
                Ok(frame) => frame,
                Err(failure) => {
                    // The last frame is analysed too, so that tracks run to the end.
                    passed_over.into_iter().for_each(|input| self.offer(input));
                    return failure;
                }
            };
            self.decoded += 1;
            if self.decoded == first {
                let [height, width] = frame.picture().size();
                info!("camera {:?}: {}, {width} x {height}", self.camera.name, session.codec());
            }
            let time = match self.pace {
                Pace::Recorded { start } => self.stamper.recorded(frame.stamp(), frame.stated_rate(), start),
                Pace::Live { now, .. } => self.stamper.live(frame.stamp(), now()),
            };
            passed_over = Some(Input::Frame { frame, time, number: self.decoded });
            if let Some(input) = passed_over
                .take_if(|_| self.last_offered.is_none_or(|last| time.seconds_since(last) >= ANALYSIS_INTERVAL))
            {
                self.last_offered = Some(time);
                self.offer(input);
            }
        }
    }

    fn offer(&mut self, mut input: Input) {
        if let Pace::Live { waiting, .. } = &self.pace {
            match self.queue.try_send(input) {
                Err(TrySendError::Full(back)) => input = back,
                _ => return,
            }
            match waiting.try_recv() {
                Ok(Input::Frame { .. }) => self.dropped += 1,
                // That the camera went down must still be heard, so this frame goes instead.
                Ok(down @ Input::Down(_)) => (input, self.dropped) = (down, self.dropped + 1),
                Err(_) => {}
            }
            if self.reported.0.elapsed() > OVERLOAD_REPORT {
                self.report_drops();
            }
        }
        // A closed queue means that the daemon is stopping, which the next frame will find.
        let _ = self.queue.send(input);
    }

    fn report_drops(&mut self) {
        let (name, total) = (&self.camera.name, self.dropped);
        if total > self.reported.1 {
            warn!("camera {name:?}: analysis is behind; dropped {} frames, {total} in all", total - self.reported.1);
        }
        self.reported = (Instant::now(), total);
    }
}
