//! An edge's reports into its spool, and from there to the broker.

use super::broker::{self, Broker};
use super::message::{Header, Instance, Position, Record, RecordBody};
use super::publisher::{Outbox, Publisher};
use super::spool::{self, Spool};
use anyhow::{Result, anyhow};
use log::info;
use parking_lot::Mutex;
use reidd_core::domain::Timestamp;
use reidd_core::report::CameraMessage;
use reidd_site::Clock;
use reidd_site::Privacy;
use reidd_site::store::Folder;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use tokio::sync::oneshot;

/// Holds the edge's id and the number of its last run.
const IDENTITY_FILE: &str = "edge";
/// Holds the fingerprint of the embedder that made the spool's vectors.
const EMBEDDER_FILE: &str = "embedder";

pub struct EdgeSettings {
    pub name: String,
    /// The fingerprint of its embedder.
    pub embedder: String,
    pub embedder_is_built_in: bool,
    /// Names and labels.
    pub cameras: Vec<(String, Option<String>)>,
    /// The cameras are files.
    pub recorded: bool,
    pub spool_bytes: u64,
}

/// An edge's side of the relay, whatever makes its records.
pub struct Sender {
    outbox: Arc<Mutex<Outbox>>,
    publisher: JoinHandle<Result<()>>,
    position: Position,
    /// The publisher ends when this is dropped.
    _running: oneshot::Sender<()>,
}

/// A message names the embedder that runs when it is sent, so another's vectors must not be left in the spool.
pub(super) fn keep_embedders_apart(folder: &Folder, embedder: &str, is_built_in: bool) -> Result<()> {
    let before = std::io::read_to_string(folder.file(EMBEDDER_FILE)?)?;
    // 0.2.0 kept no such file, and had other built-in weights.
    let changed = if before.is_empty() { is_built_in } else { before != embedder };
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
    pub fn start(folder: &Folder, broker: Broker, edge: EdgeSettings, clock: Clock) -> Result<Self> {
        let mut header = Header::new(edge.name, edge.embedder, edge.cameras, edge.recorded);
        let identity = std::io::read_to_string(folder.file(IDENTITY_FILE)?)?;
        // An edge that has lost its identity is a new one, so that the linker takes none of its records for old.
        let known =
            identity.trim().split_once(' ').and_then(|(id, run)| Some((id.to_owned(), run.parse::<u64>().ok()?)));
        let (id, last_run) = known.unwrap_or_else(|| (format!("{:032x}", rand::random::<u128>()), 0));
        keep_embedders_apart(folder, &header.embedder, edge.embedder_is_built_in)?;
        let spool = Spool::open(&folder.path, edge.spool_bytes)?;
        let run = last_run.max(spool.last_run()) + 1;
        folder.write(IDENTITY_FILE, &format!("{id} {run}\n"))?;
        header.id = id;
        let retention = Duration::from_secs_f32(Privacy::default().retention_seconds);
        let outbox = Arc::new(Mutex::new(Outbox { spool, header, retention, closed: false }));
        let publisher =
            Publisher { broker, instance: Instance { run, nonce: rand::random() }, outbox: outbox.clone(), clock };
        let (_running, dropped) = oneshot::channel();
        let publisher = broker::spawn("publish", publisher.run(dropped))?;
        Ok(Self { outbox, publisher, position: Position { run, number: 0 }, _running })
    }

    /// Applies what a reload can change.
    pub fn configure(&self, cameras: Vec<(String, Option<String>)>, privacy: Privacy) {
        let mut outbox = self.outbox.lock();
        outbox.header.cameras = cameras;
        outbox.retention = Duration::from_secs_f32(privacy.retention_seconds);
    }

    pub fn report(&mut self, camera: &str, time: Timestamp, message: CameraMessage) -> Result<()> {
        let recorded = self.outbox.lock().header.recorded;
        match RecordBody::from_message(message, recorded) {
            Some(body) => self.send(camera.to_owned(), time, body),
            None => Ok(()),
        }
    }

    /// Drops what is past retention, and notes the load for the linker.
    pub fn keep_up(&self, overloaded: bool) {
        let outbox = &mut *self.outbox.lock();
        outbox.header.overloaded = overloaded;
        outbox.spool.expire(outbox.retention);
    }

    pub fn is_full(&self) -> bool {
        self.outbox.lock().spool.is_full()
    }

    /// The broker or the linker has refused this edge, and `finish` says why.
    pub fn has_failed(&self) -> bool {
        self.publisher.is_finished()
    }

    pub(super) fn send(&mut self, camera: String, time: Timestamp, body: RecordBody) -> Result<()> {
        self.position.number += 1;
        self.outbox.lock().spool.push(&Record { position: self.position, camera, time, body })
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
