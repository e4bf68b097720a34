//! The running sinks.

use super::progress::Progress;
use super::worker::Worker;
use crate::sink::{Format, Sink, SinkKind};
use anyhow::{Result, ensure};
use parking_lot::Mutex;
use reidd_site::wire::SinkHealth;
use reidd_site::{Log, Lookup};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long draining waits for sinks that get nowhere, and stopping for one that is in the middle of a request.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
const STOP_TIMEOUT: Duration = Duration::from_millis(1500);
const RETRY_WHILE_DRAINING: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Sinks {
    site: String,
    log: Arc<dyn Log>,
    lookup: Arc<dyn Lookup>,
    /// In the configuration's order, then those that it no longer has.
    running: Arc<Mutex<Vec<Running>>>,
}

struct Running {
    worker: Worker,
    thread: JoinHandle<()>,
}

impl Running {
    /// Waits for `before` on the new thread, so that events stay in order and the caller does not wait.
    fn start(worker: Worker, before: Option<Self>) -> Self {
        if let Some(before) = &before {
            before.stop();
        }
        let own = worker.clone();
        let thread = thread::spawn(move || {
            if let Some(before) = before {
                // A panic has been printed already.
                let _ = before.thread.join();
            }
            own.run();
        });
        Self { worker, thread }
    }

    fn stop(&self) {
        self.worker.stop.store(true, Relaxed);
        self.thread.thread().unpark();
    }

    fn is_wanted(&self) -> bool {
        !self.worker.stop.load(Relaxed)
    }

    fn suits(&self, sink: &Sink, cameras: &[String]) -> bool {
        let lists_cameras = matches!(sink.kind, SinkKind::Mqtt { format: Format::HomeAssistant, .. });
        self.is_wanted() && self.worker.sink == *sink && (!lists_cameras || self.worker.cameras == cameras)
    }
}

impl Sinks {
    /// A sink that is new to the log gets the events that follow this call. `cameras` is the site's names.
    pub fn start(configs: &[Sink], site: &str, cameras: &[String], log: Arc<dyn Log>, lookup: Arc<dyn Lookup>) -> Self {
        let sinks = Self { site: site.to_owned(), log, lookup, running: Arc::default() };
        sinks.apply(configs, cameras);
        sinks
    }

    /// Restarts only the sinks that changed, and waits for none.
    pub fn apply(&self, configs: &[Sink], cameras: &[String]) {
        let mut running = self.running.lock();
        let mut old = std::mem::take(&mut *running);
        for sink in configs {
            let before = old.extract_if(.., |old| old.worker.sink.name == sink.name).next();
            running.push(match before {
                Some(before) if before.suits(sink, cameras) => before,
                before => {
                    let progress = before.as_ref().map(|before| before.worker.progress.clone());
                    let worker = Worker {
                        sink: sink.clone(),
                        site: self.site.clone(),
                        cameras: cameras.to_vec(),
                        log: self.log.clone(),
                        lookup: self.lookup.clone(),
                        progress: progress
                            .unwrap_or_else(|| Arc::new(Mutex::new(Progress::resume(&sink.name, self.log.clone())))),
                        stop: Arc::default(),
                    };
                    Running::start(worker, before)
                }
            });
        }
        for unwanted in &old {
            unwanted.stop();
        }
        running.extend(old.into_iter().filter(|old| !old.thread.is_finished()));
    }

    pub fn health(&self) -> Vec<SinkHealth> {
        let running = self.running.lock();
        let wanted = running.iter().filter(|running| running.is_wanted());
        wanted.map(|running| running.worker.progress.lock().health()).collect()
    }

    /// Stops every sink. With `drain`, first delivers what is left, and fails if a sink will not take it.
    pub fn finish(&self, drain: bool) -> Result<()> {
        let drained = if drain { self.drain() } else { Ok(()) };
        let running = std::mem::take(&mut *self.running.lock());
        let since = Instant::now();
        for sink in &running {
            sink.stop();
        }
        while since.elapsed() < STOP_TIMEOUT && !running.iter().all(|running| running.thread.is_finished()) {
            thread::sleep(POLL);
        }
        drained
    }

    fn drain(&self) -> Result<()> {
        let mut least = u64::MAX;
        let mut moved = Instant::now();
        let mut woken = Instant::now();
        loop {
            let health = self.health();
            let Some(late) = health.iter().find(|sink| sink.behind > 0) else { return Ok(()) };
            let behind = health.iter().map(|sink| sink.behind).sum();
            if behind < least {
                least = behind;
                moved = Instant::now();
            }
            let why = late.detail.as_deref().unwrap_or("it does not answer");
            ensure!(
                moved.elapsed() < DRAIN_TIMEOUT,
                "sink {:?} is left {} events behind: {why}",
                late.name,
                late.behind
            );
            if woken.elapsed() > RETRY_WHILE_DRAINING {
                for running in self.running.lock().iter() {
                    running.thread.thread().unpark();
                }
                woken = Instant::now();
            }
            thread::sleep(POLL);
        }
    }
}
