//! Tracks: writing them, and reading them back for the linker and for operators.

use super::columns::{execute, first_row, number, rows};
use super::portrait::Generations;
use super::{Portrait, Reader};
use anyhow::{Context, Result};
use reidd_core::domain::{
    Appearance, CameraId, Description, Descriptor, PersonId, Place, Presence, Rect, Sighting, Subject, Thumbnail,
    Timestamp, TrackId, TrackKey,
};
use reidd_core::link::{Track, Verdict};
use rusqlite::{Connection, Params, Row, named_params};
use serde::{Deserialize, Serialize};

const SELECT_STORED: &str = "SELECT id, camera, number, open, first_time, last_time, path, generation, crops, grey,
    description, person, verdict_seq, pinned, bytes, renewed FROM track LEFT JOIN portrait ON portrait.track = id";
const SELECT_ROW: &str = "SELECT id, (SELECT name FROM camera WHERE camera.id = track.camera), first_time, last_time,
    open, path, has_thumbnail, description, confidence FROM track";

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

    pub fn includes(self, camera: CameraId, first: Timestamp, last: Timestamp) -> bool {
        last >= self.from && first <= self.to && self.camera.is_none_or(|own| own == camera)
    }

    pub(super) fn parameters(self) -> impl Params {
        (self.from, self.to, self.camera)
    }
}

/// A track as the linker saw it.
#[derive(Clone, Debug)]
pub struct StoredTrack {
    pub id: TrackId,
    /// With no appearance if it has no vector of the present embedder.
    pub sighting: Sighting,
    pub description: Option<Description>,
    pub thumbnail: Option<Thumbnail>,
    /// `None` until it has a person.
    pub verdict: Option<Verdict>,
}

impl StoredTrack {
    pub fn subject(&self) -> Subject {
        let Sighting { key, last, .. } = self.sighting;
        Subject { camera: key.camera, track: self.id, rect: last.rect, description: self.description }
    }

    pub fn into_track(self) -> Track {
        Track::new(self.id, self.sighting, self.verdict)
    }
}

/// A track as operators see it.
pub struct TrackRow {
    pub id: TrackId,
    pub camera: String,
    pub first_time: Timestamp,
    pub last_time: Timestamp,
    pub open: bool,
    pub last_box: Rect,
    pub has_thumbnail: bool,
    pub description: Option<Description>,
    pub confidence: Option<f32>,
}

/// The column `path`.
pub(super) struct Path {
    pub first: Rect,
    pub last: Rect,
    velocity: [f32; 2],
}

impl Path {
    pub fn read(row: &Row, column: usize) -> rusqlite::Result<Self> {
        let bytes: [u8; 40] = row.get(column)?;
        let value = |index: usize| f32::from_le_bytes(bytes.as_chunks().0[index]);
        let rect = |at: usize| Rect::new(value(at), value(at + 1), value(at + 2), value(at + 3));
        Ok(Self { first: rect(0), last: rect(4), velocity: [value(8), value(9)] })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let boxes = [self.first, self.last].into_iter().flat_map(|rect| [rect.x, rect.y, rect.w, rect.h]);
        boxes.chain(self.velocity).flat_map(f32::to_le_bytes).collect()
    }
}

fn description(row: &Row, column: usize) -> rusqlite::Result<Option<Description>> {
    let stored: Option<Vec<u8>> = row.get(column)?;
    Ok(stored.map(|bytes| Description(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))))
}

fn track_row(row: &Row) -> rusqlite::Result<TrackRow> {
    Ok(TrackRow {
        id: row.get(0)?,
        camera: row.get(1)?,
        first_time: row.get(2)?,
        last_time: row.get(3)?,
        open: row.get(4)?,
        last_box: Path::read(row, 5)?.last,
        has_thumbnail: row.get(6)?,
        description: description(row, 7)?,
        confidence: row.get(8)?,
    })
}

impl Reader<'_> {
    fn stored_track(self, row: &Row) -> Result<StoredTrack> {
        let id: TrackId = row.get(0)?;
        let portrait = match row.get_ref(14)?.as_blob_or_null()? {
            Some(bytes) => Portrait::from_bytes(bytes).with_context(|| format!("{id:?} is damaged in site.sqlite"))?,
            None => Portrait::default(),
        };
        let made_by = Generations { first: row.get(7)?, renewed: row.get(15)? };
        let vector = portrait.vector(made_by, self.generation, row.get(8)?);
        let description = description(row, 10)?;
        let grey = row.get(9)?;
        let path = Path::read(row, 6)?;
        let sighting = Sighting {
            key: TrackKey { camera: row.get(1)?, number: number(row, 2)? },
            presence: if row.get(3)? { Presence::Hidden } else { Presence::Ended },
            first: Place { time: row.get(4)?, rect: path.first },
            last: Place { time: row.get(5)?, rect: path.last },
            velocity: path.velocity,
            appearance: vector.map(|(descriptor, crops)| Appearance {
                description,
                grey,
                ..Appearance::new(descriptor, crops)
            }),
        };
        let verdict = match row.get(11)? {
            Some(person) => Some(Verdict { person, seq: number(row, 12)?, pinned: row.get(13)? }),
            None => None,
        };
        Ok(StoredTrack { id, sighting, description, thumbnail: portrait.thumbnail, verdict })
    }

    fn stored_tracks(self, clauses: &str, parameters: impl Params, mut take: impl FnMut(StoredTrack)) -> Result<()> {
        let mut query = self.database.prepare_cached(&format!("{SELECT_STORED} {clauses}"))?;
        for track in query.query_and_then(parameters, |row| self.stored_track(row))? {
            take(track?);
        }
        Ok(())
    }

    pub fn has_tracks(self) -> Result<bool> {
        Ok(self.database.prepare_cached("SELECT 1 FROM track")?.exists([])?)
    }

    /// In the order that they started.
    pub fn each_track(self, take: impl FnMut(StoredTrack)) -> Result<()> {
        self.stored_tracks("ORDER BY id", [], take)
    }

    pub fn track(self, id: TrackId) -> Result<Option<StoredTrack>> {
        let mut found = None;
        self.stored_tracks("WHERE id = ?", [id], |track| found = Some(track))?;
        Ok(found)
    }

    /// The newest that have a vector of the present embedder, newest first.
    pub fn latest_with_vectors(self, limit: usize) -> Result<Vec<StoredTrack>> {
        let clauses = "WHERE bytes IS NOT NULL AND ?1 IN (generation, renewed) ORDER BY id DESC LIMIT ?2";
        let mut tracks = Vec::new();
        self.stored_tracks(clauses, [self.generation, limit as i64], |track| tracks.push(track))?;
        Ok(tracks)
    }

    /// The tracks that have a thumbnail and no vector of the present embedder, oldest first.
    pub fn renewable_tracks(self) -> Result<Vec<TrackId>> {
        let query = "SELECT id FROM track WHERE has_thumbnail AND generation != ?1 AND renewed IS NOT ?1 ORDER BY id";
        Ok(rows(self.database, query, [self.generation], |row| row.get(0))?)
    }

    /// The open tracks that were in view during `span`.
    pub fn open_tracks_in(self, span: Span) -> Result<Vec<TrackId>> {
        let query = format!("SELECT id FROM track INDEXED BY open_tracks WHERE open AND {}", Span::CONDITION);
        Ok(rows(self.database, &query, span.parameters(), |row| row.get(0))?)
    }

    pub fn track_row(self, track: TrackId) -> Result<Option<TrackRow>> {
        Ok(first_row(self.database, &format!("{SELECT_ROW} WHERE id = ?"), [track], track_row)?)
    }

    /// The person's latest, newest first.
    pub fn track_rows(self, person: PersonId, limit: usize) -> Result<Vec<TrackRow>> {
        let query = format!("{SELECT_ROW} WHERE person = ? ORDER BY first_time DESC, id DESC LIMIT ?");
        Ok(rows(self.database, &query, (person, limit as i64), track_row)?)
    }

    pub fn camera_named(self, name: &str) -> Result<Option<CameraId>> {
        Ok(first_row(self.database, "SELECT id FROM camera WHERE name = ?", [name], |row| row.get(0))?)
    }
}

/// A stored portrait stays unless another is given. `kept_from` is on the retention clock.
pub(super) fn write(
    database: &Connection,
    id: TrackId,
    sighting: &Sighting,
    portrait: Option<&Portrait>,
    generation: i64,
    kept_from: Timestamp,
) -> rusqlite::Result<()> {
    let statement = "INSERT INTO track (id, camera, number, open, first_time, last_time, path, generation, crops, grey,
            description, has_thumbnail, kept_from)
        VALUES (:id, :camera, :number, :open, :first, :last, :path, :generation, :crops, :grey, :description,
            :has_thumbnail, :kept_from)
        ON CONFLICT DO UPDATE SET open = :open, last_time = :last, path = :path, crops = :crops, grey = :grey,
            description = :description, has_thumbnail = has_thumbnail OR :has_thumbnail, kept_from = :kept_from,
            generation = iif(:has_portrait, :generation, generation), renewed = iif(:has_portrait, NULL, renewed)";
    let appearance = sighting.appearance.as_ref();
    let path = Path { first: sighting.first.rect, last: sighting.last.rect, velocity: sighting.velocity };
    let parameters = named_params! {
        ":id": id,
        ":camera": sighting.key.camera,
        ":number": sighting.key.number.cast_signed(),
        ":open": sighting.presence != Presence::Ended,
        ":first": sighting.first.time,
        ":last": sighting.last.time,
        ":path": path.to_bytes(),
        ":generation": generation,
        ":crops": appearance.map_or(0, |appearance| appearance.crops),
        ":grey": appearance.is_some_and(|appearance| appearance.grey),
        ":description": appearance.and_then(|appearance| appearance.description).map(|description| description.0),
        ":has_thumbnail": portrait.is_some_and(|portrait| portrait.thumbnail.is_some()),
        ":has_portrait": portrait.is_some(),
        ":kept_from": kept_from,
    };
    execute(database, statement, parameters)?;
    if let Some(portrait) = portrait {
        execute(database, "REPLACE INTO portrait VALUES (?, ?)", (id, portrait.to_bytes()))?;
    }
    Ok(())
}

/// It does nothing if the track has gone meanwhile, or has been described afresh.
pub(super) fn renew(database: &Connection, id: TrackId, vector: &Descriptor, generation: i64) -> Result<()> {
    let query = "SELECT bytes FROM track JOIN portrait ON portrait.track = id WHERE id = ? AND generation != ?";
    let bytes: Option<Vec<u8>> = first_row(database, query, (id, generation), |row| row.get(0))?;
    if let Some(portrait) = bytes.as_deref().and_then(Portrait::from_bytes) {
        let portrait = Portrait { renewed: Some(vector.clone()), ..portrait };
        execute(database, "REPLACE INTO portrait VALUES (?, ?)", (id, portrait.to_bytes()))?;
        execute(database, "UPDATE track SET renewed = ? WHERE id = ?", (generation, id))?;
    }
    Ok(())
}

pub(super) fn close(database: &Connection, id: TrackId) -> rusqlite::Result<()> {
    execute(database, "UPDATE track SET open = 0 WHERE id = ? AND open", [id])?;
    Ok(())
}

pub(super) fn delete(database: &Connection, id: TrackId) -> rusqlite::Result<()> {
    super::edits::delete_anchored_at(database, id)?;
    let owner = super::people::owner(database, id)?;
    execute(database, "DELETE FROM portrait WHERE track = ?", [id])?;
    execute(database, "DELETE FROM track WHERE id = ?", [id])?;
    match owner {
        Some(person) => super::people::drop_if_unseen(database, person),
        None => Ok(()),
    }
}
