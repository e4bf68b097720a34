//! The event log as its readers see it.

use crate::store::{Checkpoint, Notes, Reader, ReaderPool, Store};
use crate::wire::{Body, Event, GapReason, Time};
use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub trait Log: Send + Sync {
    /// The newest event's `seq`, or 0.
    fn last_seq(&self) -> u64;

    /// Up to `limit` events that follow `seq`, in order, waiting up to `timeout` for the first. Events that are
    /// gone come as a `stream.gap`, whose `seq` is the last that it stands for.
    fn after(&self, seq: u64, limit: usize, timeout: Duration) -> Result<Vec<Event>>;

    /// Rises whenever events are erased or expire. A reader that holds undelivered events reads them again then.
    fn removals(&self) -> u64;

    /// What a reader last noted under `key`, such as its cursor.
    fn note(&self, key: &str) -> Option<String>;

    /// Cheap: the note reaches the disk within a second, and on stopping. An empty value removes it.
    fn set_note(&self, key: &str, value: String);
}

/// What is noted of each sink.
#[derive(Clone, Copy)]
pub enum SinkNote {
    Cursor,
    /// Whatever its kind of sink needs after a restart.
    State,
    SetAside,
    /// An operator has asked for the events that were set aside to be sent again.
    Resend,
}

impl SinkNote {
    pub fn key(self, sink: &str) -> String {
        let kind = match self {
            Self::Cursor => "cursor",
            Self::State => "memo",
            Self::SetAside => "aside",
            Self::Resend => "resend",
        };
        format!("sink/{kind}/{sink}")
    }
}

/// A site's log: the events in its database, and then any that wait for room on the disk.
pub struct EventLog {
    site: String,
    opened_at_seq: u64,
    readers: Arc<ReaderPool>,
    notes: Arc<Notes>,
    tail: Mutex<Tail>,
    /// With `tail`.
    grown: Condvar,
    removals: AtomicU64,
}

/// The end of the log, as the writer last published it.
#[derive(Clone, Default)]
struct Tail {
    checkpoint: Checkpoint,
    /// Each one's `seq` and JSON.
    unsaved: Arc<[(u64, Arc<str>)]>,
}

impl EventLog {
    pub(crate) fn new(store: &Store, readers: Arc<ReaderPool>) -> Self {
        Self {
            site: store.site.clone(),
            opened_at_seq: store.opened_at_seq,
            readers,
            notes: store.notes.clone(),
            tail: Mutex::new(Tail { checkpoint: store.checkpoint, ..Tail::default() }),
            grown: Condvar::new(),
            removals: AtomicU64::new(0),
        }
    }

    /// The last `seq` from before this process opened the store.
    pub fn opened_at_seq(&self) -> u64 {
        self.opened_at_seq
    }

    /// The notes whose keys start with `prefix`, without it.
    pub fn notes_under(&self, prefix: &str) -> Vec<(String, Arc<str>)> {
        self.notes.under(prefix)
    }

    /// Lets readers have what the store has committed.
    pub(crate) fn publish(&self, store: &Store) {
        let new = Tail { checkpoint: store.checkpoint, unsaved: store.unsaved_events().collect() };
        let old = std::mem::replace(&mut *self.tail.lock(), new);
        if store.checkpoint.counters.seq > old.checkpoint.counters.seq {
            self.grown.notify_all();
        }
    }

    pub(crate) fn count_removal(&self) {
        self.removals.fetch_add(1, Ordering::SeqCst);
    }

    fn read(&self, reader: Reader, tail: &Tail, after: u64, limit: usize) -> Result<Vec<Event>> {
        let last_seq = tail.checkpoint.counters.seq;
        // The disk may have taken them since the tail was published.
        let saved_seq = reader.checkpoint()?.counters.seq.max(after);
        let unsaved = tail.unsaved.iter().filter(|(seq, _)| *seq > saved_seq).cloned();
        let mut events = Vec::new();
        let mut reached = after;
        for (seq, json) in reader.events(after, last_seq, limit)?.into_iter().chain(unsaved).take(limit) {
            events.extend(self.gaps(reader, tail, reached + 1, seq - 1)?);
            events.push(serde_json::from_str(&json)?);
            reached = seq;
        }
        if events.len() < limit {
            events.extend(self.gaps(reader, tail, reached + 1, last_seq)?);
        }
        events.truncate(limit);
        Ok(events)
    }

    /// What stands for the missing events from `from` to `to`, if there are any.
    fn gaps(&self, reader: Reader, tail: &Tail, from: u64, to: u64) -> Result<Vec<Event>> {
        if from > to {
            return Ok(Vec::new());
        }
        let missing = reader.missing(from, to)?;
        let later_reason = if missing.lost { GapReason::Lost } else { GapReason::Erased };
        let runs = [
            (from, to.min(missing.expired_seq), GapReason::Expired),
            (from.max(missing.expired_seq + 1), to, later_reason),
        ];
        let gap = |(from, to, reason)| Event {
            site: self.site.clone(),
            seq: to,
            time: Time::new(tail.checkpoint.now, tail.checkpoint.to_utc),
            body: Body::StreamGap { from, to, reason },
            name: None,
        };
        Ok(runs.into_iter().filter(|(from, to, _)| from <= to).map(gap).collect())
    }
}

impl Log for EventLog {
    fn last_seq(&self) -> u64 {
        self.tail.lock().checkpoint.counters.seq
    }

    fn after(&self, seq: u64, limit: usize, timeout: Duration) -> Result<Vec<Event>> {
        let tail = {
            let mut tail = self.tail.lock();
            self.grown.wait_while_for(&mut tail, |tail| tail.checkpoint.counters.seq <= seq, timeout);
            tail.clone()
        };
        if tail.checkpoint.counters.seq <= seq {
            return Ok(Vec::new());
        }
        self.readers.read(|reader| self.read(reader, &tail, seq, limit))
    }

    fn removals(&self) -> u64 {
        self.removals.load(Ordering::SeqCst)
    }

    fn note(&self, key: &str) -> Option<String> {
        self.notes.get(key).map(|value| value.to_string())
    }

    fn set_note(&self, key: &str, value: String) {
        self.notes.set(key, &value);
    }
}
