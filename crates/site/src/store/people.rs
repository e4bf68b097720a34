//! People and their journeys, as operators see and mark them.

use super::Store;
use super::columns::{all, number, run};
use super::tracks::{description, path};
use crate::wire::{Journey, Person, Time, Visit, likely_attributes};
use anyhow::Result;
use reidd_core::domain::{CameraId, PersonId, Timestamp, TrackId};
use rusqlite::{OptionalExtension, Params};
use serde::{Deserialize, Serialize};

const MAX_VISITS: i64 = 10_000;

/// Selects the tracks that were in view at any moment from `from` to `to`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
    pub camera: Option<CameraId>,
}

impl Span {
    pub const ALWAYS: Self = Self { from: Timestamp(i64::MIN), to: Timestamp::NEVER, camera: None };
    /// An open track is in view still, however long ago it was last reported.
    pub(super) const CONDITION: &str = "(last_time >= ?1 OR open AND ?1 <= (SELECT now FROM site))
        AND first_time <= ?2 AND (?3 IS NULL OR camera = ?3)";

    pub fn holds(self, camera: CameraId, first: Timestamp, last: Timestamp) -> bool {
        last >= self.from && first <= self.to && self.camera.is_none_or(|own| own == camera)
    }

    pub(super) fn parameters(self) -> impl Params {
        (self.from, self.to, self.camera)
    }
}

impl Store {
    /// The id that `person` now goes by, if anything is known of them.
    pub fn resolve(&self, person: PersonId) -> Result<Option<PersonId>> {
        let query = "SELECT person FROM track WHERE person = coalesce((SELECT person FROM alias WHERE was = ?1), ?1)";
        Ok(self.database.prepare_cached(query)?.query_row([person], |row| row.get(0)).optional()?)
    }

    pub fn owner(&self, track: TrackId) -> Result<Option<PersonId>> {
        Ok(all(&self.database, "SELECT person FROM track WHERE id = ?", [track], |row| row.get(0))?.pop().flatten())
    }

    /// The last seen first.
    pub fn people_in(&self, span: Span, held_only: bool, limit: usize) -> Result<Vec<PersonId>> {
        let among = if held_only { "IN (SELECT id FROM person WHERE held)" } else { "+ 0 IS NOT NULL" };
        let query =
            format!("SELECT person FROM track WHERE person {among} AND {} ORDER BY last_time DESC", Span::CONDITION);
        let (mut query, mut people) = (self.database.prepare_cached(&query)?, Vec::new());
        for person in query.query_map(span.parameters(), |row| row.get(0))? {
            if people.len() == limit {
                break;
            }
            people.extend(Some(person?).filter(|person| !people.contains(person)));
        }
        Ok(people)
    }

    fn visits(&self, clauses: &str, parameters: impl Params) -> Result<Vec<Visit>> {
        let query = format!(
            "SELECT id, camera, first_time, last_time, open, path, has_thumbnail, description, confidence
             FROM track {clauses}"
        );
        Ok(all(&self.database, &query, parameters, |row| {
            Ok(Visit {
                track: row.get(0)?,
                camera: self.cameras.get(&row.get(1)?).cloned().unwrap_or_default(),
                started: Time::new(row.get(2)?, self.mark.to_utc),
                last_seen: Time::new(row.get(3)?, self.mark.to_utc),
                open: row.get(4)?,
                rect: path(row, 5)?.0[1],
                has_thumbnail: row.get(6)?,
                description: likely_attributes(description(row, 7)?),
                confidence: row.get(8)?,
            })
        })?)
    }

    pub fn visit(&self, track: TrackId) -> Result<Option<Visit>> {
        Ok(self.visits("WHERE id = ?", [track])?.pop())
    }

    /// `person` must be resolved.
    pub fn person(&self, person: PersonId) -> Result<Option<Person>> {
        let best = "WHERE person = ? ORDER BY has_thumbnail DESC, crops DESC LIMIT 1";
        let Some(cover) = self.visits(best, [person])?.pop() else { return Ok(None) };
        let query = "SELECT name FROM track JOIN camera ON camera.id = camera WHERE person = ?
            GROUP BY camera ORDER BY min(first_time)";
        let cameras = all(&self.database, query, [person], |row| row.get(0))?;
        let query = "SELECT name, coalesce(held, 0), min(first_time), max(last_time), count(*)
            FROM track LEFT JOIN person ON person.id = track.person WHERE track.person = ?";
        let utc = |time| Time::new(time, self.mark.to_utc);
        Ok(Some(self.database.prepare_cached(query)?.query_one([person], |row| {
            let (first_seen, last_seen, tracks) = (utc(row.get(2)?), utc(row.get(3)?), number(row, 4)?);
            Ok(Person { person, name: row.get(0)?, held: row.get(1)?, first_seen, last_seen, tracks, cameras, cover })
        })?))
    }

    pub fn journey(&self, person: PersonId) -> Result<Option<Journey>> {
        let mut visits =
            self.visits("WHERE person = ? ORDER BY first_time DESC, id DESC LIMIT ?", (person, MAX_VISITS))?;
        visits.reverse();
        Ok(self.person(person)?.map(|person| Journey { person, visits }))
    }

    pub fn set_name(&mut self, person: PersonId, name: Option<&str>) -> Result<()> {
        let statement = "INSERT INTO person (id, name) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET name = ?2";
        self.unscrubbed = true;
        self.transact(|database| run(database, statement, (person, name)).map(drop))
    }

    pub fn set_held(&mut self, person: PersonId, held: bool) -> Result<()> {
        let statement = "INSERT INTO person (id, held) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET held = ?2";
        self.transact(|database| run(database, statement, (person, held)).map(drop))
    }
}
