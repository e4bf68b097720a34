//! Every stored track, small enough to search in full. The linker's gallery holds only those that can be matched.
//!
//! It is kept in memory, since a binary hash describes somebody nearly as well as their vector, and SQLite cannot erase
//! small rows without trace.

use crate::store::Span;
use parking_lot::{RwLock, RwLockReadGuard};
use reidd_core::domain::{CameraId, Description, Descriptor, Presence, Sighting, Timestamp, TrackId};
use reidd_core::link::BinaryHash;
use std::collections::BTreeMap;

/// Lower than a half, since missing somebody costs a search more than a poor match far down the list.
const MIN_CHANCE: f32 = 0.25;
/// A search lets the writer in after each run of this many tracks.
const TRACKS_PER_TURN: usize = 8192;

struct Entry {
    camera: CameraId,
    first: Timestamp,
    last: Timestamp,
    open: bool,
    description: Option<Description>,
    code: Option<BinaryHash>,
}

#[derive(Default)]
pub struct SearchIndex(RwLock<BTreeMap<TrackId, Entry>>);

pub struct Query<'a> {
    /// Open tracks are in view until this time.
    pub now: Timestamp,
    pub span: Span,
    pub code: Option<BinaryHash>,
    /// By their place in `ATTRIBUTES`.
    pub attributes: &'a [usize],
}

impl Query<'_> {
    /// `None` unless the track is in the span and likely to have each attribute. A code gives only a rough order.
    fn score(&self, entry: &Entry) -> Option<f32> {
        if !self.span.includes(entry.camera, entry.first, if entry.open { self.now } else { entry.last }) {
            return None;
        }
        let mut fit = 1.0;
        for &attribute in self.attributes {
            let chance = f32::from(entry.description?.0[attribute]) / 255.0;
            if chance < MIN_CHANCE {
                return None;
            }
            fit *= chance;
        }
        match &self.code {
            Some(code) => Some(-(code.distance(&entry.code.as_ref()?.0) as f32)),
            None => Some(fit),
        }
    }
}

impl SearchIndex {
    pub fn insert(&self, id: TrackId, sighting: &Sighting, description: Option<Description>) {
        let entry = Entry {
            camera: sighting.key.camera,
            first: sighting.first.time,
            last: sighting.last.time,
            open: sighting.presence != Presence::Ended,
            description,
            code: sighting.appearance.as_ref().map(|appearance| BinaryHash::new(appearance.descriptor.values())),
        };
        self.0.write().insert(id, entry);
    }

    /// As in the store, the appearance changes only with a new portrait.
    pub fn update(&self, id: TrackId, sighting: &Sighting, has_new_portrait: bool) {
        if !has_new_portrait && let Some(entry) = self.0.write().get_mut(&id) {
            entry.last = sighting.last.time;
            return;
        }
        self.insert(id, sighting, sighting.appearance.as_ref().and_then(|appearance| appearance.description));
    }

    pub fn renew(&self, id: TrackId, vector: &Descriptor) {
        if let Some(entry) = self.0.write().get_mut(&id) {
            entry.code.get_or_insert_with(|| BinaryHash::new(vector.values()));
        }
    }

    pub fn close(&self, id: TrackId) {
        if let Some(entry) = self.0.write().get_mut(&id) {
            entry.open = false;
        }
    }

    pub fn remove(&self, tracks: &[TrackId]) {
        let mut entries = self.0.write();
        for track in tracks {
            entries.remove(track);
        }
    }

    pub fn tracks(&self) -> usize {
        self.0.read().len()
    }

    /// Every track that fits, with its score.
    pub fn score(&self, query: &Query) -> Vec<(f32, TrackId)> {
        let mut scored = Vec::new();
        let mut entries = self.0.read();
        let mut next = Some(TrackId(0));
        while let Some(from) = next {
            let mut rest = entries.range(from..);
            let turn = rest.by_ref().take(TRACKS_PER_TURN);
            scored.extend(turn.filter_map(|(&id, entry)| Some((query.score(entry)?, id))));
            next = rest.next().map(|(&id, _)| id);
            RwLockReadGuard::bump(&mut entries);
        }
        scored
    }
}
