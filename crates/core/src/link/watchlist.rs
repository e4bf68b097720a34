//! The people who are looked out for, and what is worked out from their pictures.

use super::appearance::{AppearanceModel, View};
use super::gallery::{Gallery, Track};
use super::hash::BinaryHash;
use crate::domain::{Appearance, CameraId, Place, Presence, Sighting, Timestamp, TrackId, TrackKey, UNIT, WatchId};
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Where and when a photo counts as taken: by none of the site's cameras, long ago.
const ELSEWHERE: (CameraId, Timestamp) = (CameraId(usize::MAX), Timestamp(0));

pub struct Watch {
    pub id: WatchId,
    pub name: Arc<str>,
    pub is_staff: bool,
    /// The least that raises a match.
    pub min_confidence: f32,
    pub pictures: Vec<WatchPicture>,
}

#[derive(Clone)]
pub struct WatchPicture {
    pub appearance: Appearance,
    /// `None` for a photo.
    pub seen: Option<(CameraId, Timestamp)>,
}

impl WatchPicture {
    /// As a track that is in no gallery.
    fn to_track(&self) -> Track {
        let (camera, time) = self.seen.unwrap_or(ELSEWHERE);
        let place = Place { time, rect: UNIT };
        let sighting = Sighting {
            key: TrackKey { camera, number: 0 },
            presence: Presence::Ended,
            first: place,
            last: place,
            velocity: [0.0; 2],
            appearance: Some(self.appearance.clone()),
        };
        Track::new(TrackId(0), sighting, None)
    }
}

#[derive(Default)]
pub struct Watchlist {
    pub entries: BTreeMap<WatchId, Watch>,
    /// The tracks in the gallery that have had their one match.
    pub matched: FxHashSet<TrackId>,
    /// The entries that any track has matched.
    pub turned_up: BTreeSet<WatchId>,
    /// Of every picture, and of the entries that have been weighed.
    hashes: Vec<(WatchId, BinaryHash)>,
    views: BTreeMap<WatchId, Vec<View>>,
    /// The appearance model's `refreshes` when those were worked out.
    worked_out_at: Option<u64>,
}

impl Watchlist {
    pub fn add(&mut self, watch: Watch) {
        self.entries.insert(watch.id, watch);
        self.worked_out_at = None;
    }

    pub fn remove(&mut self, id: WatchId) {
        self.entries.remove(&id);
        self.turned_up.remove(&id);
        self.hashes.clear();
        self.views.clear();
        self.worked_out_at = None;
    }

    /// The entries of the `count` pictures that are nearest to a hash.
    pub fn nearest(&mut self, hash: &BinaryHash, count: usize, model: &AppearanceModel) -> BTreeSet<WatchId> {
        if self.worked_out_at.replace(model.refreshes) != Some(model.refreshes) {
            self.views.clear();
            self.hashes.clear();
            for Watch { id, pictures, .. } in self.entries.values() {
                let queries = pictures.iter().filter_map(|picture| model.normalisation.query(&picture.to_track()));
                self.hashes.extend(queries.map(|query| (*id, query.hash)));
            }
        }
        hash.nearest(self.hashes.iter().map(|(id, hash)| (*id, hash)), count).into_iter().collect()
    }

    /// For an entry that `nearest` has just given.
    pub fn views(&mut self, id: WatchId, model: &AppearanceModel, gallery: &Gallery) -> Vec<View> {
        let pictures = &self.entries[&id].pictures;
        let view = |picture: &WatchPicture| model.fresh_view(&picture.to_track(), gallery);
        self.views.entry(id).or_insert_with(|| pictures.iter().filter_map(view).collect()).clone()
    }
}
