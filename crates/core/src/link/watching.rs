//! Weighs each track against the watchlist.
//!
//! The evidence is the linker's own likelihood ratio. Before that evidence, a track is a given entry with the chance
//! that the entry is here at all, shared among everybody who passes by.

use super::appearance::View;
use super::linker::Linker;
use super::watchlist::Watch;
use crate::domain::{EventKind, TrackId, WatchId};

/// The pictures whose entries are weighed for each track.
const SHORTLIST: usize = 8;
/// Added to the people in the gallery, since a site that has seen few so far has more to come.
const UNSEEN_PASSERS_BY: f32 = 20.0;
/// Half of the entries are expected to turn up. That guess is worth this many entries, beside those that have.
const TURNOUT_CAUTION: f32 = 10.0;

/// An entry that a track may be.
struct Candidate {
    id: WatchId,
    views: Vec<View>,
    probability: f32,
}

impl Linker {
    /// It replaces any entry with the same id.
    pub fn watch(&mut self, watch: Watch) {
        self.watchlist.add(watch);
    }

    pub fn unwatch(&mut self, id: WatchId) {
        self.watchlist.remove(id);
    }

    /// The track is known to be this entry, and will raise no match.
    pub fn note_match(&mut self, track: TrackId, watch: WatchId) {
        self.watchlist.matched.insert(track);
        if self.watchlist.entries.contains_key(&watch) {
            self.watchlist.turned_up.insert(watch);
        }
    }

    /// The tracks that have matched a staff entry since the last call. They have no event.
    pub fn take_staff(&mut self) -> Vec<(TrackId, WatchId)> {
        std::mem::take(&mut self.staff)
    }

    /// The odds, before looks, that a track is one given entry.
    fn prior_odds(&self) -> f32 {
        let entries = self.watchlist.entries.len() as f32;
        let turnout = (self.watchlist.turned_up.len() as f32 + TURNOUT_CAUTION / 2.0) / (entries + TURNOUT_CAUTION);
        let (_, people) = self.gallery.size();
        turnout / (people as f32 + UNSEEN_PASSERS_BY)
    }

    /// The odds that two groups of views, one of them an entry's, are one person.
    fn watch_odds(&self, entry: &[View], other: &[View]) -> f32 {
        self.prior_odds() * self.appearance.log_odds_of_enrolled(&Vec::from_iter(entry), &Vec::from_iter(other)).exp()
    }

    /// Adds `weight` times the probability that somebody who looks like `views` is each candidate.
    fn weigh_candidates(&self, candidates: &mut [Candidate], views: &[View], weight: f32) {
        let odds = Vec::from_iter(candidates.iter().map(|candidate| self.watch_odds(&candidate.views, views)));
        let total = 1.0 + odds.iter().sum::<f32>();
        for (candidate, odds) in candidates.iter_mut().zip(odds) {
            candidate.probability += weight * odds / total;
        }
    }

    /// Likeliest first.
    fn watch_candidates(&mut self, id: TrackId) -> Option<Vec<Candidate>> {
        let track = self.gallery.track(id);
        let person = track.person()?;
        let query = self.appearance.normalisation.query(track)?;
        let mut candidates = Vec::new();
        for id in self.watchlist.nearest(&query.hash, SHORTLIST, &self.appearance) {
            let views = self.watchlist.views(id, &self.appearance, &self.gallery);
            candidates.push(Candidate { id, views, probability: 0.0 });
        }
        // The rest of its person's journey speaks for it, as far as the link to them can be trusted.
        let linked = if track.is_pinned() { 1.0 } else { self.standing_of(id) };
        let journey = self.gallery.ids_of(person).to_vec();
        for (tracks, weight) in [(&[id][..], 1.0 - linked), (&journey, linked)] {
            let views = self.views(tracks);
            self.weigh_candidates(&mut candidates, &views, weight);
        }
        candidates.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        Some(candidates)
    }

    /// Raises the track's match, if it has had none and now has one.
    pub(super) fn look_out(&mut self, id: TrackId) {
        if self.watchlist.entries.is_empty() || self.watchlist.matched.contains(&id) {
            return;
        }
        let candidates = self.watch_candidates(id).unwrap_or_default();
        let Some((best, others)) = candidates.split_first() else { return };
        // Somebody who was enrolled twice would otherwise split the vote.
        let mut confidence = best.probability;
        for other in others {
            let odds = self.watch_odds(&best.views, &other.views);
            confidence += other.probability * odds / (1.0 + odds);
        }
        let track = self.gallery.track(id);
        let Watch { id: watch, ref name, is_staff, min_confidence, .. } = self.watchlist.entries[&best.id];
        let Some(person) = track.person().filter(|_| confidence >= min_confidence) else { return };
        if is_staff {
            self.staff.push((id, watch));
        } else {
            let subject = track.subject();
            let confidence = confidence.min(1.0);
            self.announce(self.now, EventKind::WatchMatched { subject, person, watch, name: name.clone(), confidence });
        }
        self.note_match(id, watch);
    }
}
