//! Every stored track, small enough to search in full. The linker's gallery holds only those that can be matched.

use crate::store::Span;
use reidd_core::domain::{CameraId, Description, Presence, Sighting, Timestamp, TrackId};
use reidd_core::link::Code;
use std::collections::BTreeMap;

/// Lower than a half, since missing somebody costs a search more than a poor match far down the list.
const LEAST_CHANCE: f32 = 0.25;

struct Entry {
    camera: CameraId,
    first: Timestamp,
    last: Timestamp,
    open: bool,
    description: Option<Description>,
    code: Option<Code>,
}

#[derive(Default)]
pub struct Catalogue(BTreeMap<TrackId, Entry>);

impl Catalogue {
    pub fn put(&mut self, id: TrackId, sighting: &Sighting, description: Option<Description>) {
        let (camera, first, last) = (sighting.key.camera, sighting.first.time, sighting.last.time);
        let code = sighting.appearance.as_ref().map(|look| Code::new(look.descriptor.values()));
        self.0.insert(id, Entry { camera, first, last, open: sighting.presence != Presence::Ended, description, code });
    }

    /// As in the store, the look changes only with a new portrait.
    pub fn update(&mut self, id: TrackId, sighting: &Sighting, new_portrait: bool) {
        match self.0.get_mut(&id).filter(|_| !new_portrait) {
            Some(entry) => entry.last = sighting.last.time,
            None => self.put(id, sighting, sighting.appearance.as_ref().and_then(|look| look.description)),
        }
    }

    pub fn end(&mut self, id: TrackId) {
        self.0.entry(id).and_modify(|entry| entry.open = false);
    }

    pub fn remove(&mut self, tracks: &[TrackId]) {
        for track in tracks {
            self.0.remove(track);
        }
    }

    pub fn tracks(&self) -> usize {
        self.0.len()
    }

    /// Newest first.
    pub fn latest_with_vectors(&self, limit: usize) -> Vec<TrackId> {
        self.0.iter().rev().filter(|(_, entry)| entry.code.is_some()).map(|(&id, _)| id).take(limit).collect()
    }

    /// Scores the tracks in `span` that are likely to have each attribute, which are given by their place in the list.
    /// A likeness gives only a rough order.
    pub fn score(
        &self,
        now: Timestamp,
        span: Span,
        likeness: Option<&Code>,
        attributes: &[usize],
    ) -> Vec<(f32, TrackId)> {
        let within = |entry: &Entry| span.holds(entry.camera, entry.first, if entry.open { now } else { entry.last });
        let score = |entry: &Entry| {
            let chance = |&index: &usize| {
                Some(f32::from(entry.description?.0[index]) / 255.0).filter(|&chance| chance >= LEAST_CHANCE)
            };
            let fit: f32 = attributes.iter().map(chance).product::<Option<_>>()?;
            likeness.map_or(Some(fit), |likeness| Some(-(likeness.distance(&entry.code.as_ref()?.0) as f32)))
        };
        self.0.iter().filter(|(_, entry)| within(entry)).filter_map(|(&id, entry)| Some((score(entry)?, id))).collect()
    }
}
