//! The earlier tracks that one may carry on from, each with its odds from appearance, time and place.

use super::appearance::View;
use super::gallery::Track;
use super::linker::Linker;
use super::traffic::AT_ONCE;
use super::transit::{arrival, seen_until};
use super::window::Origin;
use crate::domain::{PersonId, TrackId};
use std::collections::BTreeSet;

/// Origins with log odds under this are dropped.
const HOPELESS: f32 = -6.0;
/// The most origins in one person: their latest tracks.
const MAX_IN_A_PERSON: usize = 4;

impl Linker {
    /// Works out a track's origins afresh.
    pub(super) fn weigh(&mut self, id: TrackId) {
        let track = self.gallery.track(id);
        let mut people = self.candidates(track);
        people.retain(|&person| !self.is_barred(track, person));
        let origins = self.origins_among(people, id);
        self.window.set_origins(id, origins);
    }

    pub(super) fn origins_among(&mut self, people: BTreeSet<PersonId>, id: TrackId) -> Vec<Origin> {
        let followers = self.followers(self.gallery.track(id));
        let followers = self.views(&followers);
        let mut origins = Vec::new();
        if let Some(own) = self.appearance.view(self.gallery.track(id), &self.gallery) {
            for person in people {
                origins.extend(self.origins_in(person, id, &own, &followers));
                if followers.is_empty() {
                    origins.extend(self.origin_in_later(person, id, &own));
                }
            }
        }
        origins
    }

    pub(super) fn views(&mut self, tracks: &[TrackId]) -> Vec<View> {
        tracks.iter().filter_map(|&id| self.appearance.view(self.gallery.track(id), &self.gallery)).collect()
    }

    /// The tracks of its person that started after it.
    pub(super) fn followers(&self, track: &Track) -> Vec<TrackId> {
        let others = track.person().into_iter().flat_map(|person| self.gallery.tracks_of(person));
        let later = others.filter(|other| other.order() > track.order());
        later.filter(|other| !self.transit.excludes(&other.sighting, &track.sighting)).map(|other| other.id).collect()
    }

    /// The tracks of a person that came before this one, in order, up to any that rules it out.
    fn journey_before(&self, person: PersonId, track: &Track) -> Vec<&Track> {
        let is_rival = |other: &Track| self.transit.excludes(&other.sighting, &track.sighting);
        let mut journey: Vec<_> = self.others_of(person, track.id).collect();
        if journey.iter().any(|other| is_rival(other) && self.is_settled(other)) {
            return Vec::new();
        }
        journey.sort_by_key(|other| other.order());
        journey.into_iter().take_while(|other| other.order() < track.order() && !is_rival(other)).collect()
    }

    /// Whether the linker will not move the track to another person.
    pub(super) fn is_settled(&self, track: &Track) -> bool {
        track.is_pinned() || self.window.get(track.id).is_none()
    }

    /// The places in a journey after which `track` may come, with their log odds from time and place.
    fn ways_in(&self, journey: &[&Track], track: &Track) -> Vec<(usize, f32)> {
        let has_gone_on = |from: &Track, later: &[&Track]| {
            later.iter().any(|next| next.sighting.first.time > seen_until(&from.sighting) && self.is_settled(next))
        };
        let latest = (0..journey.len()).rev().filter(|&at| !has_gone_on(journey[at], &journey[at + 1..]));
        let timed = latest.map(|at| (at, self.transit.log_odds(&journey[at].sighting, &track.sighting, self.now)));
        timed.take(MAX_IN_A_PERSON).collect()
    }

    fn origins_in(&mut self, person: PersonId, id: TrackId, own: &View, followers: &[View]) -> Vec<Origin> {
        let track = self.gallery.track(id);
        let journey = self.journey_before(person, track);
        let ways = self.ways_in(&journey, track);
        let journey: Vec<_> = journey.iter().map(|earlier| earlier.id).collect();
        let views: Vec<_> =
            journey.iter().map(|&earlier| self.appearance.view(self.gallery.track(earlier), &self.gallery)).collect();

        let mut origins = Vec::new();
        for (at, timing) in ways {
            let arrival = arrival(&self.gallery.track(journey[at]).sighting, &track.sighting);
            // Following a track that has left its view displaces those that followed it before.
            let kept = if arrival.bin == AT_ONCE { &views[..] } else { &views[..=at] };
            let past: Vec<_> = kept.iter().flatten().collect();
            let likeness = self.likeness(&past, own, followers);
            if timing + likeness > HOPELESS {
                let pair = views[at].as_ref().and_then(|view| view.pair(own));
                origins.push(Origin::new(journey[at], timing, likeness, Some(arrival), pair));
            }
        }
        origins
    }

    /// A track that is slow to give a crop, or to be delivered, may come before all that is known of its person.
    fn origin_in_later(&mut self, person: PersonId, id: TrackId, own: &View) -> Option<Origin> {
        let track = self.gallery.track(id);
        let first = self.gallery.tracks_of(person).min_by_key(|other| other.order())?;
        if first.order() <= track.order() || self.rivals(track, person).next().is_some() {
            return None;
        }
        let timing = self.transit.log_odds(&track.sighting, &first.sighting, self.now);
        let first = first.id;
        let theirs = self.gallery.ids_of(person).to_vec();
        let views = self.views(&theirs);
        let likeness = self.appearance.log_odds(&Vec::from_iter(&views), &[own]);
        (timing + likeness > HOPELESS).then(|| Origin::new(first, timing, likeness, None, None))
    }

    /// The linker does not undo an operator's split by sending an ended track after the one that was taken away.
    fn is_barred(&self, track: &Track, person: PersonId) -> bool {
        track.person() != Some(person) && !track.is_open() && self.is_pinned(person)
    }

    /// A link must hold against both ways of being wrong: that the track and its followers are another person, and that
    /// the track alone is.
    fn likeness(&self, past: &[&View], own: &View, followers: &[View]) -> f32 {
        if followers.is_empty() {
            return self.appearance.log_odds(past, &[own]);
        }
        let from_here: Vec<_> = followers.iter().chain([own]).collect();
        let the_rest: Vec<_> = followers.iter().chain(past.iter().copied()).collect();
        self.appearance.log_odds(past, &from_here).min(self.appearance.log_odds(&the_rest, &[own]))
    }
}
