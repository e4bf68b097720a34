//! The running sinks.

use super::courier::{Courier, Progress};
use crate::sink::{Format, Sink, SinkKind};
use anyhow::{Result, ensure};
use reidd_site::Log;
use reidd_site::wire::SinkHealth;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long draining waits for sinks that get nowhere, and stopping for one that is in the middle of a request.
const DRAIN_PATIENCE: Duration = Duration::from_secs(15);
const STOP_PATIENCE: Duration = Duration::from_millis(1500);
const RETRY_WHILE_DRAINING: Duration = Duration::from_secs(1);
const GLANCE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Sinks {
    site: String,
    log: Arc<dyn Log>,
    /// In the configuration's order, then those that it no longer has.
    running: Arc<Mutex<Vec<Running>>>,
}

struct Running {
    courier: Courier,
    thread: JoinHandle<()>,
}

impl Running {
    /// Waits for `before` on the new thread, so that events stay in order and the caller does not wait.
    fn start(courier: Courier, before: Option<Self>) -> Self {
        before.iter().for_each(Self::stop);
        let own = courier.clone();
        let thread = thread::spawn(move || {
            drop(before.map(|before| before.thread.join()));
            own.run();
        });
        Self { courier, thread }
    }

    fn stop(&self) {
        self.courier.stop.store(true, Relaxed);
        self.thread.thread().unpark();
    }

    fn is_wanted(&self) -> bool {
        !self.courier.stop.load(Relaxed)
    }

    fn suits(&self, sink: &Sink, cameras: &[String]) -> bool {
        let lists_cameras = matches!(sink.kind, SinkKind::Mqtt { format: Format::HomeAssistant, .. });
        self.is_wanted() && self.courier.sink == *sink && (!lists_cameras || self.courier.cameras == cameras)
    }
}

impl Sinks {
    /// A sink that is new to the log gets the events that follow this call. `cameras` is the site's names.
    pub fn start(configs: &[Sink], site: &str, cameras: &[String], log: Arc<dyn Log>) -> Self {
        let sinks = Self { site: site.to_owned(), log, running: Arc::default() };
        sinks.apply(configs, cameras);
        sinks
    }

    fn running(&self) -> MutexGuard<'_, Vec<Running>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Restarts only the sinks that changed, and waits for none.
    pub fn apply(&self, configs: &[Sink], cameras: &[String]) {
        let mut running = self.running();
        let mut old = std::mem::take(&mut *running);
        for sink in configs {
            let before = old.extract_if(.., |old| old.courier.sink.name == sink.name).next();
            running.push(match before {
                Some(before) if before.suits(sink, cameras) => before,
                before => {
                    let progress = before.as_ref().map(|before| before.courier.progress.clone());
                    let courier = Courier {
                        sink: sink.clone(),
                        site: self.site.clone(),
                        cameras: cameras.to_vec(),
                        log: self.log.clone(),
                        progress: progress.unwrap_or_else(|| Progress::resume(&sink.name, &*self.log)),
                        stop: Arc::default(),
                    };
                    Running::start(courier, before)
                }
            });
        }
        old.iter().for_each(Running::stop);
        running.extend(old.into_iter().filter(|old| !old.thread.is_finished()));
    }

    pub fn health(&self) -> Vec<SinkHealth> {
        let end = self.log.last_seq();
        let of = |running: &Running| {
            let standing = running.courier.progress.get();
            SinkHealth { behind: end.saturating_sub(standing.cursor), ..standing.health.clone() }
        };
        self.running().iter().filter(|running| running.is_wanted()).map(of).collect()
    }

    /// Stops every sink. With `drain`, first delivers what is left, and fails if a sink will not take it.
    pub fn finish(&self, drain: bool) -> Result<()> {
        let drained = if drain { self.drain() } else { Ok(()) };
        let (running, since) = (std::mem::take(&mut *self.running()), Instant::now());
        running.iter().for_each(Running::stop);
        while since.elapsed() < STOP_PATIENCE && !running.iter().all(|running| running.thread.is_finished()) {
            thread::sleep(GLANCE);
        }
        drained
    }

    fn drain(&self) -> Result<()> {
        let (mut least, mut moved, mut woken) = (u64::MAX, Instant::now(), Instant::now());
        loop {
            let health = self.health();
            let Some(late) = health.iter().find(|sink| sink.behind > 0) else { return Ok(()) };
            let behind = health.iter().map(|sink| sink.behind).sum();
            if behind < least {
                (least, moved) = (behind, Instant::now());
            }
            let why = late.detail.as_deref().unwrap_or("it does not answer");
            ensure!(
                moved.elapsed() < DRAIN_PATIENCE,
                "sink {:?} is left {} events behind: {why}",
                late.name,
                late.behind
            );
            if woken.elapsed() > RETRY_WHILE_DRAINING {
                self.running().iter().for_each(|running| running.thread.thread().unpark());
                woken = Instant::now();
            }
            thread::sleep(GLANCE);
        }
    }
}
