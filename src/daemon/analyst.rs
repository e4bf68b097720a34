//! One camera's frames in, its reports out: detection, tracking and embedding.

use super::clock::Clock;
use crate::domain::{CameraId, Detection, DownReason, Timestamp, UNIT};
use crate::ingest::{Failure, Input};
use crate::track::{Step, Tracker};
use crate::vision::{Detector, Embedder, MotionGate, Picture};
use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Select, Sender, bounded};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const STOP_POLL: Duration = Duration::from_millis(500);

pub struct Report {
    pub camera: CameraId,
    pub time: Timestamp,
    pub news: News,
}

pub enum News {
    Up,
    Down(Failure),
    /// `size` is `[height, width]`.
    Frame {
        number: u64,
        size: [usize; 2],
        step: Step,
    },
    Broken(anyhow::Error),
}

/// What all cameras' analysts use.
pub struct Shared<'a> {
    detector: Detector,
    embedder: Embedder,
    stop: &'a AtomicBool,
    live_clock: Option<Clock>,
    /// Holds a token for each busy core. Waiting to add one is first come, first served, so no camera starves.
    cores: (Sender<()>, Receiver<()>),
}

impl<'a> Shared<'a> {
    pub fn new(detector: Detector, embedder: Embedder, stop: &'a AtomicBool, live_clock: Option<Clock>) -> Self {
        Self { detector, embedder, stop, live_clock, cores: bounded(rayon::current_num_threads()) }
    }

    fn on_a_core<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Turn<'a>(&'a Receiver<()>);
        impl Drop for Turn<'_> {
            fn drop(&mut self) {
                let _ = self.0.recv();
            }
        }
        let _turn = self.cores.0.send(()).map(|()| Turn(&self.cores.1));
        work()
    }
}

pub struct Analyst<'a> {
    camera: CameraId,
    shared: &'a Shared<'a>,
    reports: Sender<Report>,
    tracker: Tracker,
    gate: MotionGate,
    /// Of the last frame.
    time: Timestamp,
    up: bool,
}

impl<'a> Analyst<'a> {
    pub fn new(camera: CameraId, start: Timestamp, shared: &'a Shared, reports: Sender<Report>) -> Self {
        Self {
            camera,
            shared,
            reports,
            tracker: Tracker::new(camera),
            gate: MotionGate::default(),
            time: start,
            up: false,
        }
    }

    pub fn run(mut self, inputs: &Receiver<Input>) {
        let mut select = Select::new();
        select.recv(inputs);
        while !self.shared.stop.load(Ordering::Relaxed) {
            if select.ready_timeout(STOP_POLL).is_err() {
                continue;
            }
            // The frame is taken only once there is a core for it, so that it is the newest.
            let news = self.shared.on_a_core(|| match inputs.recv_timeout(Duration::ZERO) {
                _ if self.shared.stop.load(Ordering::Relaxed) => None,
                Ok(input) => Some(self.take(input)),
                Err(RecvTimeoutError::Timeout) => Some(Vec::new()),
                Err(RecvTimeoutError::Disconnected) => None,
            });
            let Some(news) = news else { break };
            self.report(news);
        }
        if self.up {
            let news = self.take(Input::Down(Failure::new(DownReason::Stopped, "stopped")));
            self.report(news);
        }
    }

    fn report(&self, news: Vec<News>) {
        for news in news {
            // The hub hangs up only after setting `stop`.
            let _ = self.reports.send(Report { camera: self.camera, time: self.time, news });
        }
    }

    fn take(&mut self, input: Input) -> Vec<News> {
        match input {
            Input::Frame { frame, time, number } => {
                self.time = time;
                let (came_up, size) = (!std::mem::replace(&mut self.up, true), frame.picture().size());
                let news =
                    self.analyse(frame.picture()).map_or_else(News::Broken, |step| News::Frame { number, size, step });
                came_up.then_some(News::Up).into_iter().chain([news]).collect()
            }
            Input::Down(mut failure) => {
                if !std::mem::take(&mut self.up)
                    && self.shared.live_clock.is_none()
                    && failure.reason == DownReason::Ended
                {
                    failure.reason = DownReason::Error;
                }
                self.time = self.shared.live_clock.map_or(self.time, |clock| clock.now());
                vec![News::Frame { number: 0, size: [0, 0], step: self.tracker.finish() }, News::Down(failure)]
            }
        }
    }

    fn analyse(&mut self, picture: Picture) -> Result<Step> {
        if self.tracker.is_idle() && !self.gate.is_worth_searching(self.time, picture) {
            return Ok(Step::default());
        }
        let (bounds, found) = (picture.bounds(), self.shared.detector.detect(picture)?);
        let found: Vec<_> =
            found.into_iter().map(|found| Detection { rect: found.rect.mapped(bounds, UNIT), ..found }).collect();
        self.tracker.step(self.time, picture.size(), &found, |people| {
            self.shared.embedder.describe(people.iter().map(|person| (picture, person.mapped(UNIT, bounds))))
        })
    }
}
