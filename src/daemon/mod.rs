//! Takes the cameras' reports, links them and writes events.

mod hub;

use crate::config::Config;
use crate::domain::CameraId;
use crate::link::{Linker, Rules};
use crate::sink::{JsonLines, MotFiles};
use crate::store::Store;
use crate::vision::{Detector, Embedder};
use crate::watch::{Clock, Options, Watch};
use anyhow::Result;
use crossbeam_channel::RecvTimeoutError;
use hub::Hub;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const STOP_POLL: Duration = Duration::from_millis(250);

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
            to_utc: 0,
            failures: Vec::new(),
        };
        let (options, cameras) =
            (Options { clock, recorded, thumbnails: false }, (0..).map(CameraId).zip(config.cameras));
        let (watch, reports) = Watch::start(detector, Arc::new(embedder), options, cameras.collect())?;
        loop {
            if stop.load(Ordering::Relaxed) {
                watch.stop();
            }
            match reports.recv_timeout(STOP_POLL) {
                Ok(report) => hub.take(report)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return hub.finish(),
            }
        }
    }
}
