//! Finds the people worth weighing for a track: those who look like it anywhere, and those who have just been near.

use super::gallery::Track;
use super::linker::Linker;
use super::normalisation::Query;
use crate::domain::{PersonId, TrackId, dot};
use std::collections::BTreeSet;

/// The tracks that the index gives for exact scoring.
pub const LINKING_BREADTH: usize = 24;
/// The index is searched again when a track has this many times the crops that it was last searched with.
const SEARCH_GROWTH: u32 = 3;
/// The candidates from the whole site, and from the last tracks to end nearby.
const ANYWHERE: usize = 8;
const NEARBY: usize = 16;
/// The last tracks to end in the same camera are always candidates: place may speak for them where looks do not.
const JUST_ENDED: usize = 6;

impl Linker {
    /// Notes the tracks that may be the same person as an open one. Its later reviews weigh the same tracks.
    pub(super) fn search(&mut self, id: TrackId, Query { centred, hash }: Query) {
        let track = self.gallery.track(id);
        let recent = self.window.entry(id);
        if track.crops() >= recent.searched_crops.saturating_mul(SEARCH_GROWTH) {
            recent.lookalikes = self.gallery.index.nearest(&hash, LINKING_BREADTH);
            recent.searched_crops = track.crops();
        }
        let anywhere = [recent.lookalikes.clone(), self.gallery.nearest_open(&hash, ANYWHERE + 1)].concat();
        let mut candidates = self.most_alike(id, &centred, anywhere);
        candidates.extend(self.gallery.nearest_lately(&hash, self.transit.sources(track.camera()), NEARBY));
        let here = self.gallery.current_in(track.camera(), JUST_ENDED);
        let here = here.filter(|other| !self.transit.excludes(&other.sighting, &track.sighting));
        candidates.extend(here.map(|other| other.id));
        // Tracks that started later, but were reported first, could not have found this one.
        for &other in &candidates {
            if self.gallery.track(other).order() > track.order() {
                self.window.add_candidate(other, id);
            }
        }
        self.window.entry(id).candidates = candidates;
    }

    /// The best track of each of the people who look most like `centred`.
    fn most_alike(&self, id: TrackId, centred: &[f32], tracks: Vec<TrackId>) -> Vec<TrackId> {
        let others = tracks.into_iter().filter(|&other| other != id).filter_map(|other| self.gallery.get(other));
        let mut scored: Vec<(f32, &Track)> = others
            .filter_map(|other| {
                let theirs = self.appearance.normalisation.centred(other)?;
                Some((dot(centred, &theirs) / dot(&theirs, &theirs).sqrt(), other))
            })
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.id.cmp(&b.1.id)));
        let mut people = BTreeSet::new();
        scored.retain(|(_, other)| people.insert(other.person()));
        scored.into_iter().take(ANYWHERE).map(|(_, other)| other.id).collect()
    }

    /// Whoever it and its candidate tracks now are.
    pub(super) fn candidates(&self, track: &Track) -> BTreeSet<PersonId> {
        let tracks = self.window.get(track.id).into_iter().flat_map(|recent| &recent.candidates);
        tracks.filter_map(|&id| self.gallery.get(id)?.person()).chain(track.person()).collect()
    }
}
