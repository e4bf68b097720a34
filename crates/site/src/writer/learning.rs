//! What the linker has learned of the site, kept across restarts.

use super::Writer;
use crate::store::{AuditEntry, Change, EMBEDDER_NOTE, Store};
use crate::wire::SiteMap;
use crate::{PhotoEmbedder, queries};
use anyhow::Result;
use log::{info, warn};
use reidd_core::link::{Learned, Metric};
use serde::de::DeserializeOwned;

const LEARNED_NOTE: &str = "learned";
const METRIC_NOTE: &str = "metric";
/// Present if the daemon's embedder is not the built-in one.
pub const OWN_WEIGHTS_NOTE: &str = "own weights";

/// All of this can be learned again, so a note that cannot be read is no reason to keep a site from starting.
fn read_note<T: DeserializeOwned>(store: &Store, key: &str) -> Option<T> {
    serde_json::from_str(&store.notes.get(key)?).unwrap_or_else(|error| {
        warn!("the note {key:?} in site.sqlite cannot be read, so the site does without it: {error}");
        None
    })
}

pub(super) fn stored_learned(store: &Store) -> Option<Learned> {
    read_note(store, LEARNED_NOTE)
}

pub(super) fn stored_metric(store: &Store) -> Option<Metric> {
    read_note(store, METRIC_NOTE)
}

/// Makes it the site's embedder, and forgets whatever holds only for another's vectors.
pub(super) fn adopt_embedder(store: &mut Store, embedder: &dyn PhotoEmbedder) -> Result<()> {
    let fingerprint = embedder.fingerprint()?;
    if store.notes.get(EMBEDDER_NOTE).is_some_and(|last| *last != fingerprint) {
        info!("the embedder is new: ids, journeys and transit times stay, and appearance is learned afresh");
        if let Some(mut learned) = stored_learned(store) {
            learned.forget_appearance();
            store.notes.set(LEARNED_NOTE, &serde_json::to_string(&learned)?);
        }
        store.notes.set(METRIC_NOTE, "");
    }
    store.notes.set(EMBEDDER_NOTE, &fingerprint);
    store.notes.set(OWN_WEIGHTS_NOTE, if embedder.is_built_in() { "" } else { "true" });
    store.use_embedder(&fingerprint)
}

impl Writer {
    /// It reaches the disk with the next commit.
    pub(super) fn save_learned(&self) -> Result<()> {
        self.store.notes.set(LEARNED_NOTE, &serde_json::to_string(&self.linker.learned())?);
        Ok(())
    }

    pub(super) fn use_metric(&mut self, metric: Option<Metric>) -> Result<()> {
        self.store.notes.set(METRIC_NOTE, &serde_json::to_string(&metric)?);
        self.linker.set_metric(metric);
        self.save_learned()
    }

    pub fn map(&self) -> SiteMap {
        let adapted = self.store.notes.get(METRIC_NOTE).is_some_and(|metric| &*metric != "null");
        SiteMap::new(&self.linker.learned().summary(), self.store.cameras(), adapted)
    }

    pub fn reset_camera(&mut self, who: &str, name: &str) -> Result<()> {
        self.expect_durable()?;
        self.linker.reset_camera(queries::camera(self.store.reader(), name)?);
        self.save_learned()?;
        self.changes.push(Change::Audit(AuditEntry::new(who, "reset", name)));
        self.commit_durably()
    }

    pub fn set_metric(&mut self, who: &str, metric: Option<Metric>) -> Result<()> {
        self.expect_durable()?;
        let detail = if metric.is_some() { "new metric" } else { "no metric" };
        self.use_metric(metric)?;
        self.changes.push(Change::Audit(AuditEntry::new(who, "adapt", detail)));
        self.commit_durably()
    }
}
