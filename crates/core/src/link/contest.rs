//! The probability of each person for each track, when tracks that cannot be one person compete for them.

use super::calibration::Comparison;
use super::evidence::Group;
use super::gallery::Track;
use super::linker::Linker;
use crate::domain::{PersonId, TrackId};

/// Candidates with log odds under this are dropped, and from this they may take a person from another track.
const HOPELESS: f32 = -7.0;
const CONTENDING: f32 = -1.5;
/// The log odds in favour of what was announced, so that answers do not flicker.
const LOYALTY: f32 = 0.7;
/// The log odds, before their looks, that two people whom one track matches are themselves one.
const NAMESAKES: f32 = -2.0;
/// The most tracks that are drawn into a contest beside those that were sighted.
const MOST_DRAWN_IN: usize = 8;
const ROUNDS: usize = 12;

/// One person that a track might be.
pub struct Choice {
    pub person: PersonId,
    pub probability: f32,
    /// The person's tracks that cannot be theirs if this one is.
    pub rivals: Vec<TrackId>,
    /// With the index of its crowd.
    pub comparison: Option<(usize, Comparison)>,
    /// Against the track being somebody new: alone, and after the other tracks' claims.
    odds: f64,
    contested: f64,
}

pub struct Entrant {
    pub id: TrackId,
    /// Best first.
    pub choices: Vec<Choice>,
    /// The probability that the best choice is right, even if others are too.
    pub confidence: f32,
}

impl Entrant {
    /// The odds with which it wants a person, given what else it could have.
    fn claim(&self, person: PersonId) -> f64 {
        let Some(choice) = self.choices.iter().find(|choice| choice.person == person) else { return 0.0 };
        let others = self.choices.iter().filter(|other| other.person != person);
        choice.odds / (1.0 + others.map(|other| other.contested).sum::<f64>())
    }
}

impl Linker {
    /// The tracks, and those that hold a person whom one of them wants. The surest come first.
    pub(super) fn contest(&self, tracks: &[TrackId], may_displace: bool) -> Vec<Entrant> {
        let mut entrants: Vec<Entrant> = Vec::new();
        let mut waiting = tracks.to_vec();
        while let Some(&id) = waiting.get(entrants.len()) {
            let choices = self.choices(self.gallery.track(id), may_displace);
            let wanted = choices.iter().filter(|choice| choice.odds.ln() as f32 > CONTENDING);
            for &rival in wanted.flat_map(|choice| &choice.rivals) {
                if !waiting.contains(&rival) && waiting.len() < tracks.len() + MOST_DRAWN_IN {
                    waiting.push(rival);
                }
            }
            entrants.push(Entrant { id, choices, confidence: 0.0 });
        }
        for entrant in &mut entrants {
            entrant.choices.retain(|choice| choice.rivals.iter().all(|rival| waiting.contains(rival)));
        }
        self.propagate(&mut entrants);
        for entrant in &mut entrants {
            let total = 1.0 + entrant.choices.iter().map(|choice| choice.contested).sum::<f64>();
            entrant.choices.iter_mut().for_each(|choice| choice.probability = (choice.contested / total) as f32);
            entrant.choices.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            entrant.confidence = self.confidence(entrant);
        }
        entrants.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        entrants
    }

    /// Belief propagation over the assignment (Williams and Lau, 2014): each track's odds for a person are divided by
    /// the claims of the tracks that it excludes.
    fn propagate(&self, entrants: &mut [Entrant]) {
        let sighting = |index: usize| &self.gallery.track(entrants[index].id).sighting;
        let opponents = |one: usize| {
            (0..entrants.len())
                .filter(|&other| other != one && self.transit.excludes(sighting(one), sighting(other)))
                .collect()
        };
        let opponents: Vec<Vec<_>> = (0..entrants.len()).map(opponents).collect();
        for _ in 0..ROUNDS {
            for (one, opponents) in opponents.iter().enumerate() {
                for choice in 0..entrants[one].choices.len() {
                    let Choice { person, odds, .. } = entrants[one].choices[choice];
                    let claims: f64 = opponents.iter().map(|&other| entrants[other].claim(person)).sum();
                    entrants[one].choices[choice].contested = odds / (1.0 + claims);
                }
            }
        }
    }

    /// Somebody who was given two ids would otherwise split the vote, and be given a third.
    fn confidence(&self, entrant: &Entrant) -> f32 {
        let Some((best, others)) = entrant.choices.split_first() else { return 0.0 };
        let group = |choice: &Choice| self.evidence().group(self.others_of(choice.person, entrant.id));
        let shares = others.iter().take_while(|other| other.probability > 0.02).filter_map(|other| {
            let (a, b) = (group(best)?, group(other)?);
            let odds = self.evidence().appearance(&a, &b) + NAMESAKES;
            (!self.are_apart(&a, &b)).then(|| other.probability / (1.0 + (-odds).exp()))
        });
        (best.probability + shares.sum::<f32>()).min(1.0)
    }

    pub(super) fn are_apart(&self, a: &Group, b: &Group) -> bool {
        a.tracks().any(|a| b.tracks().any(|b| self.transit.excludes(&a.sighting, &b.sighting)))
    }

    /// Every person that the track might be but a new one.
    fn choices(&self, track: &Track, may_displace: bool) -> Vec<Choice> {
        let evidence = self.evidence();
        let Some(own) = evidence.group([track]) else { return Vec::new() };
        let mut people = self.candidates(track);
        people.extend(track.person());
        let choices = people.into_iter().filter_map(|person| {
            let (is_theirs, rivals) = (track.person() == Some(person), self.rivals(track, person));
            let immovable = |&rival: &TrackId| !may_displace || self.gallery.track(rival).is_pinned();
            if rivals.iter().any(immovable) || !is_theirs && !track.is_open() && self.is_pinned(person) {
                return None;
            }
            let rest = evidence.group(self.others_of(person, track.id).filter(|other| !rivals.contains(&other.id)))?;
            let log_odds = evidence.log_odds(&own, &rest) + LOYALTY * f32::from(is_theirs);
            let (odds, likely) = (f64::from(log_odds).exp(), log_odds > HOPELESS);
            let comparison = || evidence.compare(&own, &rest);
            likely.then(|| Choice { person, probability: 0.0, rivals, comparison: comparison(), odds, contested: odds })
        });
        choices.collect()
    }
}
