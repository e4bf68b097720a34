//! One person who was given two ids: allowing for that, and mending it.

use super::association::Choice;
use super::gallery::{Track, Verdict};
use super::linker::Linker;
use crate::domain::{EventKind, PersonId, RevisionReason, TrackId};
use std::collections::BTreeSet;

/// The log odds, before their looks, that two people whom one track matches are themselves one.
const NAMESAKES: f32 = -2.0;
/// A choice less likely than this is not looked at.
const LEAST_PROBABILITY: f32 = 0.02;
/// The odds of an origin at which its person is suspected of being the track's own.
const SUSPICIOUS_ODDS: f64 = 0.5;

impl Linker {
    /// The probability that the best choice is right, even if others are too. Somebody who was given two ids would
    /// otherwise split the vote, and be given a third.
    pub(super) fn confidence(&mut self, id: TrackId, choices: &[Choice]) -> f32 {
        let Some((best, others)) = choices.split_first() else { return 0.0 };
        let mut confidence = best.probability;
        for other in others.iter().take_while(|other| other.probability > LEAST_PROBABILITY) {
            let [a, b] =
                [best, other].map(|choice| Vec::from_iter(self.others_of(choice.person, id).map(|track| track.id)));
            if !self.are_apart(&a, &b) {
                confidence += other.probability / (1.0 + (-self.group_likeness(&a, &b) - NAMESAKES).exp());
            }
        }
        confidence.min(1.0)
    }

    pub(super) fn are_apart(&self, a: &[TrackId], b: &[TrackId]) -> bool {
        let sighting = |&id: &TrackId| &self.gallery.track(id).sighting;
        a.iter().any(|a| b.iter().any(|b| self.transit.excludes(sighting(a), sighting(b))))
    }

    fn group_likeness(&mut self, a: &[TrackId], b: &[TrackId]) -> f32 {
        let [a, b] = [a, b].map(|tracks| self.views(tracks));
        self.appearance.log_odds(&Vec::from_iter(&a), &Vec::from_iter(&b))
    }

    /// A track that matches somebody besides its own person hints that the two are one. The later of their first tracks
    /// is then reviewed, however old, with the other person among its candidates.
    pub(super) fn suspect_namesakes(&mut self, id: TrackId) {
        let Some(person) = self.gallery.get(id).and_then(Track::person) else { return };
        let plausible = self.window.origins(id).iter().filter(|origin| origin.odds > SUSPICIOUS_ODDS);
        let people: BTreeSet<_> = plausible.filter_map(|origin| self.gallery.get(origin.track)?.person()).collect();
        for other in people {
            if other == person || self.are_apart(self.gallery.ids_of(person), self.gallery.ids_of(other)) {
                continue;
            }
            let first_of = |person| self.gallery.tracks_of(person).map(Track::order).min();
            let (Some(ours), Some(theirs)) = (first_of(person), first_of(other)) else { continue };
            let (_, earlier) = ours.min(theirs);
            let (_, later) = ours.max(theirs);
            if later != id {
                self.window.reopen(later);
                self.window.add_candidate(later, earlier);
                self.window.hasten(later);
            }
        }
    }

    /// The older id is kept.
    pub(super) fn merge(&mut self, [a, b]: [PersonId; 2], reason: RevisionReason) {
        let person = a.min(b);
        let was = a.max(b);
        self.announce(self.now, EventKind::PersonMerged { person, was, reason });
        if self.protected.remove(&was) {
            self.protected.insert(person);
        }
        for id in [self.gallery.ids_of(person), self.gallery.ids_of(was)].concat() {
            self.amend(id, |old| Verdict { person, pinned: old.pinned || reason == RevisionReason::Operator, ..old });
        }
    }
}
