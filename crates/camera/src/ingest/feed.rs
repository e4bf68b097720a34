//! One camera's frames for as long as the daemon runs: reconnects, and passes on the frames worth analysing.

use super::stamps::Stamper;
use super::{ANALYSIS_INTERVAL, Frame, Patience, Session, Stop};
use crate::settings::Camera;
use crossbeam_channel::{Receiver, Sender, TrySendError};
use log::{info, warn};
use parking_lot::Mutex;
use reidd_core::domain::{DownReason, Timestamp};
use reidd_core::report::Failure;
use reidd_core::status::Intake;
use std::time::{Duration, Instant};

const OVERLOAD_REPORT: Duration = Duration::from_secs(30);

pub struct Shot {
    pub frame: Frame,
    pub time: Timestamp,
    /// Counts the camera's frames, from 1.
    pub number: u64,
    pub arrived: Instant,
}

pub enum Input {
    Shot(Shot),
    Down(Failure),
}

pub enum Pace<'a> {
    /// Every frame is waited for.
    Recorded { start: Timestamp },
    /// A frame that waits for analysis gives way to each newer one. `waiting` is the queue's other end.
    Live { now: &'a (dyn Fn() -> Timestamp + Sync), waiting: Receiver<Input> },
}

pub struct Feed<'a> {
    camera: &'a Camera,
    pace: Pace<'a>,
    queue: Sender<Input>,
    stop: &'a Stop,
    intake: &'a Mutex<Intake>,
    stamper: Stamper,
    frames: u64,
    last_offered: Option<Timestamp>,
    /// Of the last frame that was counted as offered. Those that only freshen it are not.
    last_counted: Option<Timestamp>,
    /// When drops were last logged, and their count then.
    reported: (Instant, u64),
}

fn is_due(last: Option<Timestamp>, time: Timestamp) -> bool {
    last.is_none_or(|last| time.seconds_since(last) >= ANALYSIS_INTERVAL)
}

impl<'a> Feed<'a> {
    pub fn new(
        camera: &'a Camera,
        pace: Pace<'a>,
        queue: Sender<Input>,
        stop: &'a Stop,
        intake: &'a Mutex<Intake>,
    ) -> Self {
        let (stamper, reported) = (Stamper::default(), (Instant::now(), 0));
        Self { camera, pace, queue, stop, intake, stamper, frames: 0, last_offered: None, last_counted: None, reported }
    }

    /// Returns when a file ends, on `stop`, or when nobody reads the queue.
    pub fn run(mut self, patience: Patience) {
        let (mut retry, mut last_failure) = (Duration::ZERO, None);
        loop {
            let (began, frames) = (Instant::now(), self.frames);
            let mut session = Session::open(&self.camera.source, matches!(self.pace, Pace::Live { .. }), patience);
            let failure = session.as_mut().map_or_else(|failure| failure.clone(), |session| self.relay(session));
            self.report_drops();
            self.intake.lock().go_down();
            let (reason, over) = (failure.reason, self.camera.source.is_file());
            if reason == DownReason::Stopped {
                return;
            }
            if self.frames > frames || last_failure != Some(reason) {
                if !over {
                    warn!("camera {:?}: {failure}", self.camera.name);
                }
                // Said before the session is closed, since a dead camera may make that slow.
                if !self.send(Input::Down(failure)) || over {
                    return;
                }
            }
            drop(session);
            last_failure = Some(reason);
            retry = patience.retry(retry, reason, if self.frames > frames { began.elapsed() } else { Duration::ZERO });
            if self.stop.comes_within(retry) {
                return;
            }
            self.intake.lock().reconnects += 1;
        }
    }

    fn relay(&mut self, session: &mut Session) -> Failure {
        let (before, mut passed_over) = (self.frames, None);
        loop {
            let frame = match session.next_frame(self.stop) {
                Ok(frame) => frame,
                Err(failure) => {
                    // The last frame is analysed too, so that tracks run to the end.
                    passed_over.into_iter().for_each(|shot| self.offer(shot));
                    return failure;
                }
            };
            let size @ [height, width] = frame.picture().size();
            if self.frames == before {
                info!("camera {:?}: {}, {width} x {height}", self.camera.name, session.codec());
                self.intake.lock().codec = Some(session.codec());
            }
            self.frames += 1 + frame.skipped;
            let mut intake = self.intake.lock();
            (intake.decoded, intake.size) = (intake.decoded + 1, Some(size));
            drop(intake);
            let time = match self.pace {
                Pace::Recorded { start } => self.stamper.recorded(frame.stamp(), frame.stated_rate(), start),
                Pace::Live { now, .. } => self.stamper.live(frame.stamp(), now()),
            };
            passed_over = Some(Shot { frame, time, number: self.frames, arrived: Instant::now() });
            let is_stale = matches!(&self.pace, Pace::Live { waiting, .. } if !waiting.is_empty());
            if let Some(shot) = passed_over.take_if(|_| is_stale || is_due(self.last_offered, time)) {
                self.last_offered = Some(time);
                self.offer(shot);
            }
        }
    }

    fn offer(&mut self, shot: Shot) {
        let (time, mut input) = (shot.time, Input::Shot(shot));
        if let Pace::Live { waiting, .. } = &self.pace {
            let refused = self.queue.try_send(input);
            let Err(TrySendError::Full(back)) = refused else { return self.count_offer(time, false) };
            let older = waiting.try_recv();
            if is_due(self.last_counted, time) {
                self.count_offer(time, older.is_ok());
            }
            // That the camera went down must still be heard, so then the new frame goes instead.
            input = if let Ok(down @ Input::Down(_)) = older { down } else { back };
            if self.reported.0.elapsed() > OVERLOAD_REPORT {
                self.report_drops();
            }
        }
        // A failure means that the camera is stopping, which the next frame will find.
        self.send(input);
    }

    fn count_offer(&mut self, time: Timestamp, dropped: bool) {
        self.last_counted = Some(time);
        self.intake.lock().count_offer(dropped);
    }

    fn send(&self, input: Input) -> bool {
        crossbeam_channel::select! {
            send(self.queue, input) -> sent => sent.is_ok(),
            recv(self.stop.0) -> _ => false,
        }
    }

    fn report_drops(&mut self) {
        let (name, total) = (&self.camera.name, self.intake.lock().dropped);
        if total > self.reported.1 {
            warn!("camera {name:?}: analysis is behind; dropped {} frames, {total} in all", total - self.reported.1);
        }
        self.reported = (Instant::now(), total);
    }
}
