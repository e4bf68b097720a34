//! Who each track finally is, as a reader of the events works it out.

use super::{EventKind, PersonId, TrackId};
use std::collections::HashMap;

#[derive(Default)]
pub struct Identities {
    tracks: HashMap<TrackId, PersonId>,
    merged_into: HashMap<PersonId, PersonId>,
}

impl Identities {
    pub fn apply(&mut self, kind: &EventKind) {
        match *kind {
            EventKind::PersonNew { subject, person }
            | EventKind::PersonLinked { subject, person, .. }
            | EventKind::PersonCorrected { subject, person, .. } => drop(self.tracks.insert(subject.track, person)),
            EventKind::PersonMerged { person, was, .. } => drop(self.merged_into.insert(was, person)),
            _ => {}
        }
    }

    pub fn person(&self, track: TrackId) -> Option<PersonId> {
        std::iter::successors(self.tracks.get(&track), |person| self.merged_into.get(person)).last().copied()
    }
}
