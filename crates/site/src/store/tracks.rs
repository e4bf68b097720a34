//! Reading tracks back as the linker saw them.

use super::columns::{all, number};
use super::{Portrait, Store};
use anyhow::{Context, Result};
use reidd_core::domain::{
    Appearance, Description, PersonId, Place, Presence, Rect, Sighting, Thumbnail, TrackId, TrackKey,
};
use rusqlite::Row;

const SELECT: &str = "SELECT id, camera, number, open, first_time, last_time, path, generation, crops, grey,
    description, person, verdict_seq, pinned, bytes FROM track LEFT JOIN portrait ON portrait.track = id";

#[derive(Clone, Debug)]
pub struct StoredTrack {
    pub id: TrackId,
    /// With no appearance if its vector is another embedder's.
    pub sighting: Sighting,
    pub description: Option<Description>,
    pub thumbnail: Option<Thumbnail>,
    pub person: Option<PersonId>,
    /// Of the event that last named its person.
    pub verdict_seq: u64,
    /// An operator chose its person.
    pub pinned: bool,
}

/// The first box, the last box and the velocity.
pub(super) fn path(row: &Row, column: usize) -> rusqlite::Result<([Rect; 2], [f32; 2])> {
    let bytes: [u8; 40] = row.get(column)?;
    let value = |index: usize| f32::from_le_bytes(bytes.as_chunks().0[index]);
    Ok(([0, 4].map(|at| Rect::new(value(at), value(at + 1), value(at + 2), value(at + 3))), [value(8), value(9)]))
}

pub(super) fn description(row: &Row, column: usize) -> rusqlite::Result<Option<Description>> {
    let stored: Option<Vec<u8>> = row.get(column)?;
    Ok(stored.map(|bytes| Description(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))))
}

impl Store {
    fn read_track(&self, row: &Row) -> Result<StoredTrack> {
        let (id, ([first, last], velocity), description) = (row.get(0)?, path(row, 6)?, description(row, 10)?);
        let portrait = row.get_ref(14)?.as_blob_or_null()?.map_or(Some(Portrait::default()), Portrait::from_bytes);
        let Portrait { descriptor, thumbnail } =
            portrait.with_context(|| format!("{id:?} is damaged in site.sqlite"))?;
        let (current, crops, grey) = (row.get::<_, i64>(7)? == self.generation, row.get(8)?, row.get(9)?);
        let sighting = Sighting {
            key: TrackKey { camera: row.get(1)?, number: number(row, 2)? },
            presence: if row.get(3)? { Presence::Hidden } else { Presence::Ended },
            first: Place { time: row.get(4)?, rect: first },
            last: Place { time: row.get(5)?, rect: last },
            velocity,
            appearance: descriptor.filter(|_| current).map(|descriptor| Appearance {
                descriptor,
                crops,
                description,
                grey,
            }),
        };
        let verdict_seq = row.get::<_, Option<i64>>(12)?.unwrap_or(0).cast_unsigned();
        Ok(StoredTrack {
            id,
            sighting,
            description,
            thumbnail,
            person: row.get(11)?,
            verdict_seq,
            pinned: row.get(13)?,
        })
    }

    /// In the order that they started.
    pub fn each_track(&self, mut take: impl FnMut(StoredTrack)) -> Result<()> {
        let mut query = self.database.prepare(&format!("{SELECT} ORDER BY id"))?;
        query.query_and_then([], |row| self.read_track(row))?.try_for_each(|track| track.map(&mut take))
    }

    /// The tracks with a thumbnail whose vectors are of `embedder`, unless that is in use, and whether each is grey.
    pub fn outdated_with_thumbnails(&self, embedder: &str) -> Result<Vec<(TrackId, bool)>> {
        let query = "SELECT track.id, grey FROM generation CROSS JOIN track ON generation = generation.id
            WHERE name = ? AND generation.id != ? AND has_thumbnail";
        Ok(all(&self.database, query, (embedder, self.generation), |row| row.try_into())?)
    }

    pub fn track(&self, id: TrackId) -> Result<Option<StoredTrack>> {
        let mut query = self.database.prepare_cached(&format!("{SELECT} WHERE id = ?"))?;
        query.query_and_then([id], |row| self.read_track(row))?.next().transpose()
    }
}
