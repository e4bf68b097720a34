//! Erasures: what each selects, and removing it a part at a time.

use super::columns::{execute, first_row, number, rows};
use super::{Reader, Span};
use anyhow::Result;
use reidd_core::domain::{CameraId, PersonId, Timestamp, TrackId};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Rows that one step of a scan looks at.
const SCANNED_TRACKS: usize = 20_000;
const SCANNED_EVENTS: usize = 2000;

/// An erasure that has begun. It is stored until it has finished, so that a restart can take it up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ErasureJob {
    /// For the audit record.
    pub who: String,
    pub detail: String,
    pub selection: Selection,
}

/// Fixed when the erasure is asked for, so that it takes nothing that came later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    /// In order. A person's tracks, or those of `span` that were open.
    pub tracks: Vec<TrackId>,
    /// Also the tracks of this span, up to `last_track`.
    pub span: Option<Span>,
    pub last_track: TrackId,
    /// Also every event about anybody, up to this `seq`.
    pub last_seq: Option<u64>,
}

impl Selection {
    pub fn includes(&self, id: TrackId, camera: CameraId, [first, last]: [Timestamp; 2]) -> bool {
        let in_span = |span: Span| span.includes(camera, first, last);
        self.tracks.binary_search(&id).is_ok() || id <= self.last_track && self.span.is_some_and(in_span)
    }
}

/// What one step of an erasure removes.
#[derive(Clone, Debug, Default)]
pub struct ErasePlan {
    pub tracks: Vec<TrackId>,
    pub held_tracks: u64,
    /// Those with no other track.
    pub people: Vec<PersonId>,
    pub events: BTreeSet<i64>,
}

/// What a whole erasure would remove.
pub struct Preview {
    pub tracks: u64,
    pub held_tracks: u64,
    pub people: Vec<PersonId>,
    pub events: u64,
}

impl Reader<'_> {
    /// Each with its id, and the tracks that it has removed so far.
    pub fn unfinished_erasures(self) -> Result<Vec<(i64, ErasureJob, u64)>> {
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?, number(row, 2)?));
        let found: Vec<(i64, String, u64)> = rows(self.database, "SELECT id, job, tracks FROM erasure", [], read)?;
        found.into_iter().map(|(id, job, tracks)| Ok((id, serde_json::from_str(&job)?, tracks))).collect()
    }

    /// Up to `limit` tracks of `span` with ids above `after` and up to `last`, and the id that the scan has reached.
    pub fn scan_span(self, span: Span, after: TrackId, last: TrackId, limit: usize) -> Result<(Vec<TrackId>, TrackId)> {
        let query = "SELECT id, camera, first_time, last_time FROM track WHERE id > ? AND id <= ? ORDER BY id";
        let mut query = self.database.prepare_cached(query)?;
        let mut found = Vec::new();
        for (scanned, row) in query.query_map([after, last], |row| row.try_into())?.enumerate() {
            let (id, camera, first, last): (TrackId, CameraId, Timestamp, Timestamp) = row?;
            if span.includes(camera, first, last) {
                found.push(id);
            }
            if found.len() == limit || scanned == SCANNED_TRACKS {
                return Ok((found, id));
            }
        }
        Ok((found, last))
    }

    /// Some of the events about anybody that follow `after`, up to `last`, and the `seq` that the scan has reached.
    pub fn scan_events(self, after: u64, last: u64) -> Result<(ErasePlan, u64)> {
        let query = "SELECT seq, track IS NOT NULL OR person IS NOT NULL FROM event WHERE seq > ? AND seq <= ?
            ORDER BY seq LIMIT ?";
        let parameters = [after.cast_signed(), last.cast_signed(), SCANNED_EVENTS as i64];
        let scanned: Vec<(i64, bool)> = rows(self.database, query, parameters, |row| row.try_into())?;
        let reached = scanned.get(SCANNED_EVENTS - 1).map_or(last, |(seq, _)| seq.cast_unsigned());
        let events = scanned.into_iter().filter(|&(_, personal)| personal).map(|(seq, _)| seq).collect();
        Ok((ErasePlan { events, ..ErasePlan::default() }, reached))
    }

    /// For `tracks`, which are in order. Those that have gone already are left out.
    pub fn plan_erasure(self, tracks: &[TrackId]) -> Result<ErasePlan> {
        let mut plan = ErasePlan::default();
        let mut owners = BTreeSet::new();
        for &track in tracks {
            let query = "SELECT person, coalesce((SELECT held FROM person WHERE id = track.person), 0) FROM track
                WHERE id = ?";
            let row: Option<(Option<PersonId>, bool)> = first_row(self.database, query, [track], |row| row.try_into())?;
            let Some((owner, held)) = row else { continue };
            owners.extend(owner);
            plan.tracks.push(track);
            plan.held_tracks += u64::from(held);
            let query = "SELECT seq FROM event WHERE track = ?1 UNION ALL SELECT seq FROM event WHERE from_track = ?1";
            plan.events.extend(rows::<i64, Vec<_>>(self.database, query, [track], |row| row.get(0))?);
        }
        for person in owners {
            if self.has_only(person, tracks)? {
                let query =
                    "WITH ids AS NOT MATERIALIZED (SELECT was AS id FROM alias WHERE person = ?1 UNION ALL SELECT ?1)
                    SELECT seq FROM ids CROSS JOIN event ON event.person = ids.id
                    UNION ALL SELECT seq FROM ids CROSS JOIN event ON event.was = ids.id";
                plan.events.extend(rows::<i64, Vec<_>>(self.database, query, [person], |row| row.get(0))?);
                plan.people.push(person);
            }
        }
        Ok(plan)
    }

    fn has_only(self, person: PersonId, tracks: &[TrackId]) -> Result<bool> {
        let mut query = self.database.prepare_cached("SELECT id FROM track WHERE person = ?")?;
        for track in query.query_map([person], |row| row.get(0))? {
            if tracks.binary_search(&track?).is_err() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// It plans the whole erasure as one step, so it is slow for a large one.
    pub fn preview_erasure(self, selection: &Selection) -> Result<Preview> {
        let mut tracks = selection.tracks.clone();
        if let Some(span) = selection.span {
            let query = format!("SELECT id FROM track WHERE {}", Span::CONDITION);
            tracks = rows(self.database, &query, span.parameters(), |row| row.get(0))?;
            tracks.sort_unstable();
        }
        let mut plan = self.plan_erasure(&tracks)?;
        if let Some(last) = selection.last_seq {
            let mut reached = 0;
            while reached < last {
                let (more, seq) = self.scan_events(reached, last)?;
                plan.events.extend(more.events);
                reached = seq;
            }
        }
        Ok(Preview {
            tracks: plan.tracks.len() as u64,
            held_tracks: plan.held_tracks,
            people: plan.people,
            events: plan.events.len() as u64,
        })
    }
}

impl ErasureJob {
    pub(super) fn write(&self, database: &Connection, id: i64) -> Result<()> {
        execute(database, "INSERT INTO erasure (id, job) VALUES (?, ?)", (id, serde_json::to_string(self)?))?;
        Ok(())
    }
}

impl ErasePlan {
    pub(super) fn carry_out(&self, database: &Connection, erasure: i64) -> rusqlite::Result<()> {
        for &track in &self.tracks {
            super::tracks::delete(database, track)?;
        }
        for seq in &self.events {
            execute(database, "DELETE FROM event WHERE seq = ?", [seq])?;
        }
        execute(database, "UPDATE erasure SET tracks = tracks + ? WHERE id = ?", [self.tracks.len() as i64, erasure])?;
        Ok(())
    }
}

pub(super) fn finish(database: &Connection, erasure: i64) -> rusqlite::Result<()> {
    execute(database, "DELETE FROM erasure WHERE id = ?", [erasure])?;
    Ok(())
}
