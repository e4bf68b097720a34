//! Read-only connections, so that no query holds up the writer.

use super::Checkpoint;
use super::opening::read_checkpoint;
use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use std::path::PathBuf;

/// Connections that are kept open between queries.
const MAX_IDLE: usize = 8;

/// The queries are in the files of their subjects.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub(super) database: &'a Connection,
    /// The number of the embedder whose vectors are read.
    pub(super) generation: i64,
}

impl Reader<'_> {
    /// As of the last commit.
    pub fn checkpoint(self) -> Result<Checkpoint> {
        read_checkpoint(self.database)
    }
}

pub struct ReaderPool {
    location: PathBuf,
    generation: i64,
    idle: Mutex<Vec<Connection>>,
}

impl ReaderPool {
    pub(super) fn new(location: PathBuf, generation: i64) -> Self {
        Self { location, generation, idle: Mutex::default() }
    }

    /// All of `queries` see the database as it was at one moment.
    pub fn read<T>(&self, queries: impl FnOnce(Reader) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let mut database = match idle {
            Some(database) => database,
            None => self.connect()?,
        };
        let transaction = database.transaction()?;
        let outcome = queries(Reader { database: &transaction, generation: self.generation });
        transaction.finish()?;
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(database);
        }
        outcome
    }

    /// So that the writer's connection is the last to close, and removes the write-ahead log.
    pub fn close_idle(&self) {
        self.idle.lock().clear();
    }

    fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = Connection::open_with_flags(&self.location, flags)?;
        database.set_prepared_statement_cache_capacity(64);
        // `read_uncommitted` affects only a database in memory, whose readers would otherwise lock its tables.
        database.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA read_uncommitted = ON")?;
        Ok(database)
    }
}
