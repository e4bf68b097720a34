//! One camera's frames in, its reports out: detection, tracking and embedding.

use super::best_crops::BestCrops;
use super::scheduler::DetectionScheduler;
use super::semaphore::FairSemaphore;
use super::thumbnails::Thumbnails;
use super::{CameraState, CropObserver, Now, TrackCrop};
use crate::ingest::{Input, StopToken, TimedFrame, Timeouts};
use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Select, Sender, TryRecvError};
use log::error;
use reidd_core::domain::{Appearance, CameraId, Detection, DownReason, Rect, Timestamp, UNIT};
use reidd_core::report::{CameraMessage, Failure, Report};
use reidd_core::track::{Step, Tracker, is_partial};
use reidd_vision::{Detector, Embedder, Picture, crop_around};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// What all cameras' workers use.
pub struct Shared {
    pub detector: Detector,
    pub embedder: Arc<Embedder>,
    /// `None` if the cameras are files.
    pub live_clock: Option<Now>,
    pub cores: FairSemaphore,
    pub thumbnails: AtomicBool,
    pub on_crop: Option<CropObserver>,
}

pub struct CameraWorker<'a> {
    id: CameraId,
    shared: &'a Shared,
    state: &'a CameraState,
    tracker: Tracker,
    scheduler: DetectionScheduler,
    thumbnails: Thumbnails,
    best_crops: BestCrops,
    /// Of the last frame.
    time: Timestamp,
    /// The last frame's number and size, while the camera is up.
    frame: Option<(u64, [usize; 2])>,
    /// When analysis last failed, and for how long from then frames are left out.
    back_off: Option<(Instant, Duration)>,
    unsent: Vec<CameraMessage>,
}

impl<'a> CameraWorker<'a> {
    pub fn new(id: CameraId, start: Timestamp, shared: &'a Shared, state: &'a CameraState, tracker: Tracker) -> Self {
        Self {
            id,
            shared,
            state,
            tracker,
            scheduler: DetectionScheduler::default(),
            thumbnails: Thumbnails::default(),
            best_crops: BestCrops::default(),
            time: start,
            frame: None,
            back_off: None,
            unsent: Vec::new(),
        }
    }

    /// Returns the tracker, with every track ended.
    pub fn run(mut self, inputs: &Receiver<Input>, stop: &StopToken, reports: &Sender<Report>) -> Tracker {
        let mut input_or_stop = Select::new();
        input_or_stop.recv(inputs);
        input_or_stop.recv(&stop.0);
        // A file is not tried again, since it would go on with frames missing.
        while self.back_off.is_none() || self.shared.live_clock.is_some() {
            input_or_stop.ready();
            *self.state.busy_since.lock() = Some(Instant::now());
            let core = self.shared.cores.acquire();
            // The frame is taken only once there is a core for it, so that it is the newest.
            match inputs.try_recv() {
                _ if stop.is_set() => break,
                Ok(Input::Frame(_)) if self.is_backing_off() => {}
                Ok(Input::Frame(frame)) => self.process(frame),
                Ok(Input::Down(failure)) => self.go_down(failure),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => {
                    // A reader that ends by itself has first said why.
                    if self.frame.is_some() {
                        self.go_down(Failure::new(DownReason::Error, "its reader crashed"));
                    }
                    break;
                }
            }
            drop(core);
            self.send(reports);
        }
        if self.frame.is_some() {
            self.go_down(Failure::new(DownReason::Stopped, "stopped"));
        }
        self.send(reports);
        self.tracker
    }

    fn is_backing_off(&self) -> bool {
        self.back_off.is_some_and(|(failed_at, wait)| failed_at.elapsed() < wait)
    }

    fn send(&mut self, reports: &Sender<Report>) {
        *self.state.busy_since.lock() = None;
        for message in self.unsent.drain(..) {
            // Whoever has hung up is about to stop the cameras.
            let _ = reports.send(Report { camera: self.id, time: self.time, message });
        }
    }

    fn queue_step(&mut self, step: Step) {
        if let Some((frame, size)) = self.frame {
            let thumbnails = self.thumbnails.due(&step.sightings);
            self.thumbnails.retain(|key| self.tracker.is_open(key));
            self.unsent.push(CameraMessage::Tracks { frame, size, step, thumbnails });
        }
    }

    fn go_down(&mut self, failure: Failure) {
        if let Some(now) = &self.shared.live_clock {
            self.time = now();
        }
        let mut step = self.tracker.finish();
        if let Err(error) = self.describe_by_best_crops(&mut step) {
            error!("camera {:?}: its last tracks end with no vector: {error:#}", self.state.camera.name);
            for sighting in &mut step.sightings {
                sighting.appearance = None;
            }
        }
        self.queue_step(step);
        self.frame = None;
        self.scheduler = DetectionScheduler::default();
        self.thumbnails = Thumbnails::default();
        *self.state.latest_frame.lock() = None;
        self.state.analysis.lock().boxes.clear();
        self.unsent.push(CameraMessage::Down(failure));
    }

    fn process(&mut self, TimedFrame { frame, time, number, arrived }: TimedFrame) {
        self.time = time;
        if !self.shared.thumbnails.load(Ordering::Relaxed) {
            self.thumbnails = Thumbnails::default();
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| self.analyse(frame.picture())));
        let step = match outcome.unwrap_or_else(|_| Err(anyhow!("it crashed"))) {
            Ok(step) => step,
            Err(error) => return self.fail(&error),
        };
        if self.frame.is_none() {
            self.unsent.push(CameraMessage::Up);
        }
        self.frame = Some((number, frame.picture().size()));
        self.queue_step(step);
        *self.state.failing_since.lock() = None;
        *self.state.latest_frame.lock() = Some(Arc::new(frame));
        let mut analysis = self.state.analysis.lock();
        analysis.analysed += 1;
        analysis.boxes = self.tracker.boxes(time).collect();
        analysis.latency.add(arrived.elapsed().as_secs_f64());
    }

    /// Takes this camera down, and no other. A live one starts afresh after a wait.
    fn fail(&mut self, error: &anyhow::Error) {
        let failure = Failure::new(DownReason::Error, format!("analysis failed: {error:#}"));
        let (last_wait, worked_for) = match self.back_off {
            Some((failed_at, wait)) => (wait, failed_at.elapsed().saturating_sub(wait)),
            None => (Duration::ZERO, Duration::ZERO),
        };
        self.back_off = Some((Instant::now(), Timeouts::default().back_off(last_wait, failure.reason, worked_for)));
        let mut failing_since = self.state.failing_since.lock();
        if failing_since.is_none() {
            *failing_since = Some(Instant::now());
            error!("camera {:?}: {failure}", self.state.camera.name);
            self.go_down(failure);
        } else {
            // It is down already, but the failed frame may have left a part of a track.
            self.tracker.finish();
            self.scheduler = DetectionScheduler::default();
        }
    }

    fn analyse(&mut self, picture: Picture) -> Result<Step> {
        let ignore = &self.state.camera.ignore;
        let began = Instant::now();
        let found = self.scheduler.detect(self.time, picture, ignore, &mut self.tracker, &self.shared.detector)?;
        let Some(found) = found else { return Ok(Step::default()) };
        let detected = Instant::now();
        let mut embedded = Vec::new();
        let embedder = &*self.shared.embedder;
        let mut step = self.tracker.step(self.time, picture.size(), &found, |people| {
            let appearances = describe(embedder.tracking().unwrap_or(embedder), picture, people, &found)?;
            embedded.extend(people.iter().copied().zip(appearances.clone()));
            anyhow::Ok(appearances)
        })?;
        for &(track, found) in &step.crops {
            if self.shared.thumbnails.load(Ordering::Relaxed) {
                self.thumbnails.offer(track, found, picture, ignore);
            }
            let Some((_, appearance)) = embedded.iter().find(|(rect, _)| *rect == found.rect) else { continue };
            if embedder.tracking().is_some() {
                self.best_crops.offer(track, found, appearance, picture, embedder);
            }
            if let Some(on_crop) = &self.shared.on_crop {
                on_crop(TrackCrop { track, picture, rect: found.rect, ignore, appearance })?;
            }
        }
        self.describe_by_best_crops(&mut step)?;
        let mut analysis = self.state.analysis.lock();
        analysis.searched += 1;
        analysis.crops += embedded.len() as u64;
        analysis.detect_seconds += (detected - began).as_secs_f64();
        analysis.embed_seconds += detected.elapsed().as_secs_f64();
        Ok(step)
    }

    /// If the tracker has an embedder of its own, its vectors must not reach the linker.
    fn describe_by_best_crops(&mut self, step: &mut Step) -> Result<()> {
        if self.shared.embedder.tracking().is_some() {
            self.best_crops.describe(&mut step.sightings, &self.shared.embedder)?;
            self.best_crops.retain(|key| self.tracker.is_open(key));
        }
        Ok(())
    }
}

/// `people` are some of those `found`, in fractions of the picture.
fn describe(embedder: &Embedder, picture: Picture, people: &[Rect], found: &[Detection]) -> Result<Vec<Appearance>> {
    let crops = people.iter().map(|person| (picture, crop_around(person.mapped(UNIT, picture.bounds()), picture)));
    let mut appearances = embedder.describe(crops)?;
    // Grey clothes in a coloured scene are a colour, and so are coloured clothes in a grey one.
    let is_grey_scene = !people.is_empty() && picture.is_grey(UNIT);
    for (appearance, &person) in appearances.iter_mut().zip(people) {
        appearance.grey = is_grey_scene && picture.is_grey(person);
        appearance.partial = is_partial(person, found, picture.size());
    }
    Ok(appearances)
}
