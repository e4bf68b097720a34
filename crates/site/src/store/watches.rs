//! The watchlist: its entries and their pictures.

use super::columns::{execute, first_row, number, rows};
use super::ledger::Ledger;
use super::portrait::Generations;
use super::{AuditEntry, Portrait, Reader, Selection, Store, generation_of};
use anyhow::{Context, Result};
use reidd_core::domain::{Appearance, CameraId, Descriptor, PersonId, Thumbnail, Timestamp, TrackId, WatchId};
use reidd_core::link::{Watch, WatchPicture};
use rusqlite::{Connection, Params};
use std::collections::BTreeSet;

pub const MAX_PICTURES: usize = 8;

/// Its times are in UTC.
pub struct WatchRow {
    pub name: String,
    pub is_staff: bool,
    pub min_confidence: f32,
    pub reason: Option<String>,
    pub who: String,
    pub added: Timestamp,
    pub until: Timestamp,
}

/// Where a new entry's pictures come from.
pub enum PictureSource {
    /// Crops, with their vectors by the embedder that has this fingerprint.
    Photos { embedder: String, crops: Vec<(Thumbnail, Descriptor)> },
    /// Their best tracks.
    Person(PersonId),
}

/// Why an entry goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Expired,
    /// The sightings of staff go back into the totals.
    Removed,
    /// The events with its name go too.
    Erased,
}

impl Reader<'_> {
    fn watch_ids(self, clauses: &str, parameters: impl Params) -> Result<Vec<WatchId>> {
        Ok(rows(self.database, &format!("SELECT id FROM watch {clauses}"), parameters, |row| row.get(0))?)
    }

    /// Those that have not ended by this time in UTC, oldest first.
    pub fn watches_after(self, now: Timestamp) -> Result<Vec<WatchId>> {
        self.watch_ids("WHERE until > ? ORDER BY id", [now])
    }

    pub fn watches_ended_by(self, now: Timestamp) -> Result<Vec<WatchId>> {
        self.watch_ids("WHERE until <= ?", [now])
    }

    pub fn watch_named(self, name: &str) -> Result<Option<WatchId>> {
        Ok(self.watch_ids("WHERE name = ?", [name])?.pop())
    }

    pub fn watch_row(self, id: WatchId) -> Result<Option<WatchRow>> {
        let query = "SELECT name, is_staff, min_confidence, reason, who, added, until FROM watch WHERE id = ?";
        Ok(first_row(self.database, query, [id], |row| {
            let (name, is_staff, min_confidence, reason, who, added, until) = row.try_into()?;
            Ok(WatchRow { name, is_staff, min_confidence, reason, who, added, until })
        })?)
    }

    /// The ids of its pictures that can be shown.
    pub fn watch_thumbnails(self, id: WatchId) -> Result<Vec<u64>> {
        let query = "SELECT id FROM watch_picture WHERE watch = ? AND has_thumbnail ORDER BY id";
        Ok(rows(self.database, query, [id], |row| number(row, 0))?)
    }

    /// Whether it has a vector of the present embedder, or a picture to make one from.
    pub fn can_match(self, id: WatchId) -> Result<bool> {
        let query = "SELECT 1 FROM watch_picture WHERE watch = ? AND (has_thumbnail OR generation = ?)";
        Ok(self.database.prepare_cached(query)?.exists((id, self.generation))?)
    }

    /// With its entry.
    pub fn watch_portrait(self, picture: u64) -> Result<Option<(WatchId, Portrait)>> {
        let query = "SELECT watch, bytes FROM watch_picture JOIN watch_portrait ON picture = id WHERE id = ?";
        let found: Option<(WatchId, Vec<u8>)> =
            first_row(self.database, query, [picture.cast_signed()], |row| row.try_into())?;
        found.map(|(watch, bytes)| Ok((watch, portrait(&bytes)?))).transpose()
    }

    /// As the linker takes it.
    pub fn watch(self, id: WatchId) -> Result<Watch> {
        let WatchRow { name, is_staff, min_confidence, .. } =
            self.watch_row(id)?.context("a watchlist entry has gone")?;
        let query = "SELECT generation, renewed, crops, grey, camera, last_time, bytes
            FROM watch_picture JOIN watch_portrait ON picture = id WHERE watch = ? ORDER BY id";
        let mut pictures = Vec::new();
        for row in self.database.prepare_cached(query)?.query_map([id], |row| row.try_into())? {
            let (first, renewed, crops, grey, camera, time, bytes): (_, _, _, _, Option<_>, Option<_>, Vec<u8>) = row?;
            let vector = portrait(&bytes)?.vector(Generations { first, renewed }, self.generation, crops);
            pictures.extend(vector.map(|(descriptor, crops)| WatchPicture {
                appearance: Appearance { grey, ..Appearance::new(descriptor, crops) },
                seen: camera.zip(time),
            }));
        }
        Ok(Watch { id, name: name.into(), is_staff, min_confidence, pictures })
    }

    /// Those that can be shown and have no vector of the present embedder.
    pub fn renewable_watch_pictures(self) -> Result<Vec<u64>> {
        let query = "SELECT id FROM watch_picture WHERE has_thumbnail AND generation != ?1 AND renewed IS NOT ?1";
        Ok(rows(self.database, query, [self.generation], |row| number(row, 0))?)
    }

    pub fn has_portrait(self, person: PersonId) -> Result<bool> {
        let query = "SELECT 1 FROM track JOIN portrait ON portrait.track = id WHERE person = ?";
        Ok(self.database.prepare_cached(query)?.exists([person])?)
    }

    /// Those with a picture of a selected track. Erasing a person also takes those that they matched.
    pub fn watches_erased_with(self, selection: &Selection) -> Result<BTreeSet<WatchId>> {
        if selection.last_seq.is_some() {
            return Ok(self.watch_ids("", [])?.into_iter().collect());
        }
        let query = "SELECT watch, track, camera, first_time, last_time FROM watch_picture WHERE track IS NOT NULL";
        let pictures: Vec<(WatchId, TrackId, CameraId, Timestamp, Timestamp)> =
            rows(self.database, query, [], |row| row.try_into())?;
        let is_selected = |&(_, track, camera, first, last): &_| selection.includes(track, camera, [first, last]);
        let mut watches: BTreeSet<_> = pictures.into_iter().filter(is_selected).map(|(watch, ..)| watch).collect();
        if selection.span.is_none() {
            let matched = "WHERE id IN (SELECT watch FROM alert WHERE track = ?1 AND confirmed IS NOT 0
                UNION ALL SELECT watch FROM staff WHERE track = ?1)";
            for track in &selection.tracks {
                watches.extend(self.watch_ids(matched, [track])?);
            }
        }
        Ok(watches)
    }
}

fn portrait(bytes: &[u8]) -> Result<Portrait> {
    Portrait::from_bytes(bytes).context("a picture of the watchlist is damaged in site.sqlite")
}

impl Store {
    /// `audit` is given the new id.
    pub(crate) fn add_watch(
        &mut self,
        row: &WatchRow,
        source: &PictureSource,
        audit: impl FnOnce(WatchId) -> AuditEntry,
    ) -> Result<WatchId> {
        self.transact(|database| {
            let WatchRow { name, is_staff, min_confidence, reason, who, added, until } = row;
            let statement = "INSERT INTO watch VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
            execute(database, statement, (name, is_staff, min_confidence, reason, who, added, until))?;
            let id = WatchId(database.last_insert_rowid().cast_unsigned());
            match source {
                PictureSource::Photos { embedder, crops } => add_photos(database, id, embedder, crops)?,
                PictureSource::Person(person) => copy_tracks(database, id, *person)?,
            }
            audit(id).write(database)?;
            Ok(id)
        })
    }
}

fn add_photos(
    database: &Connection,
    watch: WatchId,
    embedder: &str,
    crops: &[(Thumbnail, Descriptor)],
) -> rusqlite::Result<()> {
    let generation = generation_of(database, embedder)?;
    for (thumbnail, vector) in crops.iter().cloned() {
        let statement =
            "INSERT INTO watch_picture (watch, generation, crops, grey, has_thumbnail) VALUES (?, ?, 1, 0, 1)";
        execute(database, statement, (watch, generation))?;
        let portrait = Portrait { descriptor: Some(vector), thumbnail: Some(thumbnail), renewed: None };
        execute(database, "INSERT INTO watch_portrait VALUES (last_insert_rowid(), ?)", [portrait.to_bytes()])?;
    }
    Ok(())
}

fn copy_tracks(database: &Connection, watch: WatchId, person: PersonId) -> rusqlite::Result<()> {
    let pictures = "INSERT INTO watch_picture
        SELECT NULL, ?, generation, renewed, crops, grey, has_thumbnail, id, camera, first_time, last_time
        FROM track JOIN portrait ON portrait.track = id WHERE person = ?
        ORDER BY has_thumbnail DESC, crops DESC, id DESC LIMIT ?";
    execute(database, pictures, (watch, person, MAX_PICTURES as i64))?;
    let portraits = "INSERT INTO watch_portrait SELECT id, bytes FROM watch_picture JOIN portrait USING (track)
        WHERE watch = ?";
    execute(database, portraits, [watch])?;
    Ok(())
}

/// `portrait` has a new `renewed`.
pub(super) fn renew(database: &Connection, picture: u64, portrait: &Portrait, generation: i64) -> rusqlite::Result<()> {
    let picture = picture.cast_signed();
    execute(database, "UPDATE watch_portrait SET bytes = ? WHERE picture = ?", (portrait.to_bytes(), picture))?;
    execute(database, "UPDATE watch_picture SET renewed = ? WHERE id = ?", (generation, picture))?;
    Ok(())
}

pub(super) fn delete(database: &Connection, ledger: &mut Ledger, id: WatchId, ending: Ending) -> rusqlite::Result<()> {
    match ending {
        Ending::Expired => {}
        Ending::Removed => super::alerts::unmark_staff(database, ledger, id)?,
        Ending::Erased => {
            execute(database, "DELETE FROM event WHERE seq IN (SELECT seq FROM alert WHERE watch = ?)", [id])?;
        }
    }
    execute(database, "DELETE FROM watch WHERE id = ?", [id])?;
    Ok(())
}
