//! The recent tracks, whose people may still be revised, and when each is next reviewed.

use super::calibration::Pair;
use super::traffic::{AT_ONCE, Arrival, Visit};
use crate::domain::{CameraId, Timestamp, TrackId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// When a review is due that cannot wait.
pub const URGENT: Timestamp = Timestamp(i64::MIN);
const MAX_CANDIDATES: usize = 64;
/// Weaker claims take nothing from other tracks.
const LEAST_CLAIM: f64 = 0.01;

/// An earlier track that one may carry on from.
pub struct Origin {
    pub track: TrackId,
    /// Against being somebody new, if no other track wanted it.
    pub odds: f64,
    /// The part of the log odds that comes from looks.
    pub likeness: f32,
    /// The other tracks' claims that cannot hold if this one does, with their strengths.
    pub opposition: Vec<(TrackId, f64)>,
    /// Once they have had their say.
    pub probability: f32,
    /// `None` if the origin in fact started later, and was only reported first.
    pub arrival: Option<Arrival>,
    /// With the index of its cohort.
    pub pair: Option<(usize, Pair)>,
}

impl Origin {
    pub fn new(
        track: TrackId,
        timing: f32,
        likeness: f32,
        arrival: Option<Arrival>,
        pair: Option<(usize, Pair)>,
    ) -> Self {
        Self {
            track,
            odds: f64::from(timing + likeness).exp(),
            likeness,
            opposition: Vec::new(),
            probability: 0.0,
            arrival,
            pair,
        }
    }

    /// Its odds against the claims of all other tracks, or of all but one.
    pub fn contested_odds(&self, without: Option<TrackId>) -> f64 {
        let claims = self.opposition.iter().filter(|&&(by, _)| Some(by) != without);
        self.odds / (1.0 + claims.map(|(_, strength)| strength).sum::<f64>())
    }

    /// Whether it had left its view, and so can lead to only one track.
    pub fn is_exclusive(&self) -> bool {
        self.arrival.is_some_and(|arrival| arrival.bin != AT_ONCE)
    }
}

/// How strongly a track wants an origin, given what else it could have.
#[derive(Clone, Copy)]
pub struct Claim {
    pub by: TrackId,
    pub on: TrackId,
    pub strength: f64,
    pub is_exclusive: bool,
}

/// What a track taught at its last review. The next one takes it back.
pub struct Lesson {
    pub visit: Visit,
    /// The index of a cohort, a pair, and its probability.
    pub pairs: Vec<(usize, Pair, f32)>,
}

#[derive(Default)]
pub struct Recent {
    pub origins: Vec<Origin>,
    pub lesson: Option<Lesson>,
    /// The tracks whose people are weighed.
    pub candidates: Vec<TrackId>,
    /// What the index gave when the track had `searched_crops`.
    pub lookalikes: Vec<TrackId>,
    pub searched_crops: u32,
    /// It had been settled, and what it taught then has stayed.
    pub is_reopened: bool,
    due: Option<Timestamp>,
}

#[derive(Default)]
pub struct Window {
    tracks: FxHashMap<TrackId, Recent>,
    /// Under their origins.
    claims: FxHashMap<TrackId, Vec<Claim>>,
    reviews: BTreeSet<(Timestamp, TrackId)>,
}

impl Window {
    pub fn get(&self, id: TrackId) -> Option<&Recent> {
        self.tracks.get(&id)
    }

    /// Takes the track in, if it was not there.
    pub fn entry(&mut self, id: TrackId) -> &mut Recent {
        self.tracks.entry(id).or_default()
    }

    /// Takes a settled track in again.
    pub fn reopen(&mut self, id: TrackId) {
        self.tracks.entry(id).or_insert_with(|| Recent { is_reopened: true, ..Recent::default() });
    }

    /// Does nothing for a track that is settled.
    pub fn add_candidate(&mut self, id: TrackId, candidate: TrackId) {
        let Some(Recent { candidates, .. }) = self.tracks.get_mut(&id) else { return };
        if !candidates.contains(&candidate) {
            if candidates.len() >= MAX_CANDIDATES {
                candidates.pop();
            }
            candidates.push(candidate);
        }
    }

    pub fn len(&self) -> usize {
        self.tracks.len()
    }

    pub fn origins(&self, id: TrackId) -> &[Origin] {
        self.get(id).map_or(&[], |recent| &recent.origins)
    }

    pub fn origins_mut(&mut self, id: TrackId) -> &mut [Origin] {
        self.tracks.get_mut(&id).map_or(&mut [], |recent| &mut recent.origins)
    }

    pub fn claims_on(&self, origin: TrackId) -> &[Claim] {
        self.claims.get(&origin).map_or(&[], Vec::as_slice)
    }

    pub fn set_claim(&mut self, claim: Claim) {
        self.withdraw_claim(claim.on, claim.by);
        if claim.strength >= LEAST_CLAIM {
            self.claims.entry(claim.on).or_default().push(claim);
        }
    }

    fn withdraw_claim(&mut self, origin: TrackId, by: TrackId) {
        let Some(claims) = self.claims.get_mut(&origin) else { return };
        claims.retain(|claim| claim.by != by);
        if claims.is_empty() {
            self.claims.remove(&origin);
        }
    }

    /// Withdraws the claims on the origins that it had.
    pub fn set_origins(&mut self, id: TrackId, origins: Vec<Origin>) {
        for old in std::mem::replace(&mut self.entry(id).origins, origins) {
            self.withdraw_claim(old.track, id);
        }
    }

    /// For origins that have been erased or have expired.
    pub fn drop_origins(&mut self, id: TrackId, is_gone: impl Fn(TrackId) -> bool) {
        let Some(recent) = self.tracks.get_mut(&id) else { return };
        for gone in Vec::from_iter(recent.origins.extract_if(.., |origin| is_gone(origin.track))) {
            self.withdraw_claim(gone.track, id);
        }
    }

    /// Settles a track: what it taught stays, and it is not reviewed again.
    pub fn remove(&mut self, id: TrackId) {
        let Some(recent) = self.tracks.remove(&id) else { return };
        if let Some(due) = recent.due {
            self.reviews.remove(&(due, id));
        }
        for origin in recent.origins {
            self.withdraw_claim(origin.track, id);
        }
    }

    /// For counts that have been reset, so that nothing is taken back from the new ones.
    pub fn forget_visits_to(&mut self, camera: CameraId) {
        for recent in self.tracks.values_mut() {
            recent.lesson.take_if(|lesson| lesson.visit.camera == camera);
        }
    }

    /// The same, for a calibration that has been reset.
    pub fn forget_pairs(&mut self) {
        for lesson in self.tracks.values_mut().filter_map(|recent| recent.lesson.as_mut()) {
            lesson.pairs.clear();
        }
    }

    pub fn schedule(&mut self, id: TrackId, due: Timestamp) {
        let Some(recent) = self.tracks.get_mut(&id) else { return };
        if let Some(before) = recent.due.replace(due) {
            self.reviews.remove(&(before, id));
        }
        self.reviews.insert((due, id));
    }

    /// Puts a track's review ahead of all that are merely due.
    pub fn hasten(&mut self, id: TrackId) {
        self.schedule(id, URGENT);
    }

    /// The track whose review is the most overdue at `now`.
    pub fn most_overdue(&self, now: Timestamp) -> Option<TrackId> {
        self.reviews.first().filter(|&&(due, _)| due <= now).map(|&(_, id)| id)
    }
}
