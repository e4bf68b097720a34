//! How far a sink has got. It outlives a worker whose configuration changes.

use log::{info, warn};
use reidd_site::wire::SinkHealth;
use reidd_site::{Log, SinkNote};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A receiver may refuse thousands of events a second.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);
const MAX_SET_ASIDE: usize = 10_000;

pub struct Progress {
    log: Arc<dyn Log>,
    health: SinkHealth,
    /// The last `seq` dealt with.
    cursor: u64,
    /// Events that were refused while a later one was taken.
    set_aside: BTreeSet<u64>,
    last_warning: Option<Instant>,
}

impl Progress {
    /// A sink that the log has no note of starts at its end.
    pub fn resume(name: &str, log: Arc<dyn Log>) -> Self {
        let end = log.last_seq();
        let cursor = log.note(&SinkNote::Cursor.key(name)).and_then(|note| note.parse().ok()).unwrap_or(end);
        let set_aside = log.note(&SinkNote::SetAside.key(name)).and_then(|note| serde_json::from_str(&note).ok());
        let health = SinkHealth { name: name.to_owned(), up: true, ..SinkHealth::default() };
        let mut progress = Self { log, health, cursor, set_aside: set_aside.unwrap_or_default(), last_warning: None };
        progress.advance(cursor.min(end));
        progress
    }

    pub fn health(&self) -> SinkHealth {
        SinkHealth {
            behind: self.log.last_seq().saturating_sub(self.cursor),
            set_aside: self.set_aside.len() as u64,
            ..self.health.clone()
        }
    }

    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    pub fn advance(&mut self, seq: u64) {
        self.cursor = seq;
        self.log.set_note(&SinkNote::Cursor.key(&self.health.name), seq.to_string());
    }

    pub fn count_delivered(&mut self, events: usize) {
        self.health.delivered += events as u64;
    }

    /// Shows it in the sink's health, and logs it unless another was logged just now.
    pub fn report(&mut self, detail: String) {
        if self.last_warning.is_none_or(|warned| warned.elapsed() > WARNING_INTERVAL) {
            warn!("sink {:?}: {detail}", self.health.name);
            self.last_warning = Some(Instant::now());
        }
        self.health.detail = Some(detail);
    }

    pub fn go_down(&mut self, why: String) {
        if self.health.up || self.health.detail.as_ref() != Some(&why) {
            self.report(why);
        }
        self.health.up = false;
    }

    pub fn recover(&mut self) {
        if !self.health.up {
            info!("sink {:?} works again", self.health.name);
        }
        self.health.up = true;
    }

    pub fn set_aside(&mut self, seq: u64, why: &str) {
        self.health.refused += 1;
        self.report(format!("event {seq} was refused: {why}"));
        self.set_aside.insert(seq);
        if self.set_aside.len() > MAX_SET_ASIDE {
            self.set_aside.pop_first();
        }
        self.save_set_aside();
    }

    /// The oldest event that is set aside and follows `seq`.
    pub fn next_set_aside(&self, seq: u64) -> Option<u64> {
        self.set_aside.range(seq + 1..).next().copied()
    }

    /// For an event that has been delivered after all, or is no longer stored.
    pub fn clear_set_aside(&mut self, seq: u64) {
        self.set_aside.remove(&seq);
        self.save_set_aside();
    }

    fn save_set_aside(&self) {
        let json = serde_json::json!(self.set_aside).to_string();
        self.log.set_note(&SinkNote::SetAside.key(&self.health.name), json);
    }
}
