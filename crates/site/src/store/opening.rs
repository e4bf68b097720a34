//! Opening the database: checking it, migrating it, and making sure that no number is given out twice.

use super::columns::{number, rows};
use super::folder::{DATABASE, Marker};
use super::{Checkpoint, EMBEDDER_NOTE, Folder, Notes, Store};
use anyhow::{Context, Result, ensure};
use reidd_core::domain::Counters;
use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Each takes the database from the format before it.
pub(super) const FORMATS: &[M] =
    &[M::up(include_str!("format-1.sql")), M::up(include_str!("format-2.sql")), M::up(include_str!("format-3.sql"))];
/// A larger database would take too long to check at every start. Damage to it shows when it is read.
const MAX_CHECKED_BYTES: u64 = 256 << 20;
/// Skipped when numbers may have been given out that the database never got: two months at 2,000 a second.
pub(super) const SKIPPED_NUMBERS: u64 = 10_000_000_000;

const PRAGMAS: &str = "
    PRAGMA page_size = 4096; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216;
    PRAGMA cache_size = -16384";

impl Store {
    /// A site that lasts as long as the process.
    pub fn in_memory() -> Result<Self> {
        let name = format!("file:reidd-{:x}?mode=memory&cache=shared", rand::random::<u128>());
        Self::load(Connection::open(&name)?, name.into(), None)
    }

    pub fn open(path: &Path) -> Result<Self> {
        Self::open_folder(path, MAX_CHECKED_BYTES)
    }

    /// For a command, which should not wait for the whole database to be checked.
    pub(crate) fn open_unchecked(path: &Path) -> Result<Self> {
        Self::open_folder(path, 0)
    }

    fn open_folder(path: &Path, max_checked_bytes: u64) -> Result<Self> {
        let open = || {
            let folder = Folder::claim(path)?;
            // SQLite gives its journals the permissions of this file.
            let bytes = folder.file(DATABASE)?.metadata()?.len();
            Self::open_database(folder, bytes <= max_checked_bytes)
                .context("site.sqlite was left as it is; restore a backup, or move the folder away to start afresh")
        };
        open().with_context(|| format!("cannot use the state folder {}", path.display()))
    }

    fn open_database(folder: Folder, check: bool) -> Result<Self> {
        let location = folder.path.join(DATABASE);
        let database = Connection::open(&location)?;
        if check {
            let verdict: String = database.query_one("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            ensure!(verdict == "ok", "it is damaged ({})", verdict.lines().last().unwrap_or_default());
        }
        Self::load(database, location, Some(Arc::new(folder)))
    }

    fn load(mut database: Connection, location: PathBuf, folder: Option<Arc<Folder>>) -> Result<Self> {
        let marker = match &folder {
            Some(folder) => folder.marker()?,
            None => Marker::Absent,
        };
        let format = readable_format(&database, marker)?;
        database.busy_timeout(Duration::from_millis(50))?;
        database.set_prepared_statement_cache_capacity(64);
        database.execute_batch(PRAGMAS)?;
        Migrations::from_slice(FORMATS).to_latest(&mut database)?;

        let opened_at_seq = read_checkpoint(&database)?.counters.seq;
        let has_every_number = match marker {
            _ if format < 2 => true,
            Marker::ForThisFile => true,
            Marker::Empty => format == 2,
            // The disk was full at the end of the last run, or this is a backup or another copy.
            Marker::Absent | Marker::ForAnotherFile => false,
        };
        if !has_every_number {
            skip_numbers(&mut database)?;
        }
        if let Some(folder) = folder.as_ref().filter(|_| marker != Marker::ForThisFile) {
            folder.mark_durable()?;
        }

        let mut store = Self {
            location,
            folder,
            site: database.query_one("SELECT id FROM site", [], |row| row.get(0))?,
            checkpoint: read_checkpoint(&database)?,
            opened_at_seq,
            generation: 0,
            cameras: rows(&database, "SELECT id, name FROM camera", [], |row| row.try_into())?,
            notes: Arc::new(Notes::load(&database)?),
            backlog: VecDeque::new(),
            failure: None,
            marked_durable: true,
            needs_scrub: true,
            database,
        };
        if let Some(fingerprint) = store.notes.get(EMBEDDER_NOTE) {
            store.use_embedder(&fingerprint)?;
        }
        Ok(store)
    }
}

/// 0 is a new database.
fn readable_format(database: &Connection, marker: Marker) -> Result<usize> {
    let format = database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    let newest = FORMATS.len();
    ensure!(format <= newest, "it has format {format}, and this reidd reads up to {newest}; upgrade reidd");
    let is_empty: bool = database.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))?;
    let is_new = is_empty && marker == Marker::Absent;
    ensure!(format > 0 || is_new, "it has been emptied, or is another program's");
    Ok(format)
}

fn skip_numbers(database: &mut Connection) -> Result<()> {
    let skip = [SKIPPED_NUMBERS.cast_signed()];
    let transaction = database.transaction()?;
    transaction.execute("INSERT INTO lost SELECT last_seq + 1, last_seq + ? FROM site", skip)?;
    transaction.execute(
        "UPDATE site SET last_seq = last_seq + ?1, last_track = last_track + ?1, last_person = last_person + ?1",
        skip,
    )?;
    Ok(transaction.commit()?)
}

pub(super) fn read_checkpoint(database: &Connection) -> Result<Checkpoint> {
    let query = "SELECT last_seq, last_track, last_person, now, to_utc, retention_now, saved_utc FROM site";
    Ok(database.prepare_cached(query)?.query_one([], |row| {
        Ok(Checkpoint {
            counters: Counters { seq: number(row, 0)?, track: number(row, 1)?, person: number(row, 2)? },
            now: row.get(3)?,
            to_utc: row.get(4)?,
            retention_now: row.get(5)?,
            utc: row.get(6)?,
        })
    })?)
}
