//! Gives each track a person, and revises that as evidence comes.

use super::association::Choice;
use super::gallery::{Track, Verdict};
use super::linker::Linker;
use super::transit::may_be_on_path;
use crate::domain::{EventKind, PersonId, RevisionReason, TrackId};

/// A link less likely than this is not made: a wrong link costs more than a missed one.
const LEAST_TO_LINK: f32 = 0.65;
/// Nor is one whose log odds from looks alone are under this, unless it is along a path. Among people in uniform,
/// timing would otherwise make links, and then learn from them.
const LEAST_LIKENESS: f32 = 1.0;
/// For joining two journeys, which spoils both if it is wrong.
pub const LEAST_TO_MERGE: f32 = 0.8;
/// A link is taken back once it is less likely than this.
const LEAST_TO_KEEP: f32 = 0.3;

impl Linker {
    /// Whether the track was linked to somebody whom it now probably is not.
    pub(super) fn is_outbid(&self, id: TrackId) -> bool {
        let Some(track) = self.gallery.get(id) else { return false };
        !self.is_first(track) && self.standing_of(id) < LEAST_TO_KEEP
    }

    /// The probability that it carries on from another track of its person.
    pub(super) fn standing_of(&self, id: TrackId) -> f32 {
        standing(self.gallery.track(id), &self.choices(id))
    }

    /// Whether no track of its person started before it.
    pub(super) fn is_first(&self, track: &Track) -> bool {
        let mut others = track.person().into_iter().flat_map(|person| self.gallery.tracks_of(person));
        others.all(|other| other.order() >= track.order())
    }

    pub(super) fn is_pinned(&self, person: PersonId) -> bool {
        self.protected.contains(&person) || self.gallery.tracks_of(person).any(Track::is_pinned)
    }

    /// The person's tracks that cannot be theirs if this one is.
    pub(super) fn rivals(&self, track: &Track, person: PersonId) -> impl Iterator<Item = &Track> {
        self.others_of(person, track.id).filter(|other| self.transit.excludes(&other.sighting, &track.sighting))
    }

    pub(super) fn others_of(&self, person: PersonId, id: TrackId) -> impl Iterator<Item = &Track> + Clone {
        self.gallery.tracks_of(person).filter(move |track| track.id != id)
    }

    /// Finds other people for the tracks that cannot share this one's. They displace nobody in turn, so a revision
    /// cannot cascade.
    pub(super) fn evict_rivals(&mut self, id: TrackId) {
        let Some(track) = self.gallery.get(id) else { return };
        let Some(person) = track.person() else { return };
        let rivals: Vec<_> =
            self.rivals(track, person).filter(|rival| !rival.is_pinned()).map(|rival| rival.id).collect();
        for rival in rivals {
            let choices = self.choices(rival);
            let is_free = |best: &&Choice| {
                best.probability >= LEAST_TO_LINK
                    && self.rivals(self.gallery.track(rival), best.person).next().is_none()
            };
            let person = choices.first().filter(is_free).map(|best| best.person);
            let person = person.unwrap_or_else(|| self.new_person());
            self.correct(rival, person, RevisionReason::Conflict);
            self.window.hasten(rival);
        }
    }

    pub(super) fn decide(&mut self, id: TrackId) {
        let choices = self.choices(id);
        let confidence = self.confidence(id, &choices);
        let track = self.gallery.track(id);
        let best = choices.first().filter(|best| self.is_recognised(track, best) && self.may_take(track, best));
        if let Some(was) = track.person() {
            let standing = standing(track, &choices);
            let is_better = |best: &&Choice| best.person != was && best.probability > 2.0 * standing;
            let better = best.filter(is_better).map(|best| (best.person, confidence));
            return self.revise(id, was, standing, better);
        }
        let person = match best {
            Some(best) if confidence >= LEAST_TO_LINK => self.link(id, best, confidence),
            _ => self.give_new_person(id),
        };
        self.learn_look(id, person);
    }

    pub(super) fn is_recognised(&self, track: &Track, choice: &Choice) -> bool {
        let origin = &self.gallery.track(choice.origin).sighting;
        choice.likeness >= LEAST_LIKENESS || may_be_on_path(origin, &track.sighting)
    }

    /// Whether the track's claim is stronger than that of each rival who has the person now.
    fn may_take(&self, track: &Track, choice: &Choice) -> bool {
        let is_weaker = |rival: &Track| !self.is_settled(rival) && self.standing_of(rival.id) < choice.probability;
        self.rivals(track, choice.person).all(is_weaker)
    }

    /// The track is `was` with the probability `standing`. `better` is a likelier person, with the confidence in them.
    fn revise(&mut self, id: TrackId, was: PersonId, standing: f32, better: Option<(PersonId, f32)>) {
        let track = self.gallery.track(id);
        let is_first = self.is_first(track);
        let is_alone = self.others_of(was, id).next().is_none();
        let must_leave = self.rivals(track, was).any(Track::is_pinned);
        // An operator has seen this person's journey, and must not find it changed or emptied.
        if self.is_pinned(was) && !must_leave && (is_first || !track.is_open()) {
            return;
        }
        let is_in_conflict = self.rivals(track, was).next().is_some();
        let reason = if is_in_conflict { RevisionReason::Conflict } else { RevisionReason::Evidence };
        let least = if is_first && !is_alone { LEAST_TO_MERGE } else { LEAST_TO_LINK };
        match better {
            Some((person, confidence)) if confidence >= least => {
                let are_apart = self.are_apart(self.gallery.ids_of(was), self.gallery.ids_of(person));
                if is_first && !are_apart && !must_leave {
                    self.merge([was, person], reason);
                } else {
                    self.correct(id, person, reason);
                }
            }
            _ if must_leave || standing < LEAST_TO_KEEP && !is_first => {
                let person = self.new_person();
                self.correct(id, person, reason);
            }
            _ => {}
        }
    }

    fn link(&mut self, id: TrackId, choice: &Choice, confidence: f32) -> PersonId {
        let person = choice.person;
        let subject = self.gallery.track(id).subject();
        let from = self.gallery.track(choice.origin);
        let from_time = from.sighting.last.time;
        let seq = self.announce(
            self.now,
            EventKind::PersonLinked { subject, person, from: from.subject(), from_time, confidence },
        );
        self.gallery.assign(id, Verdict { person, seq, pinned: false });
        person
    }

    pub(super) fn give_new_person(&mut self, id: TrackId) -> PersonId {
        let person = self.new_person();
        let subject = self.gallery.track(id).subject();
        let seq = self.announce(self.now, EventKind::PersonNew { subject, person });
        self.gallery.assign(id, Verdict { person, seq, pinned: false });
        person
    }

    /// The tracks that followed it are reviewed next, as they may have to go with it.
    fn correct(&mut self, id: TrackId, person: PersonId, reason: RevisionReason) {
        let track = self.gallery.track(id);
        let Some(Verdict { person: was, seq: supersedes, .. }) = track.verdict else { return };
        let subject = track.subject();
        for follower in self.followers(track) {
            self.window.hasten(follower);
        }
        let seq = self.announce(self.now, EventKind::PersonCorrected { subject, person, was, supersedes, reason });
        self.gallery.assign(id, Verdict { person, seq, pinned: false });
    }

    pub(super) fn amend(&mut self, id: TrackId, change: impl Fn(Verdict) -> Verdict) {
        if let Some(verdict) = self.gallery.track(id).verdict {
            self.gallery.assign(id, change(verdict));
        }
    }
}

/// The probability that the track is the person that it was announced as.
fn standing(track: &Track, choices: &[Choice]) -> f32 {
    choices.iter().find(|choice| Some(choice.person) == track.person()).map_or(0.0, |own| own.probability)
}
