//! Gives each track a person, and revises that as evidence comes.

use super::evidence::predecessor;
use super::gallery::{Track, Verdict};
use super::linker::Linker;
use crate::domain::{Happening, PersonId, RevisionReason, TrackId};

/// A link less likely than this is not made: a wrong link costs more than a missed one.
const LEAST_CONFIDENCE: f32 = 0.6;
/// The log odds by which a revision must beat what was announced.
const REVISION_LEAD: f32 = 0.7;
const MERGING_ODDS: f32 = 2.0;

/// One person that a track might be.
struct Choice {
    person: PersonId,
    /// Against the track being somebody new, after paying for `displaced`.
    log_odds: f32,
    /// The person's tracks that cannot be theirs if this one is.
    displaced: Vec<TrackId>,
}

impl Linker {
    /// Decides the tracks of one frame.
    pub(super) fn decide_together(&mut self, tracks: Vec<TrackId>) {
        for id in tracks {
            self.decide(id, RevisionReason::Evidence);
            self.merge_namesakes(id);
        }
    }

    fn is_pinned(&self, person: PersonId) -> bool {
        self.gallery.tracks_of(person).any(Track::is_pinned)
    }

    /// The person's tracks that cannot be theirs if this one is.
    pub(super) fn rivals(&self, track: &Track, person: PersonId) -> Vec<TrackId> {
        let others = self.others_of(person, track.id);
        others.filter(|other| self.transit.excludes(&other.sighting, &track.sighting)).map(|other| other.id).collect()
    }

    fn others_of(&self, person: PersonId, id: TrackId) -> impl Iterator<Item = &Track> + Clone {
        self.gallery.tracks_of(person).filter(move |track| track.id != id)
    }

    /// Every person that the track might be but a new one, best first.
    fn choices(&self, track: &Track, may_displace: bool) -> Vec<Choice> {
        let evidence = self.evidence();
        let Some(own) = evidence.group([track]) else { return Vec::new() };
        let mut people = self.candidates(track);
        people.extend(track.person());
        let choices = people.into_iter().filter_map(|person| {
            let (rivals, rest): (Vec<_>, Vec<_>) = self
                .others_of(person, track.id)
                .partition(|other| self.transit.excludes(&other.sighting, &track.sighting));
            let is_theirs = track.person() == Some(person);
            if rivals.iter().any(|rival| rival.is_pinned()) || !is_theirs && !track.is_open() && self.is_pinned(person)
            {
                return None;
            }
            let rest = evidence.group(rest).filter(|_| may_displace || rivals.is_empty())?;
            let claim = |rival: &&Track| {
                evidence.group([*rival]).map_or(0.0, |rival| evidence.log_odds(&rival, &rest).max(0.0))
            };
            let price: f32 = rivals.iter().map(|rival| claim(rival) + REVISION_LEAD).sum();
            Some(Choice {
                person,
                log_odds: evidence.log_odds(&own, &rest) - price,
                displaced: rivals.iter().map(|rival| rival.id).collect(),
            })
        });
        let mut choices: Vec<_> = choices.collect();
        choices.sort_by(|a, b| b.log_odds.total_cmp(&a.log_odds));
        choices
    }

    fn decide(&mut self, id: TrackId, reason: RevisionReason) {
        let track = self.gallery.track(id);
        if track.crops() == 0 || track.is_pinned() {
            return;
        }
        // A displaced track displaces nobody in turn, so a revision cannot cascade.
        let choices = self.choices(track, reason == RevisionReason::Evidence);
        let confidence = choices.first().map_or(0.0, |best| {
            ((-best.log_odds).exp() + choices.iter().map(|other| (other.log_odds - best.log_odds).exp()).sum::<f32>())
                .recip()
        });
        let best = choices.first().filter(|_| confidence >= LEAST_CONFIDENCE);
        let Some(was) = track.person() else {
            return match best {
                Some(best) => self.link(id, best, confidence),
                None => self.introduce(id),
            };
        };

        let alone = self.others_of(was, id).next().is_none();
        let current = choices.iter().find(|choice| choice.person == was);
        let standing = if alone { 0.0 } else { current.map_or(f32::MIN, |choice| choice.log_odds) };
        let reason = if alone || current.is_some_and(|choice| choice.displaced.is_empty()) {
            reason
        } else {
            RevisionReason::Conflict
        };
        match best.filter(|best| best.log_odds > standing + REVISION_LEAD) {
            Some(best) if alone && best.displaced.is_empty() => self.merge([was, best.person], reason),
            Some(best) => {
                self.correct(id, best.person, reason);
                self.rehome(&best.displaced);
            }
            None if standing < -REVISION_LEAD => drop(self.give_new_person(id, reason)),
            None => self.rehome(current.map_or(&[], |choice| &choice.displaced)),
        }
    }

    pub(super) fn rehome(&mut self, displaced: &[TrackId]) {
        displaced.iter().for_each(|&id| self.decide(id, RevisionReason::Conflict));
    }

    fn introduce(&mut self, id: TrackId) {
        let person = self.give_new_person(id, RevisionReason::Evidence);
        self.learn_look(id, person);
    }

    fn link(&mut self, id: TrackId, choice: &Choice, confidence: f32) {
        let (track, person) = (self.gallery.track(id), choice.person);
        let kept = || self.gallery.tracks_of(person).filter(|other| !choice.displaced.contains(&other.id));
        let from =
            predecessor(kept(), track).or_else(|| kept().next()).expect("a choice has tracks left to compare with");
        let (subject, from_time, from) = (track.subject(), from.sighting.last.time, from.subject());
        let seq = self.announce(self.now, Happening::PersonLinked { subject, person, from, from_time, confidence });
        self.gallery.assign(id, Verdict { person, seq, pinned: false });
        self.learn_look(id, person);
        self.rehome(&choice.displaced);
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

    /// Joins the track's person with the one other person, if any, who is plainly the same.
    fn merge_namesakes(&mut self, id: TrackId) {
        let (evidence, track) = (self.evidence(), self.gallery.track(id));
        let Some(person) = track.person().filter(|&person| self.others_of(person, id).next().is_some()) else { return };
        let Some(own) = evidence.group(self.gallery.tracks_of(person)) else { return };
        let people = self.candidates(track);
        let odds = people.into_iter().filter(|&other| other != person).filter_map(|other| {
            let group = evidence.group(self.gallery.tracks_of(other))?;
            let apart = own.tracks().any(|a| group.tracks().any(|b| self.transit.excludes(&a.sighting, &b.sighting)));
            (!apart && !self.is_pinned(person) && !self.is_pinned(other))
                .then(|| (evidence.log_odds(&own, &group), other))
        });
        if let Some((_, other)) = odds.filter(|(odds, _)| *odds > MERGING_ODDS).max_by(|a, b| a.0.total_cmp(&b.0)) {
            self.merge([person, other], RevisionReason::Evidence);
        }
    }

    /// The older id is kept.
    pub(super) fn merge(&mut self, [a, b]: [PersonId; 2], reason: RevisionReason) {
        let (person, was) = (a.min(b), a.max(b));
        self.announce(self.now, Happening::PersonMerged { person, was, reason });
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
