//! Commits, and going on without them when the disk is full.

use super::columns::run;
use super::{Mark, Portrait, Store};
use crate::wire::{Body, Event};
use anyhow::{Context, Result, bail};
use log::{info, warn};
use reidd_core::domain::{Presence, RevisionReason, Sighting, Timestamp, TrackId};
use rusqlite::{Connection, params};
use std::time::{Duration, Instant};

const RETRY: Duration = Duration::from_secs(2);
/// Changes that wait in memory for the disk. Beyond this the oldest are lost.
const MAX_BACKLOG: usize = 20_000;

#[derive(Debug)]
pub enum Change {
    /// A stored portrait stays unless another is given.
    Track(TrackId, Sighting, Option<Portrait>),
    /// Also gives tracks to people, as it says.
    Event(Event),
}

impl Store {
    /// Makes the changes durable or, if the disk will not take them, sees to it that their numbers are never used again.
    /// It fails only if it can do neither.
    pub fn commit(&mut self, changes: Vec<Change>, mark: Mark) -> Result<()> {
        let idle = changes.is_empty() && self.unsaved_notes.is_empty() && mark.to_utc == self.mark.to_utc;
        self.mark = mark;
        self.backlog.extend(changes.into_iter().map(|change| (mark.now, change)));
        if self.failure.as_ref().map_or(!idle, |(when, _)| when.elapsed() >= RETRY) {
            self.flush()?;
        }
        self.backlog.drain(..self.backlog.len().saturating_sub(MAX_BACKLOG));
        Ok(())
    }

    /// Why events are not durable.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|(_, why)| why.as_str())
    }

    /// Before a change that makes sense only if the database is up to date.
    pub fn settle(&mut self) -> Result<()> {
        self.flush()?;
        match self.failure() {
            Some(why) => bail!("the state folder cannot be written ({why}); make room on its disk"),
            None => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<()> {
        let written = self.transact(|_| Ok(()));
        let sealed = self.folder.iter().try_for_each(|folder| folder.set_sealed(written.is_ok()));
        match (written, &self.failure) {
            (Ok(()), Some(_)) => {
                info!("events are durable again");
                self.failure = None;
            }
            (Ok(()), None) => {}
            (Err(error), earlier) => {
                sealed.with_context(|| {
                    format!("the state folder cannot be changed at all ({error}), so ids could be reused")
                })?;
                if earlier.is_none() {
                    warn!("events are not durable: {error}");
                }
                self.failure = Some((Instant::now(), error.to_string()));
                // The log may hold room that the database has no need of.
                let _ = self.scrub();
            }
        }
        Ok(())
    }

    /// Does `work` and writes all that waits, or does neither.
    pub(super) fn transact<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let writing = self.database.transaction()?;
        let outcome = work(&writing)?;
        let Mark { counters, now, to_utc } = self.mark;
        let [seq, track, person] = [counters.seq, counters.track, counters.person].map(u64::cast_signed);
        let next_seq =
            self.backlog.iter().find_map(|(_, change)| change.event()).map_or(seq + 1, |next| next.seq as i64);
        run(&writing, "INSERT INTO lost SELECT last_seq + 1, ?1 - 1 FROM site WHERE last_seq + 1 < ?1", [next_seq])?;
        for (logged, change) in &self.backlog {
            match change {
                Change::Track(id, sighting, portrait) => {
                    write_track(&writing, *id, sighting, portrait.as_ref(), self.generation)?;
                }
                Change::Event(event) => write_event(&writing, event, *logged)?,
            }
        }
        for key in &self.unsaved_notes {
            match self.notes.get(key) {
                Some(value) => run(&writing, "REPLACE INTO note VALUES (?, ?)", [key, value]),
                None => run(&writing, "DELETE FROM note WHERE key = ?", [key]),
            }?;
        }
        let update = "UPDATE site SET last_seq = ?, last_track = ?, last_person = ?, now = ?, to_utc = ?";
        run(&writing, update, [seq, track, person, now.0, to_utc])?;
        writing.commit()?;
        self.backlog.clear();
        self.unsaved_notes.clear();
        Ok(outcome)
    }
}

impl Change {
    pub(super) fn event(&self) -> Option<&Event> {
        if let Self::Event(event) = self { Some(event) } else { None }
    }
}

fn write_track(
    database: &Connection,
    id: TrackId,
    Sighting { key, presence, first, last, velocity, appearance }: &Sighting,
    portrait: Option<&Portrait>,
    generation: i64,
) -> rusqlite::Result<()> {
    let boxes = [first.rect, last.rect].into_iter().flat_map(|rect| [rect.x, rect.y, rect.w, rect.h]);
    let path: Vec<_> = boxes.chain(*velocity).flat_map(f32::to_le_bytes).collect();
    let (crops, grey, description) =
        appearance.as_ref().map_or((0, false, None), |look| (look.crops, look.grey, look.description));
    let (open, has_thumbnail) = (*presence != Presence::Ended, portrait.is_some_and(|new| new.thumbnail.is_some()));
    run(
        database,
        "INSERT INTO track (id, camera, number, open, first_time, last_time, path, generation, crops, grey, description,
            has_thumbnail) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
         ON CONFLICT DO UPDATE SET open = ?4, last_time = ?6, path = ?7, crops = ?9, grey = ?10, description = ?11,
            has_thumbnail = has_thumbnail OR ?12, generation = iif(?13, ?8, generation)",
        params![
            id,
            key.camera,
            key.number.cast_signed(),
            open,
            first.time,
            last.time,
            path,
            generation,
            crops,
            grey,
            description.as_ref().map(|description| &description.0[..]),
            has_thumbnail,
            portrait.is_some()
        ],
    )?;
    if let Some(portrait) = portrait {
        run(database, "REPLACE INTO portrait VALUES (?, ?)", (id, portrait.to_bytes()))?;
    }
    Ok(())
}

fn write_event(database: &Connection, event: &Event, logged: Timestamp) -> Result<()> {
    let seq = event.seq.cast_signed();
    let give = |track, person, pinned: bool, confidence: Option<f32>| {
        let update = "UPDATE track SET person = ?, verdict_seq = ?, pinned = ?, confidence = ? WHERE id = ?";
        run(database, update, (person, seq, pinned, confidence, track))
    };
    let (track, from_track, person, was) = match event.body {
        Body::TrackStarted(ref about) => (Some(about.track), None, None, None),
        Body::TrackEnded { ref about, person, .. } => {
            // For one that the linker has ended by itself.
            run(database, "UPDATE track SET open = 0 WHERE id = ? AND open", [about.track])?;
            (Some(about.track), None, Some(person), None)
        }
        Body::PersonNew { person, ref about } => {
            give(about.track, person, false, None)?;
            (Some(about.track), None, Some(person), None)
        }
        Body::PersonLinked { person, ref about, from_track, confidence, .. } => {
            give(about.track, person, false, Some(confidence))?;
            (Some(about.track), Some(from_track), Some(person), None)
        }
        Body::PersonCorrected { person, was, track, reason, .. } => {
            give(track, person, reason == RevisionReason::Operator, None)?;
            super::removal::drop_if_unseen(database, was)?;
            (Some(track), None, Some(person), Some(was))
        }
        Body::PersonMerged { person, was, reason } => {
            if reason == RevisionReason::Operator {
                run(database, "UPDATE track SET pinned = 1 WHERE person IN (?, ?)", [person, was])?;
            }
            run(database, "UPDATE track SET person = ? WHERE person = ?", [person, was])?;
            run(database, "UPDATE alias SET person = ? WHERE person = ?", [person, was])?;
            run(database, "REPLACE INTO alias VALUES (?, ?, ?)", (was, person, logged))?;
            let inherit = "INSERT INTO person SELECT ?, name, held FROM person WHERE id = ?
                ON CONFLICT DO UPDATE SET name = coalesce(name, excluded.name), held = held OR excluded.held";
            run(database, inherit, [person, was])?;
            run(database, "DELETE FROM person WHERE id = ?", [was])?;
            (None, None, Some(person), Some(was))
        }
        // The rest say nothing of anybody, and `person.erased` must outlast an erasure.
        _ => (None, None, None, None),
    };
    let row = (seq, logged, track, from_track, person, was, serde_json::to_string(event)?);
    run(database, "INSERT INTO event VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
    Ok(())
}
