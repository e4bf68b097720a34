//! The site as its events' readers see it.

use super::{POISONED, Site};
use crate::Log;
use crate::wire::Event;
use anyhow::Result;
use std::sync::atomic::Ordering;
use std::time::Duration;

impl Log for Site {
    fn last_seq(&self) -> u64 {
        self.store().mark.counters.seq
    }

    fn after(&self, seq: u64, limit: usize, patience: Duration) -> Result<Vec<Event>> {
        let waited = self.0.logged.wait_timeout_while(self.store(), patience, |store| store.mark.counters.seq <= seq);
        waited.expect(POISONED).0.events_after(seq, limit)
    }

    fn removals(&self) -> u64 {
        self.0.removals.load(Ordering::SeqCst)
    }

    fn note(&self, key: &str) -> Option<String> {
        self.store().note(key).map(str::to_owned)
    }

    fn set_note(&self, key: &str, value: String) {
        self.store().set_note(key, value);
    }
}

impl Site {
    /// The notes whose keys start with `prefix`, without it.
    pub fn notes_under(&self, prefix: &str) -> Vec<(String, String)> {
        self.store()
            .notes()
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(prefix)?.to_owned(), value.clone())))
            .collect()
    }

    /// The last `seq` from before this process opened the store.
    pub fn opened_at_seq(&self) -> u64 {
        self.store().opened_at_seq
    }
}
