//! The tracks that have matched the watchlist: alerts, and staff. Each goes when its track does.

use super::Reader;
use super::columns::{execute, first_row, rows};
use super::ledger::Ledger;
use anyhow::Result;
use reidd_core::domain::{Event, Timestamp, TrackId, WatchId};
use rusqlite::{Connection, Row};

const SELECT: &str = "SELECT track, watch, time, confidence, confirmed FROM alert";

pub struct AlertRow {
    pub track: TrackId,
    pub watch: WatchId,
    pub time: Timestamp,
    pub confidence: f32,
    pub confirmed: Option<bool>,
}

fn alert_row(row: &Row) -> rusqlite::Result<AlertRow> {
    let (track, watch, time, confidence, confirmed) = row.try_into()?;
    Ok(AlertRow { track, watch, time, confidence, confirmed })
}

impl Reader<'_> {
    /// Newest first.
    pub fn alerts(self, unreviewed_only: bool, limit: usize) -> Result<Vec<AlertRow>> {
        let query = format!("{SELECT} WHERE NOT ? OR confirmed IS NULL ORDER BY seq DESC LIMIT ?");
        Ok(rows(self.database, &query, (unreviewed_only, limit as i64), alert_row)?)
    }

    pub fn alert(self, track: TrackId) -> Result<Option<AlertRow>> {
        Ok(first_row(self.database, &format!("{SELECT} WHERE track = ?"), [track], alert_row)?)
    }

    /// Those of staff too.
    pub fn matched_tracks(self) -> Result<Vec<(TrackId, WatchId)>> {
        let query = "SELECT track, watch FROM alert UNION ALL SELECT track, watch FROM staff";
        Ok(rows(self.database, query, [], |row| row.try_into())?)
    }
}

/// It does nothing if the track or the entry has gone.
pub(super) fn write(
    database: &Connection,
    event: &Event,
    (track, watch): (TrackId, WatchId),
    confidence: f32,
) -> rusqlite::Result<()> {
    let statement = "INSERT OR IGNORE INTO alert SELECT track.id, watch.id, ?, ?, ?, NULL
        FROM track, watch WHERE track.id = ? AND watch.id = ?";
    execute(database, statement, (event.seq.cast_signed(), event.time, confidence, track, watch))?;
    Ok(())
}

pub(super) fn review(database: &Connection, track: TrackId, confirmed: bool) -> rusqlite::Result<()> {
    execute(database, "UPDATE alert SET confirmed = ? WHERE track = ?", (confirmed, track))?;
    Ok(())
}

pub(super) fn mark_staff(
    database: &Connection,
    ledger: &mut Ledger,
    track: TrackId,
    watch: WatchId,
) -> rusqlite::Result<()> {
    ledger.reopen_owner(track)?;
    execute(database, "INSERT OR IGNORE INTO staff SELECT id, ? FROM track WHERE id = ?", (watch, track))?;
    Ok(())
}

pub(super) fn unmark_staff(database: &Connection, ledger: &mut Ledger, watch: WatchId) -> rusqlite::Result<()> {
    let tracks: Vec<TrackId> = rows(database, "SELECT track FROM staff WHERE watch = ?", [watch], |row| row.get(0))?;
    for track in tracks {
        ledger.reopen_owner(track)?;
    }
    execute(database, "DELETE FROM staff WHERE watch = ?", [watch])?;
    Ok(())
}
