//! Turns sightings into events: gives each track a person, and revises that as evidence comes.

use super::evidence::{Evidence, Group, predecessor};
use super::gallery::{Gallery, Track, Verdict};
use super::looks::Looks;
use super::transit::{Transit, Walk};
use crate::domain::{
    Counters, Event, Happening, PersonId, Presence, RevisionReason, Sighting, Subject, Timestamp, TrackId, TrackKey,
};
use std::collections::{BTreeMap, BTreeSet};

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

pub struct Linker {
    counters: Counters,
    open: BTreeMap<TrackKey, TrackId>,
    gallery: Gallery,
    looks: Looks,
    transit: Transit,
    now: Timestamp,
    events: Vec<Event>,
}

impl Linker {
    pub fn new(cameras: usize, walks: Vec<Walk>, counters: Counters) -> Self {
        let (gallery, looks, transit) = (Gallery::default(), Looks::default(), Transit::new(cameras, walks));
        Self { counters, open: BTreeMap::new(), gallery, looks, transit, now: Timestamp::default(), events: Vec::new() }
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// The events since the last call, in order.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Adds an event to the stream, and returns its `seq`.
    pub fn announce(&mut self, time: Timestamp, happening: Happening) -> u64 {
        self.counters.seq += 1;
        self.events.push(Event { seq: self.counters.seq, time, happening });
        self.counters.seq
    }

    /// Takes the sightings of one frame, and returns the id of each one's track.
    pub fn observe(&mut self, now: Timestamp, sightings: Vec<Sighting>) -> Vec<(TrackKey, TrackId)> {
        self.now = now;
        self.gallery.expire(now);
        let tracks: Vec<_> = sightings.into_iter().map(|sighting| (sighting.key, self.record(sighting))).collect();
        for &(_, id) in &tracks {
            self.decide(id, RevisionReason::Evidence);
            self.merge_namesakes(id);
        }
        for &(key, id) in &tracks {
            if self.gallery.track(id).sighting.presence == Presence::Ended {
                self.open.remove(&key);
                self.close(id);
            }
        }
        tracks
    }

    fn evidence(&self) -> Evidence<'_> {
        Evidence { looks: &self.looks, transit: &self.transit }
    }

    fn record(&mut self, sighting: Sighting) -> TrackId {
        let (key, first, known) = (sighting.key, sighting.first, self.open.get(&sighting.key).copied());
        let id = known.unwrap_or(TrackId(self.counters.track + 1));
        self.gallery.update(id, sighting);
        if known.is_none() {
            self.counters.track = id.0;
            self.open.insert(key, id);
            self.transit.count_start(key.camera, self.now);
            let subject = Subject { rect: first.rect, ..self.gallery.track(id).subject() };
            self.announce(first.time, Happening::TrackStarted(subject));
        }
        id
    }

    fn close(&mut self, id: TrackId) {
        let track = self.gallery.track(id);
        let (subject, started, last_seen) = (track.subject(), track.sighting.first.time, track.sighting.last.time);
        let key = self.looks.centred(&track.sighting);
        let person = track.person().unwrap_or_else(|| self.give_new_person(id, RevisionReason::Evidence));
        self.announce(last_seen, Happening::TrackEnded { subject, person, started, last_seen });
        let track = self.gallery.track(id);
        let from = predecessor(self.gallery.tracks_of(person).filter(|other| other.id != id), track);
        self.transit.count_end(from.map(|from| &from.sighting), &track.sighting);
        self.gallery.close(self.now, id, key.as_ref());
    }

    fn others_of(&self, person: PersonId, id: TrackId) -> impl Iterator<Item = &Track> + Clone {
        self.gallery.tracks_of(person).filter(move |track| track.id != id)
    }

    fn candidates(&self, group: &Group) -> BTreeSet<PersonId> {
        self.gallery.candidates(group.mean(), |other| Some(self.looks.centred(other)?.similarity(group.mean())))
    }

    /// Every person that the track might be but a new one, best first.
    fn choices(&self, track: &Track, may_displace: bool) -> Vec<Choice> {
        let evidence = self.evidence();
        let Some(own) = evidence.group([track]) else { return Vec::new() };
        let mut people = self.candidates(&own);
        people.extend(track.person());
        let choices = people.into_iter().filter_map(|person| {
            let (rivals, rest): (Vec<_>, Vec<_>) = self
                .others_of(person, track.id)
                .partition(|other| self.transit.excludes(&other.sighting, &track.sighting));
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
        if track.sighting.appearance.is_none() {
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

    fn rehome(&mut self, displaced: &[TrackId]) {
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
        self.gallery.assign(id, Verdict { person, seq });
        self.learn_look(id, person);
        self.rehome(&choice.displaced);
    }

    fn learn_look(&mut self, id: TrackId, person: PersonId) {
        let sighting @ Sighting { key, appearance, .. } = &self.gallery.track(id).sighting;
        let seen_here = self.others_of(person, id).any(|other| other.sighting.key.camera == key.camera);
        if let Some(appearance) = appearance.as_ref().filter(|_| !seen_here) {
            self.looks.learn(key.camera, &appearance.descriptor);
        }
        let others = self.gallery.current_tracks().filter(|other| other.id != id).map(|other| &other.sighting);
        self.looks.learn_strangers(sighting, others.filter(|other| self.transit.excludes(other, sighting)));
    }

    fn give_new_person(&mut self, id: TrackId, reason: RevisionReason) -> PersonId {
        self.counters.person += 1;
        let (person, track) = (PersonId(self.counters.person), self.gallery.track(id));
        if track.verdict.is_some() {
            self.correct(id, person, reason);
        } else {
            let seq = self.announce(self.now, Happening::PersonNew { subject: track.subject(), person });
            self.gallery.assign(id, Verdict { person, seq });
        }
        person
    }

    fn correct(&mut self, id: TrackId, person: PersonId, reason: RevisionReason) {
        let track = self.gallery.track(id);
        let Some(Verdict { person: was, seq: supersedes }) = track.verdict else { return };
        let seq = self.announce(
            self.now,
            Happening::PersonCorrected { subject: track.subject(), person, was, supersedes, reason },
        );
        self.gallery.assign(id, Verdict { person, seq });
    }

    /// Joins the track's person with the one other person, if any, who is plainly the same.
    fn merge_namesakes(&mut self, id: TrackId) {
        let (evidence, track) = (self.evidence(), self.gallery.track(id));
        let Some(person) = track.person().filter(|&person| self.others_of(person, id).next().is_some()) else { return };
        let Some(own) = evidence.group(self.gallery.tracks_of(person)) else { return };
        let people = self.candidates(&own);
        let odds = people.into_iter().filter(|&other| other != person).filter_map(|other| {
            let group = evidence.group(self.gallery.tracks_of(other))?;
            let apart = own.tracks().any(|a| group.tracks().any(|b| self.transit.excludes(&a.sighting, &b.sighting)));
            (!apart).then(|| (evidence.log_odds(&own, &group), other))
        });
        if let Some((_, other)) = odds.filter(|(odds, _)| *odds > MERGING_ODDS).max_by(|a, b| a.0.total_cmp(&b.0)) {
            self.merge([person, other], RevisionReason::Evidence);
        }
    }

    /// The older id is kept.
    fn merge(&mut self, [a, b]: [PersonId; 2], reason: RevisionReason) {
        let (person, was) = (a.min(b), a.max(b));
        self.announce(self.now, Happening::PersonMerged { person, was, reason });
        let moved: Vec<_> =
            self.gallery.tracks_of(was).filter_map(|track| Some((track.id, track.verdict?.seq))).collect();
        moved.into_iter().for_each(|(id, seq)| self.gallery.assign(id, Verdict { person, seq }));
    }
}
