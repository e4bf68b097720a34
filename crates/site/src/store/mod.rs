//! The site's database: tracks, people, the event log and what was learned. docs/state.md gives the format.
//!
//! `Store` is the one connection that writes. A `Reader` makes queries, on that connection or on one of a `ReaderPool`.

mod access;
mod alerts;
mod backup;
mod columns;
mod edits;
mod erasure;
mod events;
mod expiry;
mod folder;
mod ledger;
mod notes;
mod opening;
mod passages;
mod people;
mod portrait;
mod readers;
mod suggestions;
#[cfg(test)]
mod tests;
mod totals;
mod tracks;
mod watches;
mod writing;

pub use backup::back_up;
pub use folder::{Folder, InUse, expect_site};
pub use portrait::Portrait;
pub use totals::report;
pub use tracks::Span;

pub(crate) use access::{AuditEntry, AuditRow, TokenRow};
pub(crate) use alerts::AlertRow;
pub(crate) use edits::{Anchor, Annotation, MovedTracks, Undo};
pub(crate) use erasure::{ErasePlan, ErasureJob, Selection};
pub(crate) use events::LoggedEvent;
pub(crate) use expiry::ExpiryRound;
pub(crate) use notes::Notes;
pub(crate) use passages::OpenStay;
#[cfg(test)]
pub(crate) use portrait::vector_bytes;
pub(crate) use readers::{Reader, ReaderPool};
pub(crate) use suggestions::SuggestionRow;
pub(crate) use tracks::{StoredTrack, TrackRow};
pub(crate) use watches::{Ending, MAX_PICTURES, PictureSource, WatchRow};
pub(crate) use writing::Change;

use anyhow::Result;
use reidd_core::domain::{CameraId, Counters, Timestamp};
use rusqlite::Connection;
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

/// The note with the fingerprint of the embedder that the daemon last ran with.
pub(crate) const EMBEDDER_NOTE: &str = "embedder";

/// Where the site has got to. Saved with every commit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Checkpoint {
    pub counters: Counters,
    /// On the site's timeline.
    pub now: Timestamp,
    /// The microseconds to add to the site's timeline to get UTC.
    pub to_utc: i64,
    /// On the retention clock.
    pub retention_now: Timestamp,
    /// What the host's clock said at `retention_now`.
    pub utc: Timestamp,
}

/// A commit that the disk did not take.
struct WriteFailure {
    at: Instant,
    why: String,
}

/// The number of the embedder with this fingerprint.
fn generation_of(database: &Connection, fingerprint: &str) -> rusqlite::Result<i64> {
    database.execute("INSERT OR IGNORE INTO generation (name) VALUES (?)", [fingerprint])?;
    database.query_one("SELECT id FROM generation WHERE name = ?", [fingerprint], |row| row.get(0))
}

pub struct Store {
    database: Connection,
    /// What other connections open: a file, or the name of a database in memory.
    location: PathBuf,
    /// `None` in memory.
    pub(crate) folder: Option<Arc<Folder>>,
    /// The site's id.
    pub site: String,
    pub(crate) checkpoint: Checkpoint,
    /// The last `seq` that the database had on opening.
    pub(crate) opened_at_seq: u64,
    /// The number of the embedder whose vectors are read and written.
    generation: i64,
    cameras: BTreeMap<CameraId, String>,
    pub(crate) notes: Arc<Notes>,
    /// What the disk has not yet taken, with when each happened.
    backlog: VecDeque<(Checkpoint, Change)>,
    failure: Option<WriteFailure>,
    /// The folder has its `durable` marker.
    marked_durable: bool,
    /// Removed bytes may still be in the write-ahead log.
    needs_scrub: bool,
}

impl Store {
    /// It does not see the backlog.
    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader { database: &self.database, generation: self.generation }
    }

    /// Choose the embedder first.
    pub(crate) fn reader_pool(&self) -> ReaderPool {
        ReaderPool::new(self.location.clone(), self.generation)
    }

    pub(crate) fn cameras(&self) -> &BTreeMap<CameraId, String> {
        &self.cameras
    }

    /// A name keeps its number for ever.
    pub(crate) fn number_cameras<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<CameraId>> {
        let mut known: BTreeMap<_, _> = self.cameras.iter().map(|(&id, name)| (name.clone(), id)).collect();
        let mut ids = Vec::new();
        let transaction = self.database.transaction()?;
        for name in names {
            if !known.contains_key(name) {
                let id = CameraId(known.len());
                transaction.execute("INSERT INTO camera VALUES (?, ?)", (id, name))?;
                known.insert(name.to_owned(), id);
            }
            ids.push(known[name]);
        }
        transaction.commit()?;
        self.cameras = known.into_iter().map(|(name, id)| (id, name)).collect();
        Ok(ids)
    }

    /// From now on, only this embedder's vectors are read and written.
    pub(crate) fn use_embedder(&mut self, fingerprint: &str) -> Result<()> {
        self.generation = generation_of(&self.database, fingerprint)?;
        Ok(())
    }

    /// Makes the disk seem full to SQLite, or not.
    #[cfg(test)]
    pub(crate) fn pretend_full(&self, full: bool) {
        self.database.pragma_update(None, "max_page_count", if full { 1 } else { 1 << 20 }).unwrap();
    }
}
