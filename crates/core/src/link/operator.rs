//! What an operator may do to identities. The linker never undoes it.

use super::gallery::Verdict;
use super::linker::Linker;
use crate::domain::{EventKind, PersonId, RevisionReason, Subject, Timestamp, TrackId};

impl Linker {
    /// Makes two people one, whether or not they are still in the gallery, and pins their tracks. Returns the id that
    /// is kept, which is the older.
    pub fn join(&mut self, now: Timestamp, people: [PersonId; 2]) -> PersonId {
        self.now = now;
        if people[0] != people[1] {
            self.merge(people, RevisionReason::Operator);
        }
        people[0].min(people[1])
    }

    /// Gives a track to a person or, with `None`, to a new one, and pins it. `verdict` is the track's last, for when
    /// it is no longer in the gallery. Returns its person.
    pub fn reassign(&mut self, now: Timestamp, subject: Subject, verdict: Verdict, to: Option<PersonId>) -> PersonId {
        self.now = now;
        let id = subject.track;
        let Verdict { person: was, seq: supersedes, .. } =
            self.gallery.get(id).and_then(|track| track.verdict).unwrap_or(verdict);
        let person = to.unwrap_or_else(|| self.new_person());
        let reason = RevisionReason::Operator;
        let seq = self.announce(now, EventKind::PersonCorrected { subject, person, was, supersedes, reason });
        self.gallery.assign(id, Verdict { person, seq, pinned: true });
        // Or they would follow the track that was taken from them.
        let left: Vec<_> = self.gallery.tracks_of(was).filter(|track| track.is_open()).map(|track| track.id).collect();
        self.pin(&left);
        self.evict_rivals(id);
        person
    }

    /// Leaves these tracks with the people that they have now.
    pub fn pin(&mut self, tracks: &[TrackId]) {
        for &id in tracks {
            if let Some(verdict) = self.gallery.get(id).and_then(|track| track.verdict) {
                self.gallery.assign(id, Verdict { pinned: true, ..verdict });
            }
        }
    }

    /// For somebody with a name or a hold: they are never merged with another such person.
    pub fn protect(&mut self, person: PersonId) {
        self.protected.insert(person);
    }

    /// Forgets everybody and all that was learned, at once. Tracks that are open are ignored until they end. Returns
    /// what was forgotten, which may take seconds to drop.
    pub fn start_afresh(&mut self) -> Self {
        let mut old = std::mem::replace(self, Self::new(self.rules.clone(), self.counters()));
        self.open = std::mem::take(&mut old.open);
        for open in self.open.values_mut() {
            open.id = None;
        }
        old
    }

    /// Forgets tracks entirely. One that is still open is ignored from now until it ends.
    pub fn erase(&mut self, tracks: &[TrackId]) {
        for &id in tracks {
            let key = self.gallery.get(id).map(|track| track.sighting.key);
            if let Some(open) = key.and_then(|key| self.open.get_mut(&key)).filter(|open| open.id == Some(id)) {
                open.id = None;
            }
            self.gallery.erase(id);
            self.window.remove(id);
        }
        self.appearance.normalisation.erase(tracks);
        self.appearance.prune(&self.gallery);
        self.appearance.refresh();
    }
}
