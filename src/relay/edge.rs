//! `reidd edge`: cameras in, spool out.

use super::broker::{self, Broker};
use super::message::{Header, Position, Record, Said};
use super::publisher::{Outbox, Publisher};
use super::spool::{self, Spool};
use crate::config::{Camera, Config, Privacy};
use crate::domain::{CameraId, Timestamp};
use crate::ingest::Gauge;
use crate::signals::{self, Signals};
use crate::store::Folder;
use crate::vision::{Detector, Embedder};
use crate::watch::{Clock, Options, Report, Watch};
use anyhow::{Context, Result, anyhow, ensure};
use crossbeam_channel::RecvTimeoutError;
use log::{error, info, warn};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// Holds the edge's id and the number of its last run.
const IDENTITY_FILE: &str = "edge";
/// Holds the fingerprint of the embedder that made the spool's vectors.
const EMBEDDER_FILE: &str = "embedder";
const POLL: Duration = Duration::from_millis(250);
/// What a stopping edge gives the broker. The rest stays in the spool.
const LAST_WAIT: Duration = Duration::from_millis(1500);

pub struct Edge {
    pub config_file: PathBuf,
    pub config: Config,
    pub broker: Broker,
    pub folder: Folder,
    pub name: String,
    pub spool_bytes: u64,
    pub signals: Signals,
}

/// An edge's side of the relay, whatever makes its records.
pub(super) struct Sender {
    pub outbox: Arc<Gauge<Outbox>>,
    pub publisher: JoinHandle<Result<()>>,
    position: Position,
    /// The publisher ends when this is dropped.
    _running: oneshot::Sender<()>,
}

/// A message names the embedder that runs when it is sent, so another's vectors must not be left in the spool.
pub(super) fn keep_embedders_apart(folder: &Folder, embedder: &str) -> Result<()> {
    let before = std::io::read_to_string(folder.file(EMBEDDER_FILE)?)?;
    // 0.2.0 kept no such file, and had other built-in weights.
    let changed = if before.is_empty() { embedder == Embedder::built_in_fingerprint()? } else { before != embedder };
    if changed && spool::holds_spool(&folder.path) {
        info!("the embedder is new, so sightings that are still in the spool cannot be matched");
        spool::drop_vectors(&folder.path)?;
    }
    if before != embedder {
        folder.write(EMBEDDER_FILE, embedder)?;
    }
    Ok(())
}

impl Sender {
    /// The edge's id comes from the folder.
    pub fn start(folder: &Folder, broker: Broker, mut header: Header, spool_bytes: u64, clock: Clock) -> Result<Self> {
        let identity = std::io::read_to_string(folder.file(IDENTITY_FILE)?)?;
        // An edge that has lost its identity is a new one, so that the linker takes none of its records for old.
        let known =
            identity.trim().split_once(' ').and_then(|(id, run)| Some((id.to_owned(), run.parse::<u64>().ok()?)));
        let (id, last_run) = known.unwrap_or_else(|| (format!("{:032x}", rand::random::<u128>()), 0));
        keep_embedders_apart(folder, &header.embedder)?;
        let spool = Spool::open(&folder.path, spool_bytes)?;
        let run = last_run.max(spool.last_run()) + 1;
        folder.write(IDENTITY_FILE, &format!("{id} {run}\n"))?;
        header.id = id;
        let retention = Duration::from_secs_f32(Privacy::default().retention_seconds);
        let outbox = Arc::new(Gauge::new(Outbox { spool, header, retention, closed: false }));
        let publisher = Publisher { broker, outbox: outbox.clone(), clock };
        let (_running, dropped) = oneshot::channel();
        let publisher = broker::spawn("publish", publisher.run(dropped))?;
        Ok(Self { outbox, publisher, position: Position { run, number: 0 }, _running })
    }

    pub fn send(&mut self, camera: String, time: Timestamp, said: Said) -> Result<()> {
        self.position.number += 1;
        self.outbox.lock().spool.push(&Record { position: self.position, camera, time, said })
    }

    /// Delivers what is left, for as long as `patient` says. False if some stays in the spool.
    pub fn finish(self, patient: impl Fn() -> bool) -> Result<bool> {
        self.outbox.lock().closed = true;
        while !self.publisher.is_finished() {
            if !patient() {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        self.publisher.join().map_err(|_| anyhow!("the publisher panicked"))?.map(|()| true)
    }
}

/// Applies the edge's own part of a configuration. A name keeps its number in `names` through reloads.
fn configure(sender: &Sender, names: &mut Vec<String>, config: &Config) -> Vec<(CameraId, Camera)> {
    let mut outbox = sender.outbox.lock();
    outbox.header.cameras = config.names.clone();
    outbox.retention = Duration::from_secs_f32(config.privacy.retention_seconds);
    let mut number = |name: &String| {
        names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.clone());
            names.len() - 1
        })
    };
    config.cameras.iter().map(|camera| (CameraId(number(&camera.name)), camera.clone())).collect()
}

impl Edge {
    pub fn run(self, detector: Detector, embedder: Arc<Embedder>) -> Result<()> {
        let Self { config_file, config, broker, folder, name, spool_bytes, signals } = self;
        let (recorded, clock) = (config.is_all_files(), Clock::start());
        let header = Header::new(name, embedder.fingerprint(), config.names.clone(), recorded);
        let mut sender = Sender::start(&folder, broker, header, spool_bytes, clock)
            .with_context(|| format!("cannot use the state folder {}", folder.path.display()))?;
        let (options, mut names) = (Options { clock, recorded, thumbnails: config.privacy.thumbnails }, Vec::new());
        let (watch, reports) = Watch::start(detector, embedder, options, configure(&sender, &mut names, &config))?;
        signals::say_ready();

        let (mut failures, mut polled) = (Vec::new(), Instant::now());
        loop {
            // Files can wait for room; live cameras cannot.
            let waiting = recorded
                && !signals.must_stop()
                && !sender.publisher.is_finished()
                && sender.outbox.lock().spool.is_full();
            match if waiting { crossbeam_channel::never().recv_timeout(POLL) } else { reports.recv_timeout(POLL) } {
                Ok(Report { camera, time, news }) => {
                    failures.extend(
                        news.broken_file()
                            .filter(|_| recorded)
                            .map(|failure| format!("camera {:?}: {failure}", names[camera.0])),
                    );
                    if let Some(said) = Said::from_news(news, recorded)? {
                        sender.send(names[camera.0].clone(), time, said)?;
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if polled.elapsed() < POLL {
                continue;
            }
            polled = Instant::now();
            if signals.must_stop() || sender.publisher.is_finished() {
                signals::say_stopping();
                watch.stop();
            } else if signals.must_reload() {
                signals::reloading(|| {
                    let new = Config::read(&config_file)?;
                    watch.apply(configure(&sender, &mut names, &new))?;
                    watch.set_thumbnails(new.privacy.thumbnails);
                    info!("reloaded the configuration");
                    new.restart_needed(&config);
                    anyhow::Ok(())
                })
                .unwrap_or_else(|error| error!("the configuration was not reloaded: {error:#}"));
            }
            let (views, outbox) = (watch.views(), &mut *sender.outbox.lock());
            outbox.header.overloaded = views.is_overloaded();
            outbox.spool.expire(outbox.retention);
            signals::say_alive(views.is_progressing());
        }
        let since = Instant::now();
        if !sender.finish(|| recorded && !signals.must_stop() || since.elapsed() < LAST_WAIT)? {
            warn!("the broker is away, so some sightings stay in the spool");
        }
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        Ok(())
    }
}
