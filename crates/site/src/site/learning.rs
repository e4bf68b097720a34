//! What the linker has learned of the site, kept across restarts.

use super::recorder::Recorder;
use super::renewing::RETIRED;
use super::{Refusal, Site, require};
use crate::store::Store;
use crate::wire::{Caller, Right, SiteMap};
use anyhow::{Context, Result};
use log::info;
use reidd_core::domain::{PersonId, Sighting};
use reidd_core::link::{Learned, Metric};
use serde::de::DeserializeOwned;
use std::collections::VecDeque;

pub(super) const EMBEDDER: &str = "embedder";
const LEARNED: &str = "learned";
const METRIC: &str = "metric";

fn read<T: DeserializeOwned>(store: &Store, key: &str) -> Result<Option<T>> {
    serde_json::from_str(store.note(key).unwrap_or("null"))
        .with_context(|| format!("the note {key:?} is damaged in site.sqlite"))
}

/// What was learned, less what holds only for another embedder's vectors.
pub(super) fn recall(store: &mut Store, embedder: &str) -> Result<(Option<Learned>, Option<Metric>)> {
    let mut learned: Option<Learned> = read(store, LEARNED)?;
    if let Some(before) = store.note(EMBEDDER).filter(|before| !before.is_empty() && *before != embedder) {
        if !RETIRED.contains(&before) {
            info!("the embedder is new: people seen before keep their ids and journeys, but cannot be matched");
        }
        learned.iter_mut().for_each(Learned::forget_appearance);
        store.set_note(LEARNED, serde_json::to_string(&learned)?);
        store.set_note(METRIC, "null".to_owned());
    }
    store.use_embedder(embedder)?;
    store.set_note(EMBEDDER, embedder.to_owned());
    Ok((learned, read(store, METRIC)?))
}

impl Site {
    pub(super) fn save_learned(&self, recorder: &Recorder) -> Result<()> {
        let learned = serde_json::to_string(&recorder.linker.learned())?;
        self.store().set_note(LEARNED, learned);
        Ok(())
    }

    /// The fingerprint of the embedder whose vectors are matched.
    pub fn embedder(&self) -> String {
        self.store().note(EMBEDDER).unwrap_or_default().to_owned()
    }

    /// What was learned of the cameras and of the ways between them.
    pub fn map(&self) -> SiteMap {
        let learned = self.recorder().linker.learned();
        let store = self.store();
        SiteMap::new(&learned.summary(), store.cameras(), store.note(METRIC).is_some_and(|metric| metric != "null"))
    }

    /// For a camera that was moved or re-aimed.
    pub fn reset_camera(&self, caller: &Caller, name: &str) -> Result<()> {
        require(caller, &[Right::Edit])?;
        let camera =
            self.store().find_camera(name).ok_or_else(|| Refusal::NotFound(format!("there is no camera {name:?}")))?;
        self.audit(caller, "reset", name)?;
        let mut recorder = self.recorder();
        recorder.linker.reset_camera(camera);
        self.save_learned(&recorder)?;
        self.commit(&mut recorder)
    }

    /// The latest tracks that have a vector of the present embedder, with their people, oldest first.
    pub fn sightings(&self, limit: usize) -> Result<Vec<(Option<PersonId>, Sighting)>> {
        let mut latest = VecDeque::new();
        let tracks = self.0.catalogue.read().expect(super::POISONED).latest_with_vectors(limit);
        for track in tracks {
            self.store().track(track)?.into_iter().for_each(|track| latest.push_front((track.person, track.sighting)));
        }
        Ok(latest.into())
    }

    pub fn set_metric(&self, caller: &Caller, metric: Option<Metric>) -> Result<()> {
        require(caller, &[Right::Edit])?;
        self.audit(caller, "adapt", if metric.is_some() { "new metric" } else { "no metric" })?;
        self.adopt(&mut self.recorder(), metric)
    }

    pub(super) fn adopt(&self, recorder: &mut Recorder, metric: Option<Metric>) -> Result<()> {
        self.store().set_note(METRIC, serde_json::to_string(&metric)?);
        recorder.linker.set_metric(metric);
        self.save_learned(recorder)?;
        self.commit(recorder)
    }
}
