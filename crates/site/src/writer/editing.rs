//! Operators' edits. Each is checked against what the operator saw, and stored in one commit with its audit record and
//! what it takes to undo it.

use super::Writer;
use crate::store::{Anchor, Annotation, AuditEntry, Change, MovedTracks, StoredTrack, SuggestionRow, Undo};
use crate::wire::{Person, PersonRef};
use crate::{Reassignment, Refusal, queries};
use anyhow::{Context, Result, ensure};
use reidd_core::domain::{PersonId, TrackId};

impl Writer {
    pub fn set_name(&mut self, who: &str, person: PersonRef, name: Option<String>) -> Result<Person> {
        self.change_annotation(who, "name", person, |annotation| annotation.name = name)
    }

    pub fn set_held(&mut self, who: &str, person: PersonRef, held: bool) -> Result<Person> {
        self.change_annotation(who, if held { "hold" } else { "release" }, person, |annotation| annotation.held = held)
    }

    fn change_annotation(
        &mut self,
        who: &str,
        action: &'static str,
        person: PersonRef,
        change: impl FnOnce(&mut Annotation),
    ) -> Result<Person> {
        self.expect_durable()?;
        let person = queries::resolve(self.store.reader(), person)?;
        let before = self.anchor(person)?;
        let mut annotation = before.annotation.clone();
        change(&mut annotation);
        if annotation != before.annotation {
            self.add_edit(action, Undo { target: Some(before), moved: None });
        }
        self.annotate(person, annotation)?;
        self.finish_edit(AuditEntry::new(who, action, format!("person {}", person.0)), person)
    }

    /// The older id is kept, and its name if both have one.
    pub fn merge(&mut self, who: &str, people: [PersonRef; 2]) -> Result<Person> {
        self.expect_durable()?;
        let reader = self.store.reader();
        let first = queries::resolve(reader, people[0])?;
        let second = queries::resolve(reader, people[1])?;
        if first == second {
            return queries::person(reader, first);
        }
        let kept = first.min(second);
        let was = first.max(second);
        let moved =
            MovedTracks { tracks: reader.tracks_of(was)?, left_behind: None, annotation: reader.annotation(was)? };
        let undo = Undo { target: Some(self.anchor(kept)?), moved: Some(moved) };
        self.linker.join(self.now(), [first, second]);
        self.stage_events()?;
        self.add_edit("merge", undo);
        self.finish_edit(AuditEntry::new(who, "merge", format!("people {} and {}", first.0, second.0)), kept)
    }

    /// Returns the track's new person.
    pub fn reassign(&mut self, who: &str, request: Reassignment) -> Result<Person> {
        self.expect_durable()?;
        let reader = self.store.reader();
        let id = request.track;
        let track = queries::stored_track(reader, id)?;
        let conflict = |why: &str| Refusal::Conflict(format!("track {} {why}", id.0));
        let from = track.verdict.ok_or_else(|| conflict("has no person yet"))?.person;
        let moved_since = || conflict("has gone to another person since it was shown; look at it again");
        ensure!(request.from.is_none_or(|shown| shown == from), moved_since());
        queries::resolve(reader, PersonRef { id: from, version: request.from_version })?;
        let to = request.to.map(|person| queries::resolve(reader, person)).transpose()?;
        if to == Some(from) {
            return queries::person(reader, from);
        }
        let left_behind = reader.tracks_of(from)?.into_iter().rfind(|&other| other != id);
        ensure!(to.is_some() || left_behind.is_some(), conflict("is a person of its own already"));

        let moved = MovedTracks { tracks: vec![id], left_behind, annotation: reader.annotation(from)? };
        let takes_annotation = moved.annotation.pins();
        let undo = Undo { target: to.map(|to| self.anchor(to)).transpose()?, moved: Some(moved) };
        // Before the move, which may make the linker revise the tracks around it.
        self.linker.pin(&undo.anchors());
        let person = self.move_track(&track, to)?;
        if takes_annotation {
            self.linker.protect(person);
        }
        self.stage_events()?;
        self.add_edit("reassign", undo);
        // Or the linker would suggest the very link that was just taken back.
        self.changes.extend(left_behind.map(|other| Change::Dismiss([id, other])));
        self.finish_edit(AuditEntry::new(who, "reassign", format!("track {}, of person {}", id.0, from.0)), person)
    }

    /// Does the merge or the move. The versions are those of its two people, as they were shown.
    pub fn accept_suggestion(&mut self, who: &str, id: u64, versions: [Option<u64>; 2]) -> Result<Person> {
        self.expect_durable()?;
        let SuggestionRow { from, to, suggestion, .. } = queries::open_suggestion(self.store.reader(), id)?;
        let [from_version, to_version] = versions;
        let to = PersonRef { id: to, version: to_version };
        if suggestion.is_merge {
            self.merge(who, [PersonRef { id: from, version: from_version }, to])
        } else {
            self.reassign(who, Reassignment { track: suggestion.track, from: None, from_version, to: Some(to) })
        }
    }

    pub fn dismiss_suggestion(&mut self, who: &str, id: u64) -> Result<()> {
        self.expect_durable()?;
        let SuggestionRow { from, to, suggestion, .. } = queries::open_suggestion(self.store.reader(), id)?;
        self.changes.push(Change::Dismiss([suggestion.track, suggestion.origin]));
        self.audit(AuditEntry::new(who, "dismiss suggestion", format!("people {} and {}", from.0, to.0)))
    }

    /// Takes back the last edit of the person. Returns whoever has the tracks that were moved, or else the person.
    pub fn undo(&mut self, who: &str, person: PersonRef) -> Result<Person> {
        self.expect_durable()?;
        let reader = self.store.reader();
        let person = queries::resolve(reader, person)?;
        let nothing = || Refusal::Conflict(format!("person {} has no edit of the last day to undo", person.0));
        let edit = reader.latest_edit(person)?.ok_or_else(nothing)?;
        for anchor in edit.undo.anchors() {
            let other = queries::owner(reader, anchor)?;
            let is_latest = reader.latest_edit(other)?.is_some_and(|latest| latest.id == edit.id);
            ensure!(is_latest, Refusal::Conflict(format!("person {} has been edited since; undo that first", other.0)));
        }

        // Moving tracks passes names and holds on, so the annotations are put back afterwards.
        let mut annotations = Vec::new();
        if let Some(Anchor { track, annotation }) = edit.undo.target {
            annotations.push((queries::owner(reader, track)?, annotation));
        }
        let mut shown = person;
        if let Some(moved) = edit.undo.moved {
            shown = self.move_back(&moved)?;
            annotations.push((shown, moved.annotation));
        }
        self.stage_events()?;
        for (person, annotation) in annotations {
            self.annotate(person, annotation)?;
        }
        self.changes.push(Change::RemoveEdit(edit.id));
        self.finish_edit(AuditEntry::new(who, "undo", format!("{} of person {}", edit.action, person.0)), shown)
    }

    /// Returns their person. An id that was merged away is never used again, so that may be somebody new.
    fn move_back(&mut self, moved: &MovedTracks) -> Result<PersonId> {
        let mut to = moved.left_behind.map(|track| queries::owner(self.store.reader(), track)).transpose()?;
        for &id in &moved.tracks {
            // The older ones may have expired.
            if let Some(track) = self.store.reader().track(id)? {
                to = Some(self.move_track(&track, to)?);
            }
        }
        to.context("an edit has outlasted its tracks")
    }

    fn move_track(&mut self, track: &StoredTrack, to: Option<PersonId>) -> Result<PersonId> {
        let verdict = track.verdict.context("a track that was edited has no person")?;
        Ok(self.linker.reassign(self.now(), track.subject(), verdict, to))
    }

    /// The person as they are now, by their newest track.
    fn anchor(&self, person: PersonId) -> Result<Anchor> {
        let reader = self.store.reader();
        let track: TrackId = reader.tracks_of(person)?.pop().context("a person has no track")?;
        Ok(Anchor { track, annotation: reader.annotation(person)? })
    }

    fn annotate(&mut self, person: PersonId, annotation: Annotation) -> Result<()> {
        if annotation.pins() {
            self.linker.pin(&self.store.reader().tracks_of(person)?);
            self.linker.protect(person);
        }
        self.changes.push(Change::Annotate(person, annotation));
        Ok(())
    }

    fn add_edit(&mut self, action: &'static str, undo: Undo) {
        self.linker.pin(&undo.anchors());
        self.changes.push(Change::AddEdit { action, undo });
    }

    fn finish_edit(&mut self, audit: AuditEntry, shown: PersonId) -> Result<Person> {
        self.changes.push(Change::Audit(audit));
        self.commit_durably()?;
        let reader = self.store.reader();
        queries::person(reader, queries::resolve(reader, shown.into())?)
    }
}
