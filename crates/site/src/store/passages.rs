//! Stays in zones and crossings of lines. They go when their track does.

use super::Reader;
use super::columns::{execute, number, rows};
use anyhow::Result;
use reidd_core::domain::{CameraId, Direction, Movement, Timestamp, TrackId, TrackKey};
use rusqlite::Connection;
use std::collections::HashMap;
use std::sync::Arc;

const OPEN_STAYS: &str = "passage INDEXED BY open_stays CROSS JOIN track ON track.id = passage.track
    CROSS JOIN area ON area.id = area WHERE is_in IS NULL AND until IS NULL";

/// Somebody who is in a zone.
pub struct OpenStay {
    pub key: TrackKey,
    pub track: TrackId,
    pub zone: Arc<str>,
    pub entered: Timestamp,
    pub last_seen: Timestamp,
}

impl Reader<'_> {
    /// Oldest first.
    pub fn open_stays(self) -> Result<Vec<OpenStay>> {
        let query =
            format!("SELECT track.camera, number, track, name, time, last_time FROM {OPEN_STAYS} ORDER BY time");
        Ok(rows(self.database, &query, [], |row| {
            let key = TrackKey { camera: row.get(0)?, number: number(row, 1)? };
            Ok(OpenStay { key, track: row.get(2)?, zone: row.get(3)?, entered: row.get(4)?, last_seen: row.get(5)? })
        })?)
    }

    /// The people in each zone that has any, by its camera and name. Staff are left out.
    pub fn occupancy(self) -> Result<HashMap<(CameraId, String), u64>> {
        let query = format!(
            "SELECT area.camera, name, count(*) FROM {OPEN_STAYS} AND NOT EXISTS (
                SELECT 1 FROM track AS own CROSS JOIN staff ON staff.track = own.id WHERE own.person = track.person)
            GROUP BY area"
        );
        Ok(rows(self.database, &query, [], |row| Ok(((row.get(0)?, row.get(1)?), number(row, 2)?)))?)
    }
}

/// It does nothing if the track has gone.
pub(super) fn write(
    database: &Connection,
    track: TrackId,
    (camera, name): (CameraId, &str),
    time: Timestamp,
    movement: Movement,
) -> rusqlite::Result<()> {
    execute(database, "INSERT OR IGNORE INTO area VALUES (NULL, ?, ?)", (camera, name))?;
    let query = "SELECT id FROM area WHERE camera = ? AND name = ?";
    let area: i64 = database.prepare_cached(query)?.query_one((camera, name), |row| row.get(0))?;
    let insert = |is_in: Option<bool>| {
        let statement = "INSERT INTO passage SELECT id, ?, ?, ?, NULL FROM track WHERE id = ?";
        execute(database, statement, (area, time, is_in, track))
    };
    match movement {
        Movement::Entered => insert(None)?,
        Movement::Crossed(direction) => insert(Some(direction == Direction::In))?,
        Movement::Left { seconds } => {
            let statement = "UPDATE passage SET until = time + ? WHERE rowid =
                (SELECT min(rowid) FROM passage WHERE track = ? AND area = ? AND is_in IS NULL AND until IS NULL)";
            execute(database, statement, (Timestamp(0).plus(seconds), track, area))?
        }
    };
    Ok(())
}
