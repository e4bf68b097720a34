//! Runs the cameras: frames in, one stream of reports out.
//!
//! Each camera has a thread that reads it and one that analyses it, joined by a channel that holds one frame.

mod analyst;
mod cores;
mod looks;
mod report;
mod search;
mod thumbnails;
mod view;

pub use search::TYPICAL_LOOK;
pub use view::{View, Views};

use crate::ingest::{Feed, KeepGoing, Pace, Patience, Stop};
use crate::settings::{Camera, Source};
use analyst::{Analyst, Shared};
use anyhow::{Context, Result, bail};
use cores::Cores;
use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;
use reidd_core::domain::{CameraId, Timestamp};
use reidd_core::report::Report;
use reidd_core::track::Tracker;
use reidd_vision::{Detector, Embedder};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;

const WAITING_FRAMES: usize = 1;
/// A camera that waits for a GPU uses no core, and the more wait at once, the fuller the batches.
const BATCHED_TURNS: usize = 64;
const WAITING_REPORTS: usize = 256;
/// Closing a dead camera's connection may never finish, so readers are waited for only this long.
const CLOSING_WAIT: Duration = Duration::from_secs(1);

/// Tells the time on the site's timeline.
pub type Now = Arc<dyn Fn() -> Timestamp + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub now: Now,
    /// The cameras are files, to be played as fast as can be, on one timeline, with no frame dropped.
    pub recorded: bool,
    pub thumbnails: bool,
}

/// Dropping it stops the cameras, and gives them a moment to close their connections.
pub struct Watch {
    shared: Arc<Shared>,
    views: Views,
    crew: Mutex<Crew>,
    /// Set once every reader has ended.
    closed: Stop,
}

#[derive(Default)]
struct Crew {
    /// Where live cameras report. `None` for files, and after `stop`.
    reports: Option<Sender<Report>>,
    /// Each reader holds a copy.
    reading: Option<Arc<KeepGoing>>,
    running: HashMap<CameraId, KeepGoing>,
    /// A camera's next analyst waits for the last one and takes over its tracker, so no `TrackKey` is used twice.
    analysts: HashMap<CameraId, JoinHandle<Tracker>>,
}

impl Watch {
    /// The receiver disconnects when every file has ended, or after `stop`.
    pub fn start(
        detector: Detector,
        embedder: Arc<Embedder>,
        options: Options,
        cameras: Vec<(CameraId, Camera)>,
    ) -> Result<(Self, Receiver<Report>)> {
        let turns = rayon::current_num_threads().max(if detector.is_batched() { BATCHED_TURNS } else { 1 });
        let (cores, thumbnails) = (Cores::new(turns), options.thumbnails.into());
        let live_clock = (!options.recorded).then(|| options.now.clone());
        let ((reports, receiver), (reading, closed)) = (bounded(WAITING_REPORTS), Stop::new());
        let shared = Arc::new(Shared { detector, embedder, live_clock, cores, thumbnails });
        let watch = Self { shared, views: Views::default(), crew: Mutex::default(), closed };
        watch.crew.lock().reading = Some(Arc::new(reading));
        if options.recorded {
            watch.play(cameras, (options.now)(), reports)?;
        } else {
            watch.crew.lock().reports = Some(reports);
            watch.apply(cameras)?;
        }
        Ok((watch, receiver))
    }

    /// Files with no `start_time` start with the earliest that has one.
    fn play(&self, cameras: Vec<(CameraId, Camera)>, now: Timestamp, merged: Sender<Report>) -> Result<()> {
        let stated = |camera: &Camera| match camera.source {
            Source::File { start_time, .. } => start_time.map(|time| Timestamp(time.as_microsecond())),
            Source::Rtsp(_) => None,
        };
        let earliest = cameras.iter().filter_map(|(_, camera)| stated(camera)).min().unwrap_or(now);
        let mut files = Vec::new();
        for (id, camera) in cameras {
            let (reports, receiver) = bounded(WAITING_REPORTS);
            self.launch(&mut self.crew.lock(), id, stated(&camera).unwrap_or(earliest), camera, reports)?;
            files.push(receiver);
        }
        spawn("merge".to_owned(), move || report::in_time_order(files).all(|report| merged.send(report).is_ok()))?;
        Ok(())
    }

    /// Starts, stops or restarts the live cameras that differ from those running. It does not wait for them.
    pub fn apply(&self, cameras: Vec<(CameraId, Camera)>) -> Result<()> {
        let (mut crew, wanted) = (self.crew.lock(), BTreeMap::from_iter(cameras));
        let (Some(reports), Some(now)) = (crew.reports.clone(), &self.shared.live_clock) else {
            bail!("the cameras can be changed only while they run live");
        };
        for (id, view) in self.views.all() {
            let unchanged = |camera: &Camera| camera.source == view.source && camera.ignore == view.ignore;
            if !wanted.get(&id).is_some_and(unchanged) {
                crew.running.remove(&id);
                self.views.0.lock().remove(&id);
            }
        }
        for (id, camera) in wanted {
            if !crew.running.contains_key(&id) {
                self.launch(&mut crew, id, now(), camera, reports.clone())?;
            }
        }
        Ok(())
    }

    fn launch(
        &self,
        crew: &mut Crew,
        id: CameraId,
        start: Timestamp,
        camera: Camera,
        reports: Sender<Report>,
    ) -> Result<()> {
        let (view, (keep_going, stop)) = (Arc::new(View::new(&camera)), Stop::new());
        let (queue, inputs) = bounded(WAITING_FRAMES);
        let live = self.shared.live_clock.clone().map(|now| (now, inputs.clone()));
        let (reading, reader_view, reader_stop) = (crew.reading.clone(), view.clone(), stop.clone());
        spawn(format!("read-{}", id.0), move || {
            let pace = match &live {
                Some((now, waiting)) => Pace::Live { now: &**now, waiting: waiting.clone() },
                None => Pace::Recorded { start },
            };
            Feed::new(&camera, pace, queue, &reader_stop, &reader_view.intake).run(Patience::default());
            drop(reading);
        })?;
        let (before, shared, analyst_view) = (crew.analysts.remove(&id), self.shared.clone(), view.clone());
        let analyst = spawn(format!("analyse-{}", id.0), move || {
            let tracker = before.and_then(|before| before.join().ok()).unwrap_or_else(|| Tracker::new(id));
            Analyst::new(id, start, &shared, &analyst_view, tracker).run(&inputs, &stop, &reports)
        })?;
        crew.analysts.insert(id, analyst);
        crew.running.insert(id, keep_going);
        self.views.0.lock().insert(id, view);
        Ok(())
    }

    /// Has every camera end its tracks and say that it stopped. It does not wait: keep reading the reports.
    pub fn stop(&self) {
        *self.crew.lock() = Crew::default();
    }

    pub fn set_thumbnails(&self, wanted: bool) {
        self.shared.thumbnails.store(wanted, Ordering::Relaxed);
    }

    pub fn views(&self) -> Views {
        self.views.clone()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.stop();
        self.closed.comes_within(CLOSING_WAIT);
    }
}

fn spawn<T: Send + 'static>(name: String, work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    thread::Builder::new().name(name).spawn(work).context("cannot start a camera's thread")
}
