//! One camera's frames in, its reports out: detection, tracking and embedding.

use super::cores::Cores;
use super::search::Search;
use super::thumbnails::Thumbnails;
use super::{Now, View};
use crate::ingest::{Input, Shot, Stop};
use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Select, Sender, TryRecvError};
use reidd_core::domain::{Appearance, CameraId, DownReason, Rect, Timestamp, UNIT};
use reidd_core::report::Failure;
use reidd_core::report::{News, Report};
use reidd_core::track::{Step, Tracker};
use reidd_vision::{Detector, Embedder, Picture};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// What all cameras' analysts use.
pub struct Shared {
    pub detector: Detector,
    pub embedder: Arc<Embedder>,
    pub live_clock: Option<Now>,
    pub cores: Cores,
    pub thumbnails: AtomicBool,
}

pub struct Analyst<'a> {
    camera: CameraId,
    shared: &'a Shared,
    view: &'a View,
    tracker: Tracker,
    search: Search,
    thumbnails: Thumbnails,
    /// Of the last frame.
    time: Timestamp,
    /// The last frame's number and size, while the camera is up.
    frame: Option<(u64, [usize; 2])>,
    unsent: Vec<News>,
}

impl<'a> Analyst<'a> {
    pub fn new(camera: CameraId, start: Timestamp, shared: &'a Shared, view: &'a View, tracker: Tracker) -> Self {
        let (search, thumbnails, unsent) = Default::default();
        Self { camera, shared, view, tracker, search, thumbnails, time: start, frame: None, unsent }
    }

    /// Returns the tracker, with every track ended.
    pub fn run(mut self, inputs: &Receiver<Input>, stop: &Stop, reports: &Sender<Report>) -> Tracker {
        let mut waking = Select::new();
        waking.recv(inputs);
        waking.recv(&stop.0);
        loop {
            waking.ready();
            *self.view.busy_since.lock() = Some(Instant::now());
            let turn = self.shared.cores.wait_for_turn();
            // The frame is taken only once there is a core for it, so that it is the newest.
            match inputs.try_recv() {
                _ if stop.is_set() => break,
                Ok(Input::Shot(shot)) => self.take(shot),
                Ok(Input::Down(failure)) => self.go_down(failure),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => {
                    // A reader that ends by itself has first said why.
                    self.unsent.extend(self.frame.map(|_| News::Broken(anyhow!("a camera's reader crashed"))));
                    break;
                }
            }
            drop(turn);
            self.send(reports);
        }
        if self.frame.is_some() {
            self.go_down(Failure::new(DownReason::Stopped, "stopped"));
        }
        self.send(reports);
        self.tracker
    }

    fn send(&mut self, reports: &Sender<Report>) {
        *self.view.busy_since.lock() = None;
        for news in self.unsent.drain(..) {
            // Whoever has hung up is about to stop the cameras.
            let _ = reports.send(Report { camera: self.camera, time: self.time, news });
        }
    }

    fn tell(&mut self, step: Step) {
        if let Some((frame, size)) = self.frame {
            let thumbnails = self.thumbnails.due(&step.sightings);
            self.thumbnails.keep_only(|key| self.tracker.is_open(key));
            self.unsent.push(News::Tracks { frame, size, step, thumbnails });
        }
    }

    fn go_down(&mut self, failure: Failure) {
        self.time = self.shared.live_clock.as_ref().map_or(self.time, |now| now());
        let step = self.tracker.finish();
        self.tell(step);
        (self.frame, self.search, self.thumbnails) = Default::default();
        *self.view.latest.lock() = None;
        self.view.analysis.lock().boxes.clear();
        self.unsent.push(News::Down(failure));
    }

    fn take(&mut self, Shot { frame, time, number, arrived }: Shot) {
        self.time = time;
        if self.frame.replace((number, frame.picture().size())).is_none() {
            self.unsent.push(News::Up);
        }
        if !self.shared.thumbnails.load(Ordering::Relaxed) {
            self.thumbnails = Thumbnails::default();
        }
        let analysed = catch_unwind(AssertUnwindSafe(|| self.analyse(frame.picture())));
        match analysed.unwrap_or_else(|_| Err(anyhow!("a camera's analysis crashed"))) {
            Ok(step) => self.tell(step),
            Err(error) => self.unsent.push(News::Broken(error)),
        }
        *self.view.latest.lock() = Some(Arc::new(frame));
        let mut analysis = self.view.analysis.lock();
        analysis.analysed += 1;
        analysis.boxes = self.tracker.boxes(time).collect();
        analysis.latency.add(arrived.elapsed().as_secs_f64());
    }

    fn analyse(&mut self, picture: Picture) -> Result<Step> {
        let began = Instant::now();
        let found = self.search.run(self.time, picture, &self.view.ignore, &self.tracker, &self.shared.detector)?;
        let Some(found) = found else { return Ok(Step::default()) };
        let (detected, mut crops) = (Instant::now(), 0);
        let step = self.tracker.step(self.time, picture.size(), &found, |people| {
            crops = people.len() as u64;
            describe(&self.shared.embedder, picture, people)
        })?;
        self.search.learn(self.time, &step, &self.tracker);
        let mut analysis = self.view.analysis.lock();
        analysis.searched += 1;
        analysis.crops += crops;
        analysis.detect_seconds += (detected - began).as_secs_f64();
        analysis.embed_seconds += detected.elapsed().as_secs_f64();
        drop(analysis);
        if self.shared.thumbnails.load(Ordering::Relaxed) {
            step.crops.iter().for_each(|&(key, found)| self.thumbnails.offer(key, found, picture, &self.view.ignore));
        }
        Ok(step)
    }
}

/// `people` are in fractions of the picture.
fn describe(embedder: &Embedder, picture: Picture, people: &[Rect]) -> Result<Vec<Appearance>> {
    let mut appearances =
        embedder.describe(people.iter().map(|person| (picture, person.mapped(UNIT, picture.bounds()))))?;
    // Grey clothes in a coloured scene are a colour, and so are coloured clothes in a grey one.
    if !people.is_empty() && picture.is_grey(UNIT) {
        appearances.iter_mut().zip(people).for_each(|(appearance, &person)| appearance.grey = picture.is_grey(person));
    }
    Ok(appearances)
}
