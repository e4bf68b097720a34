//! Runs each camera's pipeline: frames in, and one stream of reports out.
//!
//! A camera has two threads, a reader and a worker, joined by a channel that holds one frame.

mod best_crops;
mod merge;
mod roi;
mod scheduler;
mod semaphore;
mod state;
mod thumbnails;
mod worker;

pub use scheduler::TYPICAL_ROI;
pub use state::{CameraState, CameraStates};

use crate::ingest::{Playback, Reader, StopGuard, StopToken, Timeouts};
use crate::settings::Camera;
use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;
use reidd_core::domain::{Appearance, CameraId, Rect, Timestamp, TrackKey};
use reidd_core::report::Report;
use reidd_core::track::Tracker;
use reidd_vision::{Detector, Embedder, Mask, Picture};
use semaphore::FairSemaphore;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use worker::{CameraWorker, Shared};

const QUEUED_FRAMES: usize = 1;
const QUEUED_REPORTS: usize = 256;
/// A worker that waits for a GPU uses no core, and the more wait at once, the fuller the batches.
const GPU_WORKERS_AT_ONCE: usize = 64;
/// Closing a dead camera's connection may never finish, so readers are waited for only this long.
const CLOSING_WAIT: Duration = Duration::from_secs(1);

/// Tells the time on the site's timeline.
pub type Now = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// A crop that the tracker has added to a track.
pub struct TrackCrop<'a> {
    pub track: TrackKey,
    pub picture: Picture<'a>,
    /// In fractions of the picture.
    pub rect: Rect,
    pub ignore: &'a Mask,
    pub appearance: &'a Appearance,
}

/// Called on the camera's worker thread. An error is a failure of that camera.
pub type CropObserver = Box<dyn Fn(TrackCrop) -> Result<()> + Send + Sync>;

pub struct Options {
    pub now: Now,
    /// The cameras are files, to be played as fast as can be, on one timeline, with no frame dropped.
    pub recorded: bool,
    pub thumbnails: bool,
    pub on_crop: Option<CropObserver>,
}

impl Options {
    pub fn live(now: Now) -> Self {
        Self { now, recorded: false, thumbnails: true, on_crop: None }
    }
}

/// Dropping it stops the cameras, and gives them a moment to close their connections.
pub struct Pipelines {
    shared: Arc<Shared>,
    states: CameraStates,
    threads: Mutex<Threads>,
    /// Set once every reader has ended.
    readers_ended: StopToken,
}

#[derive(Default)]
struct Threads {
    /// Where live cameras report. `None` for files, and after `stop`.
    reports: Option<Sender<Report>>,
    /// Of `readers_ended`. Each reader holds a copy.
    readers_guard: Option<Arc<StopGuard>>,
    running: HashMap<CameraId, StopGuard>,
    /// A camera's next worker waits for the last one and takes over its tracker, so no `TrackKey` is used twice.
    workers: HashMap<CameraId, JoinHandle<Tracker>>,
}

impl Pipelines {
    /// The receiver disconnects when every file has ended, or after `stop`.
    pub fn start(
        detector: Detector,
        embedder: Arc<Embedder>,
        options: Options,
        cameras: Vec<(CameraId, Camera)>,
    ) -> Result<(Self, Receiver<Report>)> {
        let cores = rayon::current_num_threads();
        let workers_at_once = if detector.is_batched() { cores.max(GPU_WORKERS_AT_ONCE) } else { cores };
        let shared = Arc::new(Shared {
            detector,
            embedder,
            live_clock: (!options.recorded).then(|| options.now.clone()),
            cores: FairSemaphore::new(workers_at_once),
            thumbnails: AtomicBool::new(options.thumbnails),
            on_crop: options.on_crop,
        });
        let (readers_guard, readers_ended) = StopToken::new();
        let threads = Mutex::new(Threads { readers_guard: Some(Arc::new(readers_guard)), ..Threads::default() });
        let pipelines = Self { shared, states: CameraStates::default(), threads, readers_ended };
        let (reports, receiver) = bounded(QUEUED_REPORTS);
        if options.recorded {
            pipelines.play_files(cameras, (options.now)(), reports)?;
        } else {
            pipelines.threads.lock().reports = Some(reports);
            pipelines.apply(cameras)?;
        }
        Ok((pipelines, receiver))
    }

    /// Files with no `start_time` start with the earliest that has one.
    fn play_files(&self, cameras: Vec<(CameraId, Camera)>, now: Timestamp, merged: Sender<Report>) -> Result<()> {
        let earliest = cameras.iter().filter_map(|(_, camera)| camera.source.start_time()).min().unwrap_or(now);
        let mut files = Vec::new();
        for (id, camera) in cameras {
            let (reports, receiver) = bounded(QUEUED_REPORTS);
            let start = camera.source.start_time().unwrap_or(earliest);
            self.start_camera(&mut self.threads.lock(), id, start, camera, reports)?;
            files.push(receiver);
        }
        spawn("merge".to_owned(), move || merge::in_time_order(files).all(|report| merged.send(report).is_ok()))?;
        Ok(())
    }

    /// Starts, stops or restarts the live cameras that differ from those running. It does not wait for them.
    pub fn apply(&self, cameras: Vec<(CameraId, Camera)>) -> Result<()> {
        let mut threads = self.threads.lock();
        let (Some(reports), Some(now)) = (threads.reports.clone(), &self.shared.live_clock) else {
            bail!("the cameras can be changed only while they run live");
        };
        let wanted = BTreeMap::from_iter(cameras);
        for (id, state) in self.states.all() {
            if !wanted.get(&id).is_some_and(|camera| camera.gives_same_frames(&state.camera)) {
                threads.running.remove(&id);
                self.states.0.lock().remove(&id);
            }
        }
        for (id, camera) in wanted {
            if !threads.running.contains_key(&id) {
                self.start_camera(&mut threads, id, now(), camera, reports.clone())?;
            }
        }
        Ok(())
    }

    fn start_camera(
        &self,
        threads: &mut Threads,
        id: CameraId,
        start: Timestamp,
        camera: Camera,
        reports: Sender<Report>,
    ) -> Result<()> {
        let state = Arc::new(CameraState::new(camera));
        let (guard, stop) = StopToken::new();
        let (queue, inputs) = bounded(QUEUED_FRAMES);
        spawn(format!("read-{}", id.0), {
            let live = self.shared.live_clock.clone().map(|now| (now, inputs.clone()));
            let readers_guard = threads.readers_guard.clone();
            let state = state.clone();
            let stop = stop.clone();
            move || {
                let playback = match &live {
                    Some((now, waiting)) => Playback::Live { now: &**now, waiting: waiting.clone() },
                    None => Playback::Recorded { start },
                };
                Reader::new(&state.camera, playback, queue, &stop, &state.ingest_stats).run(Timeouts::default());
                drop(readers_guard);
            }
        })?;
        let worker = spawn(format!("analyse-{}", id.0), {
            let previous = threads.workers.remove(&id);
            let shared = self.shared.clone();
            let state = state.clone();
            move || {
                let tracker = previous.and_then(|worker| worker.join().ok()).unwrap_or_else(|| Tracker::new(id));
                CameraWorker::new(id, start, &shared, &state, tracker).run(&inputs, &stop, &reports)
            }
        })?;
        threads.workers.insert(id, worker);
        threads.running.insert(id, guard);
        self.states.0.lock().insert(id, state);
        Ok(())
    }

    /// Has every camera end its tracks and say that it stopped. It does not wait: keep reading the reports.
    pub fn stop(&self) {
        *self.threads.lock() = Threads::default();
    }

    pub fn set_thumbnails(&self, wanted: bool) {
        self.shared.thumbnails.store(wanted, Ordering::Relaxed);
    }

    pub fn states(&self) -> CameraStates {
        self.states.clone()
    }
}

impl Drop for Pipelines {
    fn drop(&mut self) {
        self.stop();
        self.readers_ended.wait(CLOSING_WAIT);
    }
}

fn spawn<T: Send + 'static>(name: String, work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    thread::Builder::new().name(name).spawn(work).context("cannot start a camera's thread")
}
