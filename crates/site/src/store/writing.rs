//! Commits, and going on without them when the disk is full.

use super::columns::execute;
use super::ledger::Ledger;
use super::{
    Annotation, AuditEntry, Checkpoint, Ending, ErasePlan, ErasureJob, LoggedEvent, Portrait, Store, Undo,
    WriteFailure, alerts, edits, erasure, notes, suggestions, tracks, watches,
};
use crate::totals::{Calendar, TIME_ZONE_NOTE};
use anyhow::{Context, Result};
use log::{info, warn};
use reidd_core::domain::{Descriptor, PersonId, Presence, Sighting, Timestamp, TrackId, WatchId};
use reidd_core::link::Suggestion;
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
    Suggest(Suggestion),
    /// The people of these two tracks are not to be suggested as one.
    Dismiss([TrackId; 2]),
    /// A picture of the watchlist, with a vector made from its thumbnail.
    RenewPicture(u64, Portrait),
    EndWatch(WatchId, Ending),
    MarkStaff(TrackId, WatchId),
    ReviewAlert {
        track: TrackId,
        confirmed: bool,
    },
    BeginErasure(i64, ErasureJob),
    Erase(i64, ErasePlan),
    FinishErasure(i64),
}

impl Change {
    fn write(&self, database: &Connection, ledger: &mut Ledger, at: &Checkpoint, generation: i64) -> Result<()> {
        match self {
            Self::Track(id, sighting, portrait) => {
                if sighting.presence == Presence::Ended {
                    ledger.reopen_owner(*id)?;
                }
                // Retention runs from when it was stored, or from when it was filmed if that is later.
                let filmed_ahead = sighting.last.time.0.saturating_add(at.to_utc).saturating_sub(at.utc.0).max(0);
                let kept_from = Timestamp(at.retention_now.0.saturating_add(filmed_ahead));
                tracks::write(database, *id, sighting, portrait.as_ref(), generation, kept_from)?;
            }
            Self::CloseTrack(id) => {
                ledger.reopen_owner(*id)?;
                tracks::close(database, *id)?;
            }
            Self::RenewTrack(id, vector) => tracks::renew(database, *id, vector, generation)?,
            Self::Event(event) => event.write(database, ledger, at.retention_now)?,
            Self::Audit(entry) => entry.write(database)?,
            Self::Annotate(person, annotation) => annotation.write(database, *person, at.retention_now)?,
            Self::AddEdit { action, undo } => undo.write(database, action, at.retention_now)?,
            Self::RemoveEdit(id) => edits::delete(database, *id)?,
            Self::Suggest(suggestion) => suggestions::write(database, suggestion)?,
            Self::Dismiss(tracks) => suggestions::dismiss(database, *tracks)?,
            Self::RenewPicture(picture, portrait) => watches::renew(database, *picture, portrait, generation)?,
            Self::EndWatch(id, ending) => watches::delete(database, ledger, *id, *ending)?,
            Self::MarkStaff(track, watch) => alerts::mark_staff(database, ledger, *track, *watch)?,
            Self::ReviewAlert { track, confirmed } => alerts::review(database, *track, *confirmed)?,
            Self::BeginErasure(id, job) => job.write(database, *id)?,
            Self::Erase(id, plan) => {
                ledger.settle()?;
                plan.carry_out(database, *id)?;
            }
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
        let mut ledger = Ledger::new(&transaction, Calendar::new(self.notes.get(TIME_ZONE_NOTE).as_deref(), to_utc));
        for (at, change) in &self.backlog {
            change.write(&transaction, &mut ledger, at, self.generation)?;
            self.needs_scrub |= matches!(change, Change::Erase(..) | Change::RemoveEdit(_) | Change::EndWatch(..));
        }
        ledger.settle()?;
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
