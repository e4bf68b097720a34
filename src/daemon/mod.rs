//! The threads, and the bounded channels between them.
//!
//! Each camera has a thread that reads it and one that analyses it. The calling thread links and writes events.

mod analyst;
mod clock;
mod hub;

use crate::config::{Config, Source};
use crate::domain::{CameraId, Timestamp};
use crate::ingest::{Feed, Pace};
use crate::link::{Linker, Rules};
use crate::sink::{JsonLines, MotFiles};
use crate::store::Store;
use crate::vision::{Detector, Embedder};
use analyst::{Analyst, Report, Shared};
use anyhow::Result;
use clock::Clock;
use crossbeam_channel::{Receiver, bounded};
use hub::Hub;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

const WAITING_FRAMES: usize = 1;
const WAITING_REPORTS: usize = 64;
/// Closing a dead camera's connection may never finish, so readers are waited for only this long.
const CLOSING_WAIT: Duration = Duration::from_secs(1);

pub struct Daemon<'a, W> {
    pub config: Config,
    pub detector: Detector,
    pub embedder: Embedder,
    pub store: Store,
    pub events: W,
    pub mot_out: Option<&'a Path>,
    pub stop: Arc<AtomicBool>,
}

impl<W: Write> Daemon<'_, W> {
    /// Runs until every file has ended or `stop` is set.
    pub fn run(self) -> Result<()> {
        let Self { config, detector, embedder, store, events, mot_out, stop } = self;
        let (recorded, clock) = (config.is_all_files(), Clock::start());
        let names: Vec<_> = config.cameras.iter().map(|camera| camera.name.clone()).collect();
        let mut hub = Hub {
            linker: Linker::new(Rules::new(names.len(), config.walks.clone()), store.counters),
            mot: mot_out.map(|folder| MotFiles::create(folder, &names)).transpose()?,
            lines: JsonLines { out: events, site: store.site.clone(), cameras: names },
            store,
            live_clock: (!recorded).then_some(clock),
            failures: Vec::new(),
        };
        let shared = Shared::new(detector, embedder, &stop, (!recorded).then_some(clock));
        let starts = start_times(&config, clock.now());

        thread::scope(|scope| {
            let (live_sender, live_reports) = bounded(WAITING_REPORTS);
            let (reading, readers) = bounded::<()>(0);
            let mut recorded_reports = Vec::new();
            let spawned =
                config.cameras.into_iter().zip(starts).enumerate().try_for_each(|(index, (camera, start))| {
                    let (queue, frames) = bounded(WAITING_FRAMES);
                    let (stop, waiting) = (stop.clone(), (!recorded).then(|| frames.clone()));
                    let reading = reading.clone();
                    thread::Builder::new().name(format!("read-{index}")).spawn(move || {
                        let now = || clock.now();
                        let pace =
                            waiting.map_or(Pace::Recorded { start }, |waiting| Pace::Live { now: &now, waiting });
                        Feed::new(&camera, pace, queue, &stop).run();
                        drop(reading);
                    })?;
                    let mut reports = live_sender.clone();
                    if recorded {
                        let (sender, receiver) = bounded(WAITING_REPORTS);
                        reports = sender;
                        recorded_reports.push(receiver);
                    }
                    let analyst = Analyst::new(CameraId(index), start, &shared, reports);
                    thread::Builder::new()
                        .name(format!("analyse-{index}"))
                        .spawn_scoped(scope, move || analyst.run(&frames))
                        .map(drop)
                });
            drop((live_sender, reading));
            let mut reports = in_time_order(recorded_reports).chain(live_reports);
            let outcome = spawned.map_err(Into::into).and_then(|()| reports.try_for_each(|report| hub.take(report)));
            stop.store(true, Ordering::Relaxed);
            let _ = readers.recv_timeout(CLOSING_WAIT);
            outcome.and(hub.finish())
        })
    }
}

/// Files with no `start_time` start with the earliest that has one.
fn start_times(config: &Config, now: Timestamp) -> Vec<Timestamp> {
    let stated = config.cameras.iter().map(|camera| match camera.source {
        Source::File { start_time, .. } => start_time.map(|time| Timestamp(time.as_microsecond())),
        Source::Rtsp { .. } => None,
    });
    let default = stated.clone().flatten().min().unwrap_or(now);
    stated.map(|start| start.unwrap_or(default)).collect()
}

/// Merges the files' reports by time and then by camera, so that the order does not depend on the threads.
fn in_time_order(cameras: Vec<Receiver<Report>>) -> impl Iterator<Item = Report> {
    let (mut heads, mut earliest) = (cameras.iter().map(|_| None).collect::<Vec<_>>(), BinaryHeap::new());
    let mut empty: Vec<_> = (0..cameras.len()).collect();
    std::iter::from_fn(move || {
        for camera in empty.drain(..) {
            heads[camera] = cameras[camera].recv().ok().inspect(|report| earliest.push(Reverse((report.time, camera))));
        }
        let Reverse((_, camera)) = earliest.pop()?;
        empty.push(camera);
        heads[camera].take()
    })
}
