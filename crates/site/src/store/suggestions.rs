//! The linker's suggestions. Each is between two tracks, so it follows them through edits, and goes when either does.

use super::Reader;
use super::columns::{execute, first_row, number, rows};
use anyhow::Result;
use reidd_core::domain::{PersonId, TrackId};
use reidd_core::link::Suggestion;
use rusqlite::{Connection, Row};

/// Those that are neither dismissed nor so already.
const SELECT_OPEN: &str = "SELECT suggestion.id, moved.person, kept.person, track, origin, is_merge,
        suggestion.confidence
    FROM suggestion CROSS JOIN track AS moved ON moved.id = track CROSS JOIN track AS kept ON kept.id = origin
    WHERE NOT dismissed AND moved.person != kept.person";

pub struct SuggestionRow {
    pub id: u64,
    /// The people of its track and of its origin.
    pub from: PersonId,
    pub to: PersonId,
    pub suggestion: Suggestion,
}

fn suggestion_row(row: &Row) -> rusqlite::Result<SuggestionRow> {
    let suggestion =
        Suggestion { track: row.get(3)?, origin: row.get(4)?, is_merge: row.get(5)?, confidence: row.get(6)? };
    Ok(SuggestionRow { id: number(row, 0)?, from: row.get(1)?, to: row.get(2)?, suggestion })
}

impl Reader<'_> {
    /// About one person or about anybody, newest first.
    pub fn suggestions(self, about: Option<PersonId>, limit: usize) -> Result<Vec<SuggestionRow>> {
        let query = format!(
            "{SELECT_OPEN} AND (?1 IS NULL OR ?1 IN (moved.person, kept.person)) ORDER BY suggestion.id DESC LIMIT ?2"
        );
        Ok(rows(self.database, &query, (about, limit as i64), suggestion_row)?)
    }

    pub fn suggestion(self, id: u64) -> Result<Option<SuggestionRow>> {
        let query = format!("{SELECT_OPEN} AND suggestion.id = ?");
        Ok(first_row(self.database, &query, [id.cast_signed()], suggestion_row)?)
    }
}

/// Two people have one suggestion at most, so one that was dismissed is not made again.
pub(super) fn write(database: &Connection, suggestion: &Suggestion) -> rusqlite::Result<()> {
    let statement = "INSERT INTO suggestion SELECT NULL, moved.id, kept.id, ?3, ?4, 0
        FROM track AS moved, track AS kept WHERE moved.id = ?1 AND kept.id = ?2 AND NOT EXISTS (
            SELECT 1 FROM track AS ours CROSS JOIN suggestion ON suggestion.track = ours.id
                CROSS JOIN track AS theirs ON theirs.id = origin
            WHERE ours.person IN (moved.person, kept.person) AND theirs.person IN (moved.person, kept.person)
                AND ours.person != theirs.person)";
    let Suggestion { track, origin, is_merge, confidence } = *suggestion;
    execute(database, statement, (track, origin, is_merge, confidence))?;
    Ok(())
}

/// Notes that an operator holds the two tracks to be of two people.
pub(super) fn dismiss(database: &Connection, tracks: [TrackId; 2]) -> rusqlite::Result<()> {
    execute(database, "DELETE FROM suggestion WHERE track IN (?1, ?2) AND origin IN (?1, ?2)", tracks)?;
    let statement = "INSERT INTO suggestion SELECT NULL, moved.id, kept.id, 0, 0, 1
        FROM track AS moved, track AS kept WHERE moved.id = ? AND kept.id = ?";
    execute(database, statement, tracks)?;
    Ok(())
}
