//! The state folder: the site's id, and the numbers that it must never give out again.

use crate::domain::Counters;
use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

const FORMAT: u32 = 1;
const SCHEMA: &str = "CREATE TABLE site (
    id TEXT NOT NULL,
    last_seq INTEGER NOT NULL DEFAULT 0,
    last_track INTEGER NOT NULL DEFAULT 0,
    last_person INTEGER NOT NULL DEFAULT 0
) STRICT";

pub struct Store {
    database: Connection,
    pub site: String,
    /// As they were on opening.
    pub counters: Counters,
    _lock: Option<File>,
}

fn private_file(path: &Path) -> std::io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}

impl Store {
    /// A site that lasts as long as the process.
    pub fn in_memory() -> Result<Self> {
        Self::load(Connection::open_in_memory()?, None)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let lock = private_file(&folder.join("lock"))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => bail!("another reidd is using it; give each its own --state"),
                locked => locked?,
            }
            // SQLite gives its journals the permissions of this file.
            let path = std::path::absolute(folder.join("site.sqlite"))?;
            private_file(&path)?;
            Self::load(Connection::open(path)?, Some(lock)).context("site.sqlite was left as it is")
        };
        open().with_context(|| format!("cannot use the state folder {}", folder.display()))
    }

    fn load(mut database: Connection, lock: Option<File>) -> Result<Self> {
        let format: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(format <= FORMAT, "it has format {format}, and this reidd reads up to {FORMAT}; upgrade reidd");
        if format == 0 {
            let creation = database.transaction()?;
            creation.execute(SCHEMA, [])?;
            creation.execute("INSERT INTO site (id) VALUES (lower(hex(randomblob(16))))", [])?;
            creation.pragma_update(None, "user_version", FORMAT)?;
            creation.commit()?;
        }
        let (site, counters) =
            database.query_one("SELECT id, last_seq, last_track, last_person FROM site", [], |row| {
                let number = |column| row.get(column).map(i64::cast_unsigned);
                Ok((row.get(0)?, Counters { seq: number(1)?, track: number(2)?, person: number(3)? }))
            })?;
        database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
        Ok(Self { database, site, counters, _lock: lock })
    }

    /// Call it before anybody sees the numbers.
    pub fn save(&self, Counters { seq, track, person }: Counters) -> Result<()> {
        let mut update =
            self.database.prepare_cached("UPDATE site SET last_seq = ?, last_track = ?, last_person = ?")?;
        update.execute([seq, track, person].map(u64::cast_signed)).context("cannot write to the state folder")?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(folder: &Path) -> String {
        format!("{:#}", Store::open(folder).err().expect("a refusal"))
    }

    #[test]
    fn a_site_keeps_its_id_and_numbers_and_shares_neither() {
        let (folder, counters) = (tempfile::tempdir().unwrap(), Counters { seq: 9, track: 5, person: 3 });
        let first = Store::open(folder.path()).unwrap();
        first.save(counters).unwrap();
        assert!(refusal(folder.path()).contains("another reidd"));
        let site = first.site.clone();
        drop(first);
        let second = Store::open(folder.path()).unwrap();
        assert_eq!((&second.site, second.counters), (&site, counters));
        assert_ne!(Store::in_memory().unwrap().site, site);
    }

    #[test]
    fn a_newer_or_damaged_store_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("site.sqlite");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", FORMAT + 1).unwrap();
        assert!(refusal(folder.path()).contains("upgrade reidd"));
        std::fs::write(&path, [7; 5000]).unwrap();
        assert!(refusal(folder.path()).contains("not a database"));
        assert_eq!(std::fs::read(&path).unwrap(), [7; 5000]);
    }
}
