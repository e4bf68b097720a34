//! The event log's table. Writing an event also does what it says to tracks and people.

use super::columns::{execute, number, rows};
use super::ledger::Ledger;
use super::people::{drop_if_unseen, has_tracks, inherit_hold, inherit_name};
use super::{Reader, Store};
use anyhow::Result;
use reidd_core::domain::{Event, EventKind, PersonId, RevisionReason, Timestamp, TrackId};
use rusqlite::Connection;
use std::sync::Arc;

/// An event, and the text that its readers get. The store never looks into the text.
#[derive(Clone, Debug)]
pub struct LoggedEvent {
    pub event: Event,
    pub json: Arc<str>,
}

/// Why a run of numbers has no events.
pub struct Missing {
    /// Everything up to this `seq` has expired.
    pub expired_seq: u64,
    /// Some of the run never reached the disk.
    pub lost: bool,
}

/// Whom an event is about, so that an erasure can find it.
#[derive(Default)]
struct Mentions {
    track: Option<TrackId>,
    from_track: Option<TrackId>,
    person: Option<PersonId>,
    was: Option<PersonId>,
}

impl Mentions {
    fn of(kind: &EventKind) -> Self {
        let about = |track, person| Self { track: Some(track), person, ..Self::default() };
        match *kind {
            EventKind::TrackStarted(subject) => about(subject.track, None),
            EventKind::Passage { track, .. } => about(track, None),
            EventKind::TrackEnded { subject, person, .. }
            | EventKind::PersonNew { subject, person }
            | EventKind::WatchMatched { subject, person, .. } => about(subject.track, Some(person)),
            EventKind::PersonLinked { subject, person, from, .. } => {
                Self { from_track: Some(from.track), ..about(subject.track, Some(person)) }
            }
            EventKind::PersonCorrected { subject, person, was, .. } => {
                Self { was: Some(was), ..about(subject.track, Some(person)) }
            }
            EventKind::PersonMerged { person, was, .. } => {
                Self { person: Some(person), was: Some(was), ..Self::default() }
            }
            // `person.erased` must outlast the erasure.
            EventKind::PersonErased(_)
            | EventKind::CameraUp(_)
            | EventKind::CameraDown(..)
            | EventKind::HealthChanged
            | EventKind::Heartbeat => Self::default(),
        }
    }
}

impl LoggedEvent {
    /// `logged` is on the retention clock.
    pub(super) fn write(&self, database: &Connection, ledger: &mut Ledger, logged: Timestamp) -> rusqlite::Result<()> {
        let Mentions { track, from_track, person, was } = Mentions::of(&self.event.kind);
        if let Some(track) = track {
            ledger.reopen_owner(track)?;
        }
        for person in person.into_iter().chain(was) {
            ledger.reopen(person)?;
        }
        apply(database, &self.event, logged)?;
        let row = (self.event.seq.cast_signed(), logged, track, from_track, person, was, &self.json);
        execute(database, "INSERT INTO event VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
        Ok(())
    }
}

fn apply(database: &Connection, event: &Event, logged: Timestamp) -> rusqlite::Result<()> {
    let assign = |track: TrackId, person: PersonId, pinned: bool, confidence: Option<f32>| {
        let update = "UPDATE track SET person = ?, verdict_seq = ?, pinned = ?, confidence = ? WHERE id = ?";
        execute(database, update, (person, event.seq.cast_signed(), pinned, confidence, track))
    };
    match event.kind {
        EventKind::TrackEnded { subject, .. } => super::tracks::close(database, subject.track)?,
        EventKind::Passage { camera, track, ref name, movement } => {
            super::passages::write(database, track, (camera, name), event.time, movement)?;
        }
        EventKind::WatchMatched { subject, watch, confidence, .. } => {
            super::alerts::write(database, event, (subject.track, watch), confidence)?;
        }
        EventKind::PersonNew { subject, person } => {
            assign(subject.track, person, false, None)?;
        }
        EventKind::PersonLinked { subject, person, confidence, .. } => {
            assign(subject.track, person, false, Some(confidence))?;
        }
        EventKind::PersonCorrected { subject, person, was, reason, .. } => {
            let by_operator = reason == RevisionReason::Operator;
            assign(subject.track, person, by_operator, None)?;
            let was_their_last = !has_tracks(database, was)?;
            // The linker moves only tracks that came after the hold, and it has found them to be somebody else's.
            if by_operator || was_their_last {
                inherit_hold(database, person, was)?;
            }
            if was_their_last {
                inherit_name(database, person, was)?;
                drop_if_unseen(database, was)?;
            }
        }
        EventKind::PersonMerged { person, was, reason } => {
            if reason == RevisionReason::Operator {
                execute(database, "UPDATE track SET pinned = 1 WHERE person IN (?, ?)", [person, was])?;
            }
            execute(database, "UPDATE track SET person = ? WHERE person = ?", [person, was])?;
            execute(database, "UPDATE alias SET person = ? WHERE person = ?", [person, was])?;
            execute(database, "REPLACE INTO alias VALUES (?, ?, ?)", (was, person, logged))?;
            inherit_hold(database, person, was)?;
            inherit_name(database, person, was)?;
            drop_if_unseen(database, was)?;
        }
        _ => {}
    }
    Ok(())
}

impl Reader<'_> {
    /// The `seq` and text of up to `limit` events that follow `after`, and come no later than `last`.
    pub fn events(self, after: u64, last: u64, limit: usize) -> Result<Vec<(u64, Arc<str>)>> {
        let query = "SELECT seq, json FROM event WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?";
        let parameters = [after.cast_signed(), last.cast_signed(), limit as i64];
        Ok(rows(self.database, query, parameters, |row| Ok((number(row, 0)?, row.get(1)?)))?)
    }

    /// Both ends are included.
    pub fn missing(self, from: u64, to: u64) -> Result<Missing> {
        let query = "SELECT expired_seq, ?2 > last_seq OR EXISTS (SELECT 1 FROM lost WHERE first <= ?2 AND last >= ?1)
            FROM site";
        Ok(self.database.prepare_cached(query)?.query_one([from.cast_signed(), to.cast_signed()], |row| {
            Ok(Missing { expired_seq: number(row, 0)?, lost: row.get(1)? })
        })?)
    }
}

impl Store {
    /// The `seq` and text of the events that wait for room on the disk.
    pub(crate) fn unsaved_events(&self) -> impl Iterator<Item = (u64, Arc<str>)> {
        self.backlog.iter().filter_map(|(_, change)| match change {
            super::Change::Event(logged) => Some((logged.event.seq, logged.json.clone())),
            _ => None,
        })
    }
}
