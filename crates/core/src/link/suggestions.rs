//! What the linker would have changed, but for an operator's word.

use super::decide::LEAST_TO_MERGE;
use super::linker::Linker;
use crate::domain::TrackId;

/// That a track belongs to the person of another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Suggestion {
    pub track: TrackId,
    pub origin: TrackId,
    /// The rest of the track's person would go with it.
    pub is_merge: bool,
    pub confidence: f32,
}

impl Linker {
    /// Those made since the last call. One is made again each time that its track is weighed.
    pub fn take_suggestions(&mut self) -> Vec<Suggestion> {
        std::mem::take(&mut self.suggestions)
    }

    /// Weighs a track as though no operator had spoken. It changes no answer, and teaches nothing.
    pub(super) fn suggest(&mut self, id: TrackId) {
        let track = self.gallery.track(id);
        let Some(own) = track.person() else { return };
        let people = self.candidates(track);
        if !people.iter().any(|&person| self.is_pinned(person)) {
            return;
        }
        let origins = self.origins_among(people, id);
        let track = self.gallery.track(id);
        let Some(best) = self.choices_if(track, origins).into_iter().next() else { return };
        let is_stopped = best.person != own && (self.is_pinned(own) || self.is_pinned(best.person));
        if is_stopped && best.probability >= LEAST_TO_MERGE && self.is_recognised(track, &best) {
            let are_apart = self.are_apart(self.gallery.ids_of(own), self.gallery.ids_of(best.person));
            self.suggestions.push(Suggestion {
                track: id,
                origin: best.origin,
                is_merge: self.is_first(track) && !are_apart,
                confidence: best.probability.min(1.0),
            });
        }
    }
}
