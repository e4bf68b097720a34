//! Shares origins out between the tracks that want them, by belief propagation (Williams and Lau, 2014). Somebody who
//! has left a view arrives in only one next, so a good match explains away the others.

use super::gallery::Track;
use super::linker::Linker;
use super::side::Side;
use super::traffic::Visit;
use super::transit::gap;
use super::window::{Claim, Lesson, Origin};
use crate::domain::{PersonId, TrackId};
use std::cell::LazyCell;
use std::collections::BTreeMap;

/// An origin with lower odds makes no claim, and is too unlikely for others' claims to matter.
const LEAST_TO_CLAIM: f64 = 0.03;
/// Two tracks that both want somebody this much exchange messages.
const CONTENDING: f64 = 0.15;
const MAX_CONTENDERS: usize = 12;
const ROUNDS: usize = 2;

/// One person that a track may be.
pub struct Choice {
    pub person: PersonId,
    pub probability: f32,
    /// The likeliest origin among their tracks, and its log odds from looks alone.
    pub origin: TrackId,
    pub likeness: f32,
}

/// Gives each of a track's origins its opposition and its probability. Returns the sum of all odds, those of being
/// somebody new included.
fn share_out(origins: &mut [Origin], opposition: Vec<Vec<(TrackId, f64)>>) -> f64 {
    for (origin, opposition) in origins.iter_mut().zip(opposition) {
        origin.opposition = opposition;
    }
    let total = 1.0 + origins.iter().map(|origin| origin.contested_odds(None)).sum::<f64>();
    for origin in origins {
        origin.probability = (origin.contested_odds(None) / total) as f32;
    }
    total
}

impl Linker {
    /// Updates the probabilities of the tracks' origins, and those of the tracks that they contend with, which it returns.
    pub(super) fn associate(&mut self, tracks: &[TrackId]) -> Vec<TrackId> {
        let mut contenders = Vec::new();
        for &id in tracks {
            for contender in self.pass_messages(id) {
                if !tracks.contains(&contender) && !contenders.contains(&contender) && contenders.len() < MAX_CONTENDERS
                {
                    contenders.push(contender);
                }
            }
        }
        let rounds = if contenders.len() + tracks.len() > 1 { ROUNDS } else { 0 };
        for _ in 0..rounds {
            for &id in contenders.iter().chain(tracks) {
                self.pass_messages(id);
            }
        }
        contenders
    }

    /// The claims on a person by tracks that cannot share one with `track`.
    fn rival_claims(&self, track: &Track, person: PersonId) -> impl Iterator<Item = &Claim> {
        let is_rival = |other: &Track| other.id != track.id && self.transit.excludes(&other.sighting, &track.sighting);
        let claims = self.gallery.ids_of(person).iter().flat_map(|&origin| self.window.claims_on(origin));
        claims.filter(move |claim| self.gallery.get(claim.by).is_some_and(is_rival))
    }

    /// The claims of other tracks to be the next after `origin`. Tracks at the same time as `track` are left out: they
    /// are either its rivals, or may be the same person where views overlap.
    fn claims_on_departure(&self, track: &Track, origin: &Origin) -> impl Iterator<Item = &Claim> {
        let competes = |other: &Track| {
            other.id != track.id
                && gap(&other.sighting, &track.sighting) > 0.0
                && !self.transit.excludes(&other.sighting, &track.sighting)
        };
        let claims = if origin.is_exclusive() { self.window.claims_on(origin.track) } else { &[] };
        claims.iter().filter(move |claim| claim.is_exclusive && self.gallery.get(claim.by).is_some_and(competes))
    }

    /// A claim as it would be if `listener` made none. Left in, the listener's own claims would come back to it as
    /// evidence, and two people who look alike would be given to two tracks with great confidence in the order.
    fn strength_for(&self, listener: TrackId, claim: &Claim) -> f64 {
        if claim.strength < CONTENDING {
            return claim.strength;
        }
        let mut odds = 0.0;
        let mut alternatives = 1.0;
        for origin in self.window.origins(claim.by) {
            if origin.track == claim.on {
                odds = origin.odds;
            } else {
                alternatives += origin.contested_odds(Some(listener));
            }
        }
        odds / alternatives
    }

    /// For each of the track's origins, the claims on the same departure and its rivals' claims on the same person.
    fn opposition(&self, track: &Track, origins: &[Origin]) -> Vec<Vec<(TrackId, f64)>> {
        let person_of = |origin: &Origin| self.gallery.track(origin.track).person();
        let heard = |claim: &Claim| (claim.by, self.strength_for(track.id, claim));
        let mut opposition = Vec::new();
        for origins in origins.chunk_by(|a, b| person_of(a) == person_of(b)) {
            let rivals = LazyCell::new(|| {
                let claims = person_of(&origins[0]).into_iter().flat_map(|person| self.rival_claims(track, person));
                Vec::from_iter(claims.map(heard))
            });
            for origin in origins {
                let mut claims = Vec::new();
                if origin.odds >= LEAST_TO_CLAIM {
                    claims.extend(self.claims_on_departure(track, origin).map(heard));
                    claims.extend(rivals.iter());
                }
                opposition.push(claims);
            }
        }
        opposition
    }

    /// Returns the tracks that contend with this one.
    fn pass_messages(&mut self, id: TrackId) -> Vec<TrackId> {
        let Some(track) = self.gallery.get(id) else { return Vec::new() };
        self.window.drop_origins(id, |origin| self.gallery.get(origin).is_none());
        let opposition = self.opposition(track, self.window.origins(id));
        let origins = self.window.origins_mut(id);
        let total = share_out(origins, opposition);
        let mut claims = Vec::new();
        let mut contenders = Vec::new();
        for origin in origins {
            let contested = origin.contested_odds(None);
            if origin.odds >= LEAST_TO_CLAIM {
                let strength = origin.odds / (total - contested).max(1.0);
                claims.push(Claim { by: id, on: origin.track, strength, is_exclusive: origin.is_exclusive() });
            }
            let strong = origin.opposition.iter().filter(|(_, strength)| strength.min(origin.odds) > CONTENDING);
            contenders.extend(strong.map(|&(by, _)| by));
        }
        for claim in claims {
            self.window.set_claim(claim);
        }
        contenders
    }

    /// Likeliest first.
    pub(super) fn choices(&self, id: TrackId) -> Vec<Choice> {
        self.choices_among(self.window.origins(id))
    }

    /// The choices that a track would have with these origins. It claims none of them.
    pub(super) fn choices_if(&self, track: &Track, mut origins: Vec<Origin>) -> Vec<Choice> {
        let opposition = self.opposition(track, &origins);
        share_out(&mut origins, opposition);
        self.choices_among(&origins)
    }

    fn choices_among(&self, origins: &[Origin]) -> Vec<Choice> {
        let mut origins = Vec::from_iter(origins);
        origins.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        let mut choices: Vec<Choice> = Vec::new();
        for origin in origins {
            let Some(person) = self.gallery.get(origin.track).and_then(Track::person) else { continue };
            match choices.iter_mut().find(|choice| choice.person == person) {
                Some(choice) => choice.probability += origin.probability,
                None => choices.push(Choice {
                    person,
                    probability: origin.probability,
                    origin: origin.track,
                    likeness: origin.likeness,
                }),
            }
        }
        choices.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        choices
    }

    /// Fits transit times and likenesses to the track's origins.
    pub(super) fn learn_from(&mut self, id: TrackId) {
        let sighting = &self.gallery.track(id).sighting;
        let recent = self.window.entry(id);
        if recent.is_reopened {
            return;
        }
        let mut arrivals = BTreeMap::new();
        let mut pairs = Vec::new();
        for origin in &recent.origins {
            let Some(arrival) = origin.arrival else { continue };
            *arrivals.entry(arrival).or_default() += origin.probability;
            pairs.extend(origin.pair.map(|(cohort, pair)| (cohort, pair, origin.probability)));
        }
        let visit = Visit {
            camera: sighting.key.camera,
            entry: Side::of_entry(sighting),
            exit: Side::of_exit(sighting),
            arrivals: arrivals.into_iter().collect(),
        };
        self.transit.traffic.count(&visit);
        for &(cohort, pair, probability) in &pairs {
            self.appearance.cohorts[cohort].calibration.learn(pair, probability);
        }
        recent.lesson = Some(Lesson { visit, pairs });
    }

    /// A track must not be weighed by what it taught itself.
    pub(super) fn take_back_lesson(&mut self, id: TrackId) {
        let Some(lesson) = self.window.entry(id).lesson.take() else { return };
        self.transit.traffic.take_back(&lesson.visit);
        for (cohort, pair, probability) in lesson.pairs {
            self.appearance.cohorts[cohort].calibration.learn(pair, -probability);
        }
    }
}
