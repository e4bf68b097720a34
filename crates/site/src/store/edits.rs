//! Names and holds, and what it takes to undo an operator's edit.

use super::Reader;
use super::columns::{execute, first_row};
use anyhow::Result;
use reidd_core::domain::{PersonId, Timestamp, TrackId};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// For how long an edit can be undone, and somebody who was released is still kept.
pub const GRACE_SECONDS: f32 = 24.0 * 3600.0;

/// What an operator has said of a person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    pub name: Option<String>,
    pub held: bool,
}

/// How things were before an edit. It refers to people by their tracks, since their ids may change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undo {
    /// The person who was named or held, or who gained tracks.
    pub target: Option<Anchor>,
    pub moved: Option<MovedTracks>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Anchor {
    /// One of the person's tracks.
    pub track: TrackId,
    pub annotation: Annotation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MovedTracks {
    pub tracks: Vec<TrackId>,
    /// A track that their person still has, unless they took them all.
    pub left_behind: Option<TrackId>,
    /// Of the person that they came from.
    pub annotation: Annotation,
}

pub struct Edit {
    pub id: i64,
    pub action: String,
    pub undo: Undo,
}

impl Undo {
    /// A track of each person that the edit touched. They are pinned, so that they go on standing for those people.
    pub fn anchors(&self) -> Vec<TrackId> {
        let mut anchors = Vec::from_iter(self.target.as_ref().map(|target| target.track));
        if let Some(moved) = &self.moved {
            anchors.extend(moved.tracks.last());
            anchors.extend(moved.left_behind);
        }
        anchors
    }

    /// `made` is on the retention clock.
    pub(super) fn write(&self, database: &Connection, action: &str, made: Timestamp) -> Result<()> {
        execute(database, "INSERT INTO edit VALUES (NULL, ?, ?, ?)", (made, action, serde_json::to_string(self)?))?;
        let edit = database.last_insert_rowid();
        for track in self.anchors() {
            execute(database, "INSERT INTO edit_track VALUES (?, ?)", (track, edit))?;
            execute(database, "UPDATE track SET pinned = 1 WHERE id = ?", [track])?;
        }
        Ok(())
    }
}

impl Annotation {
    /// Whether the person's present tracks are pinned, so that the linker cannot take them from the name or the hold.
    pub fn pins(&self) -> bool {
        self.held || self.name.is_some()
    }

    /// `now` is on the retention clock.
    pub(super) fn write(&self, database: &Connection, person: PersonId, now: Timestamp) -> rusqlite::Result<()> {
        let statement = "INSERT INTO person (id, name, held) VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET name = ?2, held = ?3, kept_until = iif(held AND NOT ?3, ?4, kept_until)";
        execute(database, statement, (person, &self.name, self.held, now.plus(GRACE_SECONDS)))?;
        if self.pins() {
            execute(database, "UPDATE track SET pinned = 1 WHERE person = ? AND NOT pinned", [person])?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// The last edit that touched the person and can still be undone.
    pub fn latest_edit(self, person: PersonId) -> Result<Option<Edit>> {
        let query = "SELECT id, action, undo FROM edit WHERE id =
            (SELECT max(edit) FROM track CROSS JOIN edit_track ON edit_track.track = track.id WHERE person = ?)";
        let row: Option<(i64, String, String)> = first_row(self.database, query, [person], |row| row.try_into())?;
        let Some((id, action, undo)) = row else { return Ok(None) };
        Ok(Some(Edit { id, action, undo: serde_json::from_str(&undo)? }))
    }
}

pub(super) fn delete(database: &Connection, edit: i64) -> rusqlite::Result<()> {
    execute(database, "DELETE FROM edit WHERE id = ?", [edit])?;
    Ok(())
}

/// For a track that is being removed. The edits that came before those also go: they could no longer be undone in
/// order, and may hold the name of somebody who is being erased.
pub(super) fn delete_anchored_at(database: &Connection, track: TrackId) -> rusqlite::Result<()> {
    if database.prepare_cached("SELECT 1 FROM edit_track WHERE track = ?")?.exists([track])? {
        let statement = "WITH RECURSIVE gone (edit) AS (
                SELECT edit FROM edit_track WHERE track = ?
                UNION SELECT earlier.edit FROM gone JOIN edit_track AS later USING (edit)
                    JOIN track AS anchor ON anchor.id = later.track
                    JOIN track AS sibling ON sibling.person = anchor.person
                    JOIN edit_track AS earlier ON earlier.track = sibling.id AND earlier.edit < later.edit)
            DELETE FROM edit WHERE id IN gone";
        execute(database, statement, [track])?;
    }
    Ok(())
}
