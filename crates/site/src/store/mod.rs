//! The site's memory, in SQLite: tracks, people, the event log and what was learned. docs/state.md gives the format.

mod access;
mod columns;
mod events;
mod folder;
mod people;
mod portrait;
mod removal;
mod tracks;
mod writing;

pub use folder::{Folder, InUse, back_up, expect_site};
pub use people::Span;
pub use portrait::Portrait;
#[cfg(test)]
pub use portrait::vector_bytes;
pub use removal::Doomed;
pub use tracks::StoredTrack;
pub use writing::Change;

use anyhow::{Context, Result, ensure};
use reidd_core::domain::{CameraId, Counters, Timestamp};
use rusqlite::Connection;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each takes the database from the format before it.
const FORMATS: [&str; 2] = [include_str!("format-1.sql"), include_str!("format-2.sql")];
/// A larger database would take too long to check at every start. Damage to it shows when it is read.
const MOST_CHECKED_BYTES: u64 = 256 << 20;
/// Skipped when numbers may have been given out that the database never got: two months at 2,000 a second.
const UNKNOWN_NUMBERS: u64 = 10_000_000_000;

/// Where the site has got to. Saved with every commit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    pub counters: Counters,
    pub now: Timestamp,
    /// The microseconds to add to the site's timeline to get UTC.
    pub to_utc: i64,
}

pub struct Store {
    database: Connection,
    /// `None` in memory.
    pub folder: Option<Arc<Folder>>,
    pub site: String,
    pub mark: Mark,
    /// The last `seq` that the database had on opening.
    pub opened_at_seq: u64,
    /// Of the vectors being stored.
    pub generation: i64,
    cameras: BTreeMap<CameraId, String>,
    notes: BTreeMap<String, String>,
    /// Notes that have changed since the last commit.
    unsaved_notes: BTreeSet<String>,
    /// What the disk has not taken, with when each happened.
    backlog: VecDeque<(Timestamp, Change)>,
    /// When and why the last commit failed.
    failure: Option<(Instant, String)>,
    /// Removed bytes may still be in the write-ahead log.
    unscrubbed: bool,
}

impl Store {
    /// A site that lasts as long as the process.
    pub fn in_memory() -> Result<Self> {
        Self::load(Connection::open_in_memory()?, None)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let folder = Folder::claim(path)?;
            // SQLite gives its journals the permissions of this file.
            let bytes = folder.file(folder::DATABASE)?.metadata()?.len();
            let load = || {
                let database = Connection::open(folder.path.join(folder::DATABASE))?;
                if bytes <= MOST_CHECKED_BYTES {
                    let verdict: String = database.query_one("PRAGMA quick_check(1)", [], |row| row.get(0))?;
                    ensure!(verdict == "ok", "it is damaged ({})", verdict.lines().last().unwrap_or_default());
                }
                Self::load(database, Some(Arc::new(folder)))
            };
            load().context("site.sqlite was left as it is; restore a backup, or move the folder away to start afresh")
        };
        open().with_context(|| format!("cannot use the state folder {}", path.display()))
    }

    fn load(mut database: Connection, folder: Option<Arc<Folder>>) -> Result<Self> {
        let (format, newest) =
            (database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize, FORMATS.len());
        ensure!(format <= newest, "it has format {format}, and this reidd reads up to {newest}; upgrade reidd");
        let sealed = folder.as_ref().is_some_and(|folder| folder.is_sealed());
        let empty = database.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))?;
        ensure!(format > 0 || empty && !sealed, "it has been emptied, or is another program's");
        database.busy_timeout(Duration::from_millis(50))?;
        database.set_prepared_statement_cache_capacity(64);
        database.execute_batch(
            "PRAGMA page_size = 4096; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216",
        )?;

        let opening = database.transaction()?;
        FORMATS[format..].iter().try_for_each(|step| opening.execute_batch(step))?;
        let opened_at_seq = opening.query_one("SELECT last_seq FROM site", [], |row| columns::number(row, 0))?;
        if format < newest {
            opening.pragma_update(None, "user_version", newest as u32)?;
        }
        // The disk was full at the end of the last run, or this is a backup.
        if format >= 2 && !sealed {
            let skip = [UNKNOWN_NUMBERS.cast_signed()];
            opening.execute("INSERT INTO lost SELECT last_seq + 1, last_seq + ? FROM site", skip)?;
            opening.execute(
                "UPDATE site SET last_seq = last_seq + ?1, last_track = last_track + ?1, last_person = last_person + ?1",
                skip,
            )?;
        }
        opening.commit()?;
        folder.iter().try_for_each(|folder| folder.set_sealed(true))?;

        let query = "SELECT id, last_seq, last_track, last_person, now, to_utc FROM site";
        let (site, mark) = database.query_one(query, [], |row| {
            let number = |column| columns::number(row, column);
            let counters = Counters { seq: number(1)?, track: number(2)?, person: number(3)? };
            Ok((row.get(0)?, Mark { counters, now: row.get(4)?, to_utc: row.get(5)? }))
        })?;
        let cameras = columns::all(&database, "SELECT id, name FROM camera", [], |row| row.try_into())?;
        let notes = columns::all(&database, "SELECT key, value FROM note", [], |row| row.try_into())?;
        Ok(Self {
            database,
            folder,
            site,
            mark,
            opened_at_seq,
            generation: 0,
            cameras: cameras.into_iter().collect(),
            notes: notes.into_iter().collect(),
            unsaved_notes: BTreeSet::new(),
            backlog: VecDeque::new(),
            failure: None,
            unscrubbed: true,
        })
    }

    pub fn cameras(&self) -> &BTreeMap<CameraId, String> {
        &self.cameras
    }

    pub fn find_camera(&self, name: &str) -> Option<CameraId> {
        self.cameras.iter().find(|(_, known)| *known == name).map(|(&id, _)| id)
    }

    /// A name keeps its number for ever.
    pub fn number_cameras<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<CameraId>> {
        let (mut known, adding) = (self.cameras.clone(), self.database.unchecked_transaction()?);
        let number = |name: &str| {
            if let Some(id) = self.find_camera(name) {
                return Ok(id);
            }
            let id = CameraId(known.len());
            adding.execute("INSERT INTO camera VALUES (?, ?)", (id, name))?;
            known.insert(id, name.to_owned());
            Ok(id)
        };
        let ids = names.into_iter().map(number).collect::<Result<_>>()?;
        adding.commit()?;
        self.cameras = known;
        Ok(ids)
    }

    /// Vectors stored from now on are this embedder's.
    pub fn use_embedder(&mut self, fingerprint: &str) -> Result<()> {
        self.database.execute("INSERT OR IGNORE INTO generation (name) VALUES (?)", [fingerprint])?;
        let query = "SELECT id FROM generation WHERE name = ?";
        self.generation = self.database.query_one(query, [fingerprint], |row| row.get(0))?;
        Ok(())
    }

    pub fn note(&self, key: &str) -> Option<&str> {
        self.notes.get(key).map(String::as_str)
    }

    pub fn notes(&self) -> &BTreeMap<String, String> {
        &self.notes
    }

    /// Saved with the next commit. An empty value removes the note.
    pub fn set_note(&mut self, key: &str, value: String) {
        if self.note(key).unwrap_or_default() != value {
            self.unsaved_notes.insert(key.to_owned());
            drop(if value.is_empty() { self.notes.remove(key) } else { self.notes.insert(key.to_owned(), value) });
        }
    }
}

#[cfg(test)]
mod tests;
