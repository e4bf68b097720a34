//! Keeps the totals true, in the transaction that changes the people whom they count.

use super::columns::{execute, rows};
use super::people::owner;
use super::tracks::Path;
use crate::totals::{Calendar, Crossing, Key, Stay, Sums, Trail, shows_a_visitor};
use crate::wire::Period;
use reidd_core::domain::{Direction, PersonId, Timestamp, TrackId};
use rusqlite::{Connection, Result};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub(super) struct Ledger<'a> {
    database: &'a Connection,
    calendar: Calendar,
    /// Those who have been taken out of the totals, and are yet to be put back.
    reopened: BTreeSet<PersonId>,
    changes: FxHashMap<Key, Sums>,
}

impl<'a> Ledger<'a> {
    pub fn new(database: &'a Connection, calendar: Calendar) -> Self {
        Self { database, calendar, reopened: BTreeSet::new(), changes: FxHashMap::default() }
    }

    /// Call it before anything that `trail` reads of the person is changed.
    pub fn reopen(&mut self, person: PersonId) -> Result<()> {
        if self.reopened.insert(person) {
            self.count(person, -1)?;
        }
        Ok(())
    }

    pub fn reopen_owner(&mut self, track: TrackId) -> Result<()> {
        owner(self.database, track)?.map_or(Ok(()), |person| self.reopen(person))
    }

    /// Call it at the end, and before any track is removed.
    pub fn settle(&mut self) -> Result<()> {
        for person in std::mem::take(&mut self.reopened) {
            self.count(person, 1)?;
        }
        for (key, change) in std::mem::take(&mut self.changes) {
            if change != Sums::default() {
                add_to_total(self.database, key, change)?;
            }
        }
        Ok(())
    }

    fn count(&mut self, person: PersonId, times: i64) -> Result<()> {
        for (key, sums) in trail(self.database, person)?.tally(&self.calendar) {
            self.changes.entry(key).or_default().add(sums, times);
        }
        Ok(())
    }
}

#[cfg(test)]
impl super::Store {
    /// Replaces the totals with those of the people who are stored.
    pub(crate) fn count_afresh(&self) -> anyhow::Result<()> {
        execute(&self.database, "DELETE FROM total", [])?;
        let mut ledger = Ledger::new(&self.database, self.reader().calendar()?);
        ledger.reopened = rows(&self.database, "SELECT person FROM track", [], |row| row.get(0))?;
        Ok(ledger.settle()?)
    }
}

/// An open track counts as an instant, so that its sightings change nothing until it ends. Staff leave no trail.
fn trail(database: &Connection, person: PersonId) -> Result<Trail> {
    let query = "SELECT 1 FROM track CROSS JOIN staff ON staff.track = id WHERE person = ?";
    if database.prepare_cached(query)?.exists([person])? {
        return Ok(Trail::default());
    }
    let query = "SELECT camera, first_time, last_time, open, crops, path FROM track
        WHERE person = ? AND id > (SELECT counted_after FROM site) ORDER BY first_time, id";
    let tracks: Vec<(Stay, bool)> = rows(database, query, [person], |row| {
        let stay = Stay { place: row.get(0)?, from: row.get(1)?, to: row.get(2)? };
        if row.get(3)? {
            return Ok((Stay { to: stay.from, ..stay }, true));
        }
        let Path { first, last, .. } = Path::read(row, 5)?;
        Ok((stay, shows_a_visitor(stay, row.get(4)?, [first, last])))
    })?;
    let mut trail = Trail::default();
    for (stay, is_visitor) in tracks {
        trail.in_cameras.push(stay);
        trail.is_visitor |= is_visitor;
    }
    let query = "SELECT area, time, is_in, until FROM track CROSS JOIN passage ON passage.track = track.id
        WHERE person = ? ORDER BY time, passage.rowid";
    let passages: Vec<(i64, Timestamp, Option<bool>, Option<Timestamp>)> =
        rows(database, query, [person], |row| row.try_into())?;
    for (area, time, is_in, until) in passages {
        match is_in {
            None => trail.in_zones.push(Stay { place: area, from: time, to: until.unwrap_or(time) }),
            Some(true) => trail.crossings.push(Crossing { line: area, time, direction: Direction::In }),
            Some(false) => trail.crossings.push(Crossing { line: area, time, direction: Direction::Out }),
        }
    }
    Ok(trail)
}

fn add_to_total(database: &Connection, key: Key, change: Sums) -> Result<()> {
    let Key { period, start, kind, places: [place, onward] } = key;
    let Sums { visitors, visits, returns, ins, outs, milliseconds } = change;
    let statement = "INSERT INTO total VALUES (?, ?, ?, ?, ?, ?6, ?7, ?8, ?9, ?10, ?11)
        ON CONFLICT DO UPDATE SET visitors = visitors + ?6, visits = visits + ?7, returns = returns + ?8,
            ins = ins + ?9, outs = outs + ?10, milliseconds = milliseconds + ?11";
    let is_day = period == Period::Day;
    let row = (is_day, start, kind as u8, place, onward, visitors, visits, returns, ins, outs, milliseconds);
    execute(database, statement, row)?;
    Ok(())
}
