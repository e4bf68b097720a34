//! Why edges were lately refused, for the log and for health.

use super::roster::SILENCE;
use log::warn;
use reidd_core::domain::Timestamp;
use std::collections::BTreeMap;

const MAX_REFUSALS: usize = 20;

/// Each with when it was last made.
#[derive(Default)]
pub struct Refusals(BTreeMap<String, Timestamp>);

impl Refusals {
    /// A refused edge tries again and again, so only the first of each is logged.
    pub fn add(&mut self, why: &str, now: Timestamp) {
        if let Some(made) = self.0.get_mut(why) {
            *made = now;
        } else if self.0.len() < MAX_REFUSALS {
            warn!("{why}");
            self.0.insert(why.to_owned(), now);
        }
    }

    pub fn current(&mut self, now: Timestamp) -> Vec<String> {
        self.0.retain(|_, made| now.seconds_since(*made) < SILENCE);
        self.0.keys().cloned().collect()
    }
}
