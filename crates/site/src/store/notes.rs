//! Texts under keys: what was learned, and each sink's and edge's place. Any thread may set one without waiting for
//! the disk, and the next commit saves it.

use super::columns::{execute, rows};
use parking_lot::Mutex;
use rusqlite::{Connection, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub struct Notes(Mutex<Contents>);

struct Contents {
    values: BTreeMap<String, Arc<str>>,
    unsaved: BTreeSet<String>,
}

/// Keys with their new values, or `None` for those that were removed.
pub(super) type Unsaved = Vec<(String, Option<Arc<str>>)>;

impl Notes {
    pub(super) fn load(database: &Connection) -> Result<Self> {
        let values = rows(database, "SELECT key, value FROM note", [], |row| row.try_into())?;
        Ok(Self(Mutex::new(Contents { values, unsaved: BTreeSet::new() })))
    }

    pub fn get(&self, key: &str) -> Option<Arc<str>> {
        self.0.lock().values.get(key).cloned()
    }

    /// Those whose keys start with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> Vec<(String, Arc<str>)> {
        let contents = self.0.lock();
        let values = contents.values.iter();
        values.filter_map(|(key, value)| Some((key.strip_prefix(prefix)?.to_owned(), value.clone()))).collect()
    }

    /// An empty value removes the note.
    pub fn set(&self, key: &str, value: &str) {
        let mut contents = self.0.lock();
        if contents.values.get(key).map_or("", |old| old) == value {
            return;
        }
        if value.is_empty() {
            contents.values.remove(key);
        } else {
            contents.values.insert(key.to_owned(), value.into());
        }
        contents.unsaved.insert(key.to_owned());
    }

    pub(super) fn has_unsaved(&self) -> bool {
        !self.0.lock().unsaved.is_empty()
    }

    pub(super) fn take_unsaved(&self) -> Unsaved {
        let Contents { values, unsaved } = &mut *self.0.lock();
        let with_value = |key: String| (key.clone(), values.get(&key).cloned());
        std::mem::take(unsaved).into_iter().map(with_value).collect()
    }

    /// After a commit that failed.
    pub(super) fn put_back(&self, unsaved: Unsaved) {
        self.0.lock().unsaved.extend(unsaved.into_iter().map(|(key, _)| key));
    }
}

pub(super) fn write(database: &Connection, unsaved: &Unsaved) -> Result<()> {
    for (key, value) in unsaved {
        match value {
            Some(value) => execute(database, "REPLACE INTO note VALUES (?, ?)", (key, value))?,
            None => execute(database, "DELETE FROM note WHERE key = ?", [key])?,
        };
    }
    Ok(())
}
