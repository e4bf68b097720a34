//! Gives each track a person, and revises that as evidence comes.

use super::contest::Entrant;
use super::evidence::predecessor;
use super::gallery::{Track, Verdict};
use super::linker::Linker;
use super::transit::origin;
use crate::domain::{Happening, PersonId, Presence, RevisionReason, TrackId};

/// A link less likely than this is not made: a wrong link costs more than a missed one.
const LEAST_CONFIDENCE: f32 = 0.65;
/// A link is taken back once it is less likely than this.
const LEAST_TO_KEEP: f32 = 0.3;
/// The log odds at which two people are merged.
const MERGING_ODDS: f32 = 2.0;

impl Linker {
    /// Decides the tracks of one frame.
    pub(super) fn decide_together(&mut self, mut tracks: Vec<TrackId>) {
        tracks.sort();
        tracks.dedup();
        let (pinned, mut tracks): (Vec<_>, Vec<_>) =
            tracks.into_iter().partition(|&id| self.gallery.track(id).is_pinned());
        pinned.into_iter().for_each(|id| self.evict_rivals(id));
        tracks.retain(|&id| self.gallery.track(id).crops() > 0);
        let entrants = self.contest(&tracks, true);
        let sighted = || entrants.iter().filter(|entrant| tracks.contains(&entrant.id));
        sighted().for_each(|entrant| self.learn_from(entrant));
        let announced: Vec<_> = sighted().map(|entrant| self.gallery.track(entrant.id).person()).collect();
        for (entrant, announced) in sighted().zip(announced) {
            // One that was evicted a moment ago has had its answer.
            if self.gallery.track(entrant.id).person() == announced {
                self.decide(entrant, RevisionReason::Evidence);
            }
            self.evict_rivals(entrant.id);
        }
        for entrant in sighted() {
            self.merge_namesakes(entrant);
        }
    }

    /// Transit times are counted anew at each sighting: waiting for the end would leave a site of long tracks untaught
    /// for minutes.
    fn learn_from(&mut self, entrant: &Entrant) {
        let track = self.gallery.track(entrant.id);
        let origins = entrant.choices.iter().filter_map(|choice| {
            let others = self.others_of(choice.person, track.id).filter(|other| !choice.rivals.contains(&other.id));
            Some(origin(&predecessor(others, track)?.sighting, &track.sighting, choice.probability))
        });
        let origins: Vec<_> = origins.collect();
        if let Some(open) = self.open.get_mut(&track.sighting.key) {
            self.transit.traffic.count(track.camera(), open.counted.as_deref(), &origins);
            open.counted = Some(origins);
        }
        for choice in entrant.choices.iter().filter(|_| track.sighting.presence == Presence::Ended) {
            if let Some((kind, seen)) = choice.comparison {
                self.crowds[kind].calibration.learn_same(seen, choice.probability);
            }
        }
    }

    pub(super) fn is_pinned(&self, person: PersonId) -> bool {
        self.protected.contains(&person) || self.gallery.tracks_of(person).any(Track::is_pinned)
    }

    /// The person's tracks that cannot be theirs if this one is.
    pub(super) fn rivals(&self, track: &Track, person: PersonId) -> Vec<TrackId> {
        let others = self.others_of(person, track.id);
        others.filter(|other| self.transit.excludes(&other.sighting, &track.sighting)).map(|other| other.id).collect()
    }

    pub(super) fn others_of(&self, person: PersonId, id: TrackId) -> impl Iterator<Item = &Track> + Clone {
        self.gallery.tracks_of(person).filter(move |track| track.id != id)
    }

    /// Finds other people for the tracks that cannot share this one's. They displace nobody in turn, so a revision
    /// cannot cascade.
    pub(super) fn evict_rivals(&mut self, id: TrackId) {
        let Some((track, person)) = self.gallery.get(id).and_then(|track| Some((track, track.person()?))) else {
            return;
        };
        for rival in self.rivals(track, person) {
            if !self.gallery.track(rival).is_pinned() {
                self.contest(&[rival], false).iter().for_each(|entrant| self.decide(entrant, RevisionReason::Conflict));
            }
        }
    }

    fn decide(&mut self, entrant: &Entrant, reason: RevisionReason) {
        let (id, track) = (entrant.id, self.gallery.track(entrant.id));
        // Tracks that were decided before this one, in the same frame, may have taken the person or merged them away.
        let best = entrant.choices.first().filter(|best| {
            let rivals = self.rivals(track, best.person);
            entrant.confidence >= LEAST_CONFIDENCE
                && rivals.iter().all(|rival| best.rivals.contains(rival))
                && self.others_of(best.person, id).count() > rivals.len()
        });
        let Some(was) = track.person() else {
            let person = match best {
                Some(best) => self.link(id, best.person, entrant.confidence),
                None => self.give_new_person(id, reason),
            };
            return self.learn_look(id, person);
        };
        let alone = self.others_of(was, id).next().is_none();
        let standing = entrant.choices.iter().find(|choice| choice.person == was).map_or(0.0, |own| own.probability);
        let in_conflict = !self.rivals(track, was).is_empty();
        let reason = if in_conflict { RevisionReason::Conflict } else { reason };
        match best {
            Some(best) if best.person == was => {}
            Some(_) if alone && self.is_pinned(was) => {}
            Some(best) if alone && best.rivals.is_empty() => self.merge([was, best.person], reason),
            Some(best) if best.probability > 2.0 * standing => self.correct(id, best.person, reason),
            Some(_) => {}
            None if alone => {}
            None if standing < if in_conflict { 0.5 } else { LEAST_TO_KEEP } => drop(self.give_new_person(id, reason)),
            None => {}
        }
    }

    fn link(&mut self, id: TrackId, person: PersonId, confidence: f32) -> PersonId {
        let track = self.gallery.track(id);
        let rivals = self.rivals(track, person);
        let kept = || self.gallery.tracks_of(person).filter(|other| !rivals.contains(&other.id));
        let from =
            predecessor(kept(), track).or_else(|| kept().next()).expect("a choice has tracks left to compare with");
        let (subject, from_time, from) = (track.subject(), from.sighting.last.time, from.subject());
        let seq = self.announce(self.now, Happening::PersonLinked { subject, person, from, from_time, confidence });
        self.gallery.assign(id, Verdict { person, seq, pinned: false });
        person
    }

    pub(super) fn give_new_person(&mut self, id: TrackId, reason: RevisionReason) -> PersonId {
        let (person, track) = (self.new_person(), self.gallery.track(id));
        if track.verdict.is_some() {
            self.correct(id, person, reason);
        } else {
            let seq = self.announce(self.now, Happening::PersonNew { subject: track.subject(), person });
            self.gallery.assign(id, Verdict { person, seq, pinned: false });
        }
        person
    }

    fn correct(&mut self, id: TrackId, person: PersonId, reason: RevisionReason) {
        let track = self.gallery.track(id);
        let Some(Verdict { person: was, seq: supersedes, .. }) = track.verdict else { return };
        let seq = self.announce(
            self.now,
            Happening::PersonCorrected { subject: track.subject(), person, was, supersedes, reason },
        );
        self.gallery.assign(id, Verdict { person, seq, pinned: false });
    }

    /// Joins the track's person with another that the track matches, if that one alone is plainly the same.
    fn merge_namesakes(&mut self, entrant: &Entrant) {
        let (evidence, id) = (self.evidence(), entrant.id);
        let has_others = |&person: &PersonId| self.others_of(person, id).next().is_some() && !self.is_pinned(person);
        let Some(person) = self.gallery.track(id).person().filter(has_others) else { return };
        let Some(own) = evidence.group(self.gallery.tracks_of(person)) else { return };
        let others = entrant.choices.iter().map(|choice| choice.person).filter(|&other| other != person);
        let odds = others.filter(|&other| !self.is_pinned(other)).filter_map(|other| {
            let group = evidence.group(self.gallery.tracks_of(other))?;
            (!self.are_apart(&own, &group)).then(|| (evidence.log_odds(&own, &group), other, group))
        });
        let odds: Vec<_> = odds.collect();
        let Some((best, other, group)) = odds.iter().max_by(|a, b| a.0.total_cmp(&b.0)) else { return };
        let contrary = odds.iter().filter(|(_, third, theirs)| third != other && self.are_apart(group, theirs));
        if best - contrary.map(|(odds, ..)| odds.exp()).sum::<f32>().ln_1p() > MERGING_ODDS {
            self.merge([person, *other], RevisionReason::Evidence);
        }
    }

    /// The older id is kept.
    pub(super) fn merge(&mut self, [a, b]: [PersonId; 2], reason: RevisionReason) {
        let (person, was) = (a.min(b), a.max(b));
        self.announce(self.now, Happening::PersonMerged { person, was, reason });
        if self.protected.remove(&was) {
            self.protected.insert(person);
        }
        let tracks = self.gallery.tracks_of(person).chain(self.gallery.tracks_of(was));
        for id in tracks.map(|track| track.id).collect::<Vec<_>>() {
            self.amend(id, |old| Verdict { person, pinned: old.pinned || reason == RevisionReason::Operator, ..old });
        }
    }

    pub(super) fn amend(&mut self, id: TrackId, change: impl Fn(Verdict) -> Verdict) {
        if let Some(verdict) = self.gallery.track(id).verdict {
            self.gallery.assign(id, change(verdict));
        }
    }
}
