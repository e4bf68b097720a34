//! The event log as its readers see it.

use crate::wire::Event;
use anyhow::Result;
use std::time::Duration;

pub trait Log: Send + Sync {
    /// The newest event's `seq`, or 0.
    fn last_seq(&self) -> u64;

    /// Up to `limit` events that follow `seq`, in order, waiting up to `patience` for the first. Events that are
    /// gone come as a `stream.gap`, whose `seq` is the last that it stands for.
    fn after(&self, seq: u64, limit: usize, patience: Duration) -> Result<Vec<Event>>;

    /// Rises whenever events are erased or expire. A reader that holds undelivered events reads them again then.
    fn removals(&self) -> u64;

    /// What a reader last noted under `key`, such as its cursor.
    fn note(&self, key: &str) -> Option<String>;

    /// Cheap: the note reaches the disk within a second, and on stopping.
    fn set_note(&self, key: &str, value: String);
}
