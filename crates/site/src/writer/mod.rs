//! The one thread that changes a site. It owns the linker and the store.

mod editing;
mod erasing;
mod health;
mod learning;
mod opening;
mod recording;
mod thread;
mod upkeep;
mod watching;
mod zones;

pub use erasing::{erased_spans, select};
pub use learning::OWN_WEIGHTS_NOTE;
pub use thread::{WriterHandle, WriterThread};
#[cfg(test)]
pub use upkeep::counted_stop_seconds;
pub use zones::layout_note;

use crate::clock::utc_now;
use crate::search_index::SearchIndex;
use crate::status::Status;
use crate::store::{AuditEntry, Change, Checkpoint, ExpiryRound, LoggedEvent, OpenStay, ReaderPool, Store};
use crate::{Clock, EventLog, MotFiles, Privacy, Timing, wire};
use anyhow::{Result, bail};
use erasing::RunningErasure;
use parking_lot::Mutex;
use reidd_core::domain::{CameraId, EventKind, Thumbnail, Timestamp, TrackId};
use reidd_core::link::Linker;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

/// Less drift than this, in microseconds, is ignored, so that one moment is always printed the same way.
const MIN_CLOCK_STEP: i64 = 1_000_000;

/// What other threads read without asking the writer.
pub struct Shared {
    pub readers: Arc<ReaderPool>,
    pub log: Arc<EventLog>,
    pub index: SearchIndex,
    pub status: Mutex<Status>,
}

pub struct Writer {
    pub store: Store,
    pub linker: Linker,
    pub shared: Arc<Shared>,
    /// The site's timeline.
    pub clock: Clock,
    /// Ages what is stored. It follows neither the files' times nor the host's clock.
    retention_clock: Clock,
    timing: Timing,
    /// The time of the latest report.
    reported: Option<Timestamp>,
    privacy: Privacy,
    mot: Option<MotFiles>,
    /// Of the open tracks that have a stored portrait.
    thumbnails: HashMap<TrackId, Option<Thumbnail>>,
    /// Who is in the zones of each camera, oldest first.
    stays: BTreeMap<CameraId, Vec<OpenStay>>,
    /// Since the last commit, less the events that the linker still holds.
    changes: Vec<Change>,
    last_heartbeat: Option<Timestamp>,
    /// When the last round of expiry began, on the retention clock.
    last_expiry: Option<Timestamp>,
    expiry: Option<ExpiryRound>,
    /// They take turns.
    erasures: VecDeque<RunningErasure>,
    is_stopped: bool,
}

impl Writer {
    fn now(&self) -> Timestamp {
        match self.reported {
            Some(time) if self.timing == Timing::Recorded => time,
            _ => self.clock.now(),
        }
    }

    fn announce(&mut self, kind: EventKind) {
        self.linker.announce(self.now(), kind);
    }

    /// The microseconds to add to the timeline to get UTC.
    fn utc_offset(&self) -> i64 {
        let measured = utc_now().0 - self.clock.now().0;
        let stored = self.store.checkpoint.to_utc;
        match self.timing {
            Timing::Recorded => 0,
            Timing::Live if (measured - stored).abs() > MIN_CLOCK_STEP => measured,
            Timing::Live | Timing::Stopped => stored,
        }
    }

    /// Moves the linker's events and other findings to the end of `changes`.
    fn stage_events(&mut self) -> Result<()> {
        let events = self.linker.take_events();
        if let Some(mot) = &mut self.mot {
            mot.identify(&[], &events);
        }
        let to_utc = self.utc_offset();
        for mut event in events {
            let camera_name = |camera| self.store.cameras()[&camera].clone();
            let public =
                wire::Event::new(&event, &self.store.site, to_utc, camera_name, &self.shared.status.lock().health);
            match &mut event.kind {
                EventKind::TrackEnded { subject, .. } => {
                    self.thumbnails.remove(&subject.track);
                    self.shared.index.close(subject.track);
                }
                // So that a journey or an alert gives the same figure as the event.
                EventKind::PersonLinked { confidence, .. } | EventKind::WatchMatched { confidence, .. } => {
                    *confidence = wire::four_places(*confidence);
                }
                _ => {}
            }
            self.changes.push(Change::Event(LoggedEvent { event, json: serde_json::to_string(&public)?.into() }));
        }
        self.changes.extend(self.linker.take_suggestions().into_iter().map(Change::Suggest));
        self.changes.extend(self.linker.take_staff().into_iter().map(|(track, watch)| Change::MarkStaff(track, watch)));
        Ok(())
    }

    /// Stores all that has happened, and lets the log's readers have it. A full disk is no error: see `Store::commit`.
    fn commit(&mut self) -> Result<()> {
        self.stage_events()?;
        let mut checkpoint = Checkpoint {
            counters: self.linker.counters(),
            now: self.now(),
            to_utc: self.utc_offset(),
            ..self.store.checkpoint
        };
        // A command leaves these, so that the next daemon sees how long it has been stopped.
        if self.timing != Timing::Stopped {
            checkpoint.retention_now = self.retention_clock.now();
            checkpoint.utc = utc_now();
        }
        self.store.commit(std::mem::take(&mut self.changes), checkpoint)?;
        self.publish();
        Ok(())
    }

    fn publish(&self) {
        self.shared.log.publish(&self.store);
        self.shared.status.lock().durable = self.store.failure().is_none();
    }

    /// Before a change that makes sense only if the database is up to date.
    fn expect_durable(&mut self) -> Result<()> {
        if self.store.failure().is_some() {
            self.store.flush()?;
            self.publish();
        }
        match self.store.failure() {
            Some(why) => bail!("the state folder cannot be written ({why}); make room on its disk"),
            None => Ok(()),
        }
    }

    /// For what an operator asked for. Call `expect_durable` before making the changes.
    fn commit_durably(&mut self) -> Result<()> {
        self.commit()?;
        match self.store.failure() {
            Some(why) => bail!("the state folder cannot be written ({why}); this is stored once its disk has room"),
            None => Ok(()),
        }
    }

    /// Fails unless the record reaches the disk. Only the view of a picture is allowed with its record still waiting,
    /// so that a full disk does not blank the operators' screens.
    pub fn audit(&mut self, entry: AuditEntry) -> Result<()> {
        let may_wait = entry.picture;
        if !may_wait {
            self.expect_durable()?;
        }
        self.changes.push(Change::Audit(entry));
        if may_wait { self.commit() } else { self.commit_durably() }
    }
}
