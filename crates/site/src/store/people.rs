//! People: a person is the tracks that carry their id, and any name or hold.

use super::columns::{execute, first_row, number, rows};
use super::{Annotation, Reader, Span};
use anyhow::Result;
use reidd_core::domain::{PersonId, Timestamp, TrackId};
use rusqlite::Connection;
use std::collections::HashSet;

pub struct PersonRow {
    pub annotation: Annotation,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub tracks: u64,
    /// In the order that they were first seen there.
    pub cameras: Vec<String>,
    /// The track that shows them best.
    pub cover: TrackId,
}

impl Reader<'_> {
    /// The id that `person` now goes by, if anything is known of them.
    pub fn resolve(self, person: PersonId) -> Result<Option<PersonId>> {
        let query = "SELECT person FROM track WHERE person = coalesce((SELECT person FROM alias WHERE was = ?1), ?1)";
        Ok(first_row(self.database, query, [person], |row| row.get(0))?)
    }

    pub fn owner(self, track: TrackId) -> Result<Option<PersonId>> {
        Ok(owner(self.database, track)?)
    }

    /// In the order that they started.
    pub fn tracks_of(self, person: PersonId) -> Result<Vec<TrackId>> {
        Ok(rows(self.database, "SELECT id FROM track WHERE person = ? ORDER BY id", [person], |row| row.get(0))?)
    }

    pub fn annotation(self, person: PersonId) -> Result<Annotation> {
        let query = "SELECT name, held FROM person WHERE id = ?";
        let read = |row: &rusqlite::Row| Ok(Annotation { name: row.get(0)?, held: row.get(1)? });
        Ok(first_row(self.database, query, [person], read)?.unwrap_or_default())
    }

    /// Of whoever `person` now is.
    pub fn name_of(self, person: PersonId) -> Result<Option<String>> {
        let query = "SELECT name FROM person WHERE id = coalesce((SELECT person FROM alias WHERE was = ?1), ?1)";
        Ok(first_row(self.database, query, [person], |row| row.get(0))?.flatten())
    }

    /// Those who have a name or a hold.
    pub fn annotated_people(self) -> Result<Vec<PersonId>> {
        Ok(rows(self.database, "SELECT id FROM person WHERE held OR name IS NOT NULL", [], |row| row.get(0))?)
    }

    /// The last seen first.
    pub fn people_in(self, span: Span, held_only: bool, limit: usize) -> Result<Vec<PersonId>> {
        // `+ 0` keeps SQLite on the index by time, which gives the order.
        let among = if held_only { "IN (SELECT id FROM person WHERE held)" } else { "+ 0 IS NOT NULL" };
        let query =
            format!("SELECT person FROM track WHERE person {among} AND {} ORDER BY last_time DESC", Span::CONDITION);
        let mut people = Vec::new();
        let mut listed = HashSet::new();
        for person in self.database.prepare_cached(&query)?.query_map(span.parameters(), |row| row.get(0))? {
            let person = person?;
            if listed.insert(person) {
                people.push(person);
            }
            if people.len() == limit {
                break;
            }
        }
        Ok(people)
    }

    /// `person` must be resolved.
    pub fn person(self, person: PersonId) -> Result<Option<PersonRow>> {
        let query = "SELECT id FROM track WHERE person = ? ORDER BY has_thumbnail DESC, crops DESC LIMIT 1";
        let Some(cover) = first_row(self.database, query, [person], |row| row.get(0))? else { return Ok(None) };
        let query = "SELECT name FROM track JOIN camera ON camera.id = camera WHERE person = ?
            GROUP BY camera ORDER BY min(first_time)";
        let cameras = rows(self.database, query, [person], |row| row.get(0))?;
        let annotation = self.annotation(person)?;
        let query = "SELECT min(first_time), max(last_time), count(*) FROM track WHERE person = ?";
        let row = self.database.prepare_cached(query)?.query_one([person], |row| {
            let first_seen = row.get(0)?;
            let last_seen = row.get(1)?;
            Ok(PersonRow { annotation, first_seen, last_seen, tracks: number(row, 2)?, cameras, cover })
        })?;
        Ok(Some(row))
    }
}

pub(super) fn owner(database: &Connection, track: TrackId) -> rusqlite::Result<Option<PersonId>> {
    Ok(first_row(database, "SELECT person FROM track WHERE id = ?", [track], |row| row.get(0))?.flatten())
}

pub(super) fn has_tracks(database: &Connection, person: PersonId) -> rusqlite::Result<bool> {
    database.prepare_cached("SELECT 1 FROM track WHERE person = ?")?.exists([person])
}

/// Removes the name, hold and old ids of somebody who has no track left.
pub(super) fn drop_if_unseen(database: &Connection, person: PersonId) -> rusqlite::Result<()> {
    if !has_tracks(database, person)? {
        execute(database, "DELETE FROM person WHERE id = ?", [person])?;
        execute(database, "DELETE FROM alias WHERE person = ?", [person])?;
    }
    Ok(())
}

/// `heir` is kept for at least as long as `from` would have been.
pub(super) fn inherit_hold(database: &Connection, heir: PersonId, from: PersonId) -> rusqlite::Result<()> {
    let statement = "INSERT INTO person (id, held, kept_until) SELECT ?, held, kept_until FROM person WHERE id = ?
        ON CONFLICT DO UPDATE SET held = held OR excluded.held,
            kept_until = coalesce(max(kept_until, excluded.kept_until), kept_until, excluded.kept_until)";
    execute(database, statement, [heir, from])?;
    Ok(())
}

/// Unless `heir` has a name already.
pub(super) fn inherit_name(database: &Connection, heir: PersonId, from: PersonId) -> rusqlite::Result<()> {
    let statement = "INSERT INTO person (id, name) SELECT ?, name FROM person WHERE id = ?
        ON CONFLICT DO UPDATE SET name = coalesce(name, excluded.name)";
    execute(database, statement, [heir, from])?;
    Ok(())
}
