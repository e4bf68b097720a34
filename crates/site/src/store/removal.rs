//! Expiry and erasure.

use super::columns::{all, run};
use super::{Change, Mark, Span, Store};
use anyhow::Result;
use reidd_core::domain::{PersonId, Timestamp, TrackId};
use rusqlite::{Connection, Params};
use std::collections::BTreeSet;

/// Rows of each kind that one round of expiry takes, so that linking never waits long for it.
const EXPIRY_TRACKS: i64 = 1000;
const EXPIRY_EVENTS: i64 = 10_000;

/// All that an erasure will take.
#[derive(Debug, Default)]
pub struct Doomed {
    pub tracks: Vec<TrackId>,
    pub held_tracks: u64,
    /// Those with no other track.
    pub people: Vec<PersonId>,
    pub events: BTreeSet<i64>,
}

/// Takes the name, hold and old ids of somebody who has no track left.
pub(super) fn drop_if_unseen(database: &Connection, person: PersonId) -> rusqlite::Result<()> {
    if !database.prepare_cached("SELECT 1 FROM track WHERE person = ?")?.exists([person])? {
        run(database, "DELETE FROM person WHERE id = ?", [person])?;
        run(database, "DELETE FROM alias WHERE person = ?", [person])?;
    }
    Ok(())
}

fn delete_track(database: &Connection, track: TrackId) -> rusqlite::Result<()> {
    run(database, "DELETE FROM portrait WHERE track = ?", [track])?;
    let owners = all(database, "DELETE FROM track WHERE id = ? RETURNING person", [track], |row| row.get(0))?;
    owners.into_iter().flat_map(|owner: Option<_>| owner).try_for_each(|person| drop_if_unseen(database, person))
}

impl Store {
    pub fn doom_person(&self, person: PersonId) -> Result<Doomed> {
        self.doom("track.person = ?", [person])
    }

    pub fn doom_span(&self, span: Span) -> Result<Doomed> {
        self.doom(Span::CONDITION, span.parameters())
    }

    pub fn doom_everything(&self) -> Result<Doomed> {
        let query = "SELECT seq FROM event WHERE track IS NOT NULL OR person IS NOT NULL";
        let events = all(&self.database, query, [], |row| row.get(0))?.into_iter().collect();
        Ok(Doomed { events, ..self.doom_span(Span::ALWAYS)? })
    }

    fn doom(&self, condition: &str, parameters: impl Params) -> Result<Doomed> {
        let query = format!(
            "SELECT track.id, track.person, coalesce(held, 0) FROM track LEFT JOIN person ON person.id = track.person
             WHERE {condition} ORDER BY track.id"
        );
        let rows: Vec<(TrackId, Option<PersonId>, bool)> =
            all(&self.database, &query, parameters, |row| row.try_into())?;
        let mut doomed = Doomed {
            tracks: rows.iter().map(|row| row.0).collect(),
            held_tracks: rows.iter().filter(|row| row.2).count() as u64,
            ..Doomed::default()
        };
        for &track in &doomed.tracks {
            let query = "SELECT seq FROM event WHERE track = ?1 OR from_track = ?1";
            doomed.events.extend(all(&self.database, query, [track], |row| row.get::<_, i64>(0))?);
        }
        for person in rows.iter().filter_map(|row| row.1).collect::<BTreeSet<_>>() {
            let tracks = all(&self.database, "SELECT id FROM track WHERE person = ?", [person], |row| row.get(0))?;
            if tracks.iter().all(|track| doomed.tracks.binary_search(track).is_ok()) {
                let query = "WITH ids AS (SELECT was FROM alias WHERE person = ?1 UNION SELECT ?1)
                    SELECT seq FROM event WHERE person IN ids UNION SELECT seq FROM event WHERE was IN ids";
                doomed.events.extend(all(&self.database, query, [person], |row| row.get::<_, i64>(0))?);
                doomed.people.push(person);
            }
        }
        Ok(doomed)
    }

    /// Erases, and logs the events that say so, or does neither. The store must be settled.
    pub fn erase(&mut self, doomed: &Doomed, announcements: Vec<Change>, mark: Mark) -> Result<()> {
        let before = std::mem::replace(&mut self.mark, mark);
        self.backlog.extend(announcements.into_iter().map(|change| (mark.now, change)));
        self.unscrubbed = true;
        let erased = self.transact(|database| {
            doomed.tracks.iter().try_for_each(|&track| delete_track(database, track))?;
            doomed.events.iter().try_for_each(|seq| run(database, "DELETE FROM event WHERE seq = ?", [seq]).map(drop))
        });
        if erased.is_err() {
            self.backlog.clear();
            self.mark = before;
        }
        erased
    }

    /// Removes some of what is older than `cutoff`. `None` if there was nothing, else the tracks that went.
    pub fn expire(&mut self, cutoff: Timestamp) -> Result<Option<Vec<TrackId>>> {
        let query = "SELECT id FROM track WHERE last_time < ? AND NOT open
            AND NOT EXISTS (SELECT 1 FROM person WHERE person.id = track.person AND held) LIMIT ?";
        let tracks = all(&self.database, query, (cutoff, EXPIRY_TRACKS), |row| row.get(0))?;
        let query = "SELECT seq FROM event WHERE logged < ? LIMIT ?";
        let events: Vec<i64> = all(&self.database, query, (cutoff, EXPIRY_EVENTS), |row| row.get(0))?;
        if tracks.is_empty() && events.is_empty() {
            return Ok(None);
        }
        self.unscrubbed = true;
        self.transact(|database| {
            tracks.iter().try_for_each(|&track| delete_track(database, track))?;
            events.iter().try_for_each(|seq| run(database, "DELETE FROM event WHERE seq = ?", [seq]).map(drop))?;
            run(database, "UPDATE site SET expired_seq = max(expired_seq, ?)", [events.iter().max().unwrap_or(&0)])?;
            run(database, "DELETE FROM lost WHERE last <= (SELECT expired_seq FROM site)", [])?;
            let unused = "DELETE FROM alias WHERE merged < ? AND person NOT IN (SELECT id FROM person WHERE held)";
            run(database, unused, [cutoff])
        })?;
        Ok(Some(tracks))
    }

    pub fn needs_scrubbing(&self) -> bool {
        self.unscrubbed
    }

    /// Empties the write-ahead log, which holds old copies of pages. False if a backup is still reading it.
    pub fn scrub(&mut self) -> Result<bool> {
        let busy: bool = self.database.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        self.unscrubbed &= busy;
        Ok(!busy)
    }
}
