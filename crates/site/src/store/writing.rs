//! Commits, and going on without them when the disk is full.

use super::columns::execute;
use super::{
    Annotation, AuditEntry, Checkpoint, ErasePlan, ErasureJob, LoggedEvent, Portrait, Store, Undo, WriteFailure, edits,
    erasure, notes, tracks,
};
use anyhow::{Context, Result};
use log::{info, warn};
use reidd_core::domain::{Descriptor, PersonId, Sighting, Timestamp, TrackId};
use rusqlite::Connection;
use std::time::{Duration, Instant};

const RETRY: Duration = Duration::from_secs(2);
/// Changes that wait in memory for the disk. Beyond this the oldest are lost.
const MAX_BACKLOG: usize = 20_000;
/// Long work waits while the write-ahead log is larger than this and cannot be emptied.
const MAX_LOG_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub enum Change {
    /// A stored portrait stays unless another is given.
    Track(TrackId, Sighting, Option<Portrait>),
    /// For a track whose end never reached the disk.
    CloseTrack(TrackId),
    /// A vector made from the track's thumbnail.
    RenewTrack(TrackId, Descriptor),
    Event(LoggedEvent),
    Audit(AuditEntry),
    Annotate(PersonId, Annotation),
    AddEdit {
        action: &'static str,
        undo: Undo,
    },
    RemoveEdit(i64),
    BeginErasure(i64, ErasureJob),
    Erase(i64, ErasePlan),
    FinishErasure(i64),
}

impl Change {
    fn write(&self, database: &Connection, at: &Checkpoint, generation: i64) -> Result<()> {
        match self {
            Self::Track(id, sighting, portrait) => {
                // Retention runs from when it was stored, or from when it was filmed if that is later.
                let filmed_ahead = sighting.last.time.0.saturating_add(at.to_utc).saturating_sub(at.utc.0).max(0);
                let kept_from = Timestamp(at.retention_now.0.saturating_add(filmed_ahead));
                tracks::write(database, *id, sighting, portrait.as_ref(), generation, kept_from)?;
            }
            Self::CloseTrack(id) => tracks::close(database, *id)?,
            Self::RenewTrack(id, vector) => tracks::renew(database, *id, vector, generation)?,
            Self::Event(event) => event.write(database, at.retention_now)?,
            Self::Audit(entry) => entry.write(database)?,
            Self::Annotate(person, annotation) => annotation.write(database, *person, at.retention_now)?,
            Self::AddEdit { action, undo } => undo.write(database, action, at.retention_now)?,
            Self::RemoveEdit(id) => edits::delete(database, *id)?,
            Self::BeginErasure(id, job) => job.write(database, *id)?,
            Self::Erase(id, plan) => plan.carry_out(database, *id)?,
            Self::FinishErasure(id) => erasure::finish(database, *id)?,
        }
        Ok(())
    }
}

impl Store {
    /// Makes the changes durable or, if the disk will not take them, sees to it that their numbers are never used again.
    /// It fails only if it can do neither.
    pub(crate) fn commit(&mut self, changes: Vec<Change>, checkpoint: Checkpoint) -> Result<()> {
        let clock_was_set = checkpoint.to_utc != self.checkpoint.to_utc;
        self.checkpoint = checkpoint;
        self.backlog.extend(changes.into_iter().map(|change| (checkpoint, change)));
        let is_due = match &self.failure {
            Some(failure) => failure.at.elapsed() >= RETRY,
            None => clock_was_set || !self.backlog.is_empty() || self.notes.has_unsaved(),
        };
        if is_due {
            self.flush()?;
        }
        self.backlog.drain(..self.backlog.len().saturating_sub(MAX_BACKLOG));
        Ok(())
    }

    /// Why events are not durable.
    pub(crate) fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| failure.why.as_str())
    }

    /// As `commit`, but it tries the disk now, whatever has happened before.
    pub(crate) fn flush(&mut self) -> Result<()> {
        match self.transact(|_| Ok(())) {
            Ok(()) => {
                if self.failure.take().is_some() {
                    info!("events are durable again");
                }
                if let Some(folder) = self.folder.as_ref().filter(|_| !self.marked_durable) {
                    // Until this works, a restart merely skips numbers.
                    self.marked_durable = folder.mark_durable().is_ok();
                }
            }
            Err(error) => {
                if let Some(folder) = &self.folder {
                    folder.unmark_durable().with_context(|| {
                        format!("the state folder cannot be changed at all ({error}), so ids could be reused")
                    })?;
                }
                self.marked_durable = false;
                if self.failure.is_none() {
                    warn!("events are not durable: {error}");
                }
                self.failure = Some(WriteFailure { at: Instant::now(), why: error.to_string() });
                // The log may hold room that the database has no need of.
                let _ = self.scrub();
            }
        }
        Ok(())
    }

    /// Does `work` and writes all that waits, or does neither.
    pub(super) fn transact<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let unsaved_notes = self.notes.take_unsaved();
        let outcome = self.write_all(work, &unsaved_notes);
        match outcome {
            Ok(_) => self.backlog.clear(),
            Err(_) => self.notes.put_back(unsaved_notes),
        }
        outcome
    }

    fn write_all<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
        unsaved_notes: &notes::Unsaved,
    ) -> Result<T> {
        let Checkpoint { counters, now, to_utc, retention_now, utc } = self.checkpoint;
        let next_seq = self.unsaved_events().next().map_or(counters.seq + 1, |(seq, _)| seq);
        let transaction = self.database.transaction()?;
        let outcome = work(&transaction)?;

        // The numbers of any events that the backlog had no room for.
        let lost = "INSERT INTO lost SELECT last_seq + 1, ?1 - 1 FROM site WHERE last_seq + 1 < ?1";
        execute(&transaction, lost, [next_seq.cast_signed()])?;
        for (at, change) in &self.backlog {
            change.write(&transaction, at, self.generation)?;
            self.needs_scrub |= matches!(change, Change::Erase(..) | Change::RemoveEdit(_));
        }
        notes::write(&transaction, unsaved_notes)?;
        let update = "UPDATE site SET last_seq = ?, last_track = ?, last_person = ?, now = ?, to_utc = ?,
            retention_now = ?, saved_utc = ?";
        let [seq, track, person] = [counters.seq, counters.track, counters.person].map(u64::cast_signed);
        execute(&transaction, update, (seq, track, person, now, to_utc, retention_now, utc))?;
        transaction.commit()?;
        Ok(outcome)
    }

    pub(crate) fn needs_scrub(&self) -> bool {
        self.needs_scrub
    }

    /// Empties the write-ahead log, which holds old copies of pages. False if a backup or a query is still reading it.
    pub(crate) fn scrub(&mut self) -> Result<bool> {
        let busy: bool = self.database.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        self.needs_scrub &= busy;
        Ok(!busy)
    }

    /// Whether long work may write more. It keeps an erasure from filling the disk while a backup holds the log open.
    pub(crate) fn has_room_in_log(&mut self) -> Result<bool> {
        let Some(folder) = &self.folder else { return Ok(true) };
        let bytes = folder.path.join(format!("{}-wal", super::folder::DATABASE)).metadata()?.len();
        Ok(bytes <= MAX_LOG_BYTES || self.scrub()?)
    }
}
