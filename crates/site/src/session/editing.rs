//! Changing and erasing what the site knows. The writer does the work.

use super::{Session, check_name};
use crate::wire::{Erased, Erasure, Person, PersonRef, Right};
use crate::{Log, Refusal, SinkNote, writer};
use anyhow::{Context, Result, ensure};
use reidd_core::domain::{PersonId, TrackId};
use reidd_core::link::Metric;

/// "Not the same person".
#[derive(Clone, Copy, Debug)]
pub struct Reassignment {
    pub track: TrackId,
    /// The track's person as the caller saw them. It is refused if either has changed.
    pub from: Option<PersonId>,
    pub from_version: Option<u64>,
    /// `None` for somebody new.
    pub to: Option<PersonRef>,
}

impl Session {
    pub fn set_name(&self, person: PersonRef, name: Option<String>) -> Result<Person> {
        self.require(Right::Edit)?;
        if let Some(name) = &name {
            check_name(name)?;
        }
        self.write(move |writer, who| writer.set_name(who, person, name))
    }

    /// Whoever is held is kept past retention, and for a day after their release.
    pub fn set_held(&self, person: PersonRef, held: bool) -> Result<Person> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.set_held(who, person, held))
    }

    /// "Same person". The older id is kept.
    pub fn merge(&self, people: [PersonRef; 2]) -> Result<Person> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.merge(who, people))
    }

    /// Returns the track's new person.
    pub fn reassign(&self, reassignment: Reassignment) -> Result<Person> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.reassign(who, reassignment))
    }

    /// Takes back the last edit of the person. Returns whoever has the tracks that it had moved, or else the person.
    pub fn undo(&self, person: PersonRef) -> Result<Person> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.undo(who, person))
    }

    /// The versions are those of the suggestion's `from` and `to`, as they were shown. Returns who has the track now.
    pub fn accept_suggestion(&self, id: u64, versions: [Option<u64>; 2]) -> Result<Person> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.accept_suggestion(who, id, versions))
    }

    /// Those two people are not suggested again.
    pub fn dismiss_suggestion(&self, id: u64) -> Result<()> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.dismiss_suggestion(who, id))
    }

    /// For a camera that was moved or re-aimed.
    pub fn reset_camera(&self, name: String) -> Result<()> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.reset_camera(who, &name))
    }

    pub fn set_metric(&self, metric: Option<Metric>) -> Result<()> {
        self.require(Right::Edit)?;
        self.write(move |writer, who| writer.set_metric(who, metric))
    }

    /// Has a sink send the events that it set aside, now or at the daemon's next start.
    pub fn resend(&self, sink: String) -> Result<()> {
        self.require(Right::Edit)?;
        let log = self.site.log();
        let is_known = log.note(&SinkNote::Cursor.key(&sink)).is_some();
        ensure!(is_known, Refusal::NotFound(format!("there is no sink {sink:?}")));
        log.set_note(&SinkNote::Resend.key(&sink), "true".to_owned());
        self.audit("resend", sink)
    }

    /// When it returns, the bytes are gone from the state folder. A hold does not stop it.
    pub fn erase(&self, erasure: Erasure, dry_run: bool) -> Result<Erased> {
        self.require(Right::Erase)?;
        if dry_run {
            let (preview, watches) = self.read(|reader| {
                let (selection, _) = writer::select(reader, &erasure)?;
                Ok((reader.preview_erasure(&selection)?, reader.watches_erased_with(&selection)?))
            })?;
            return Ok(Erased {
                dry_run,
                people: preview.people,
                tracks: preview.tracks,
                held_tracks: preview.held_tracks,
                events: preview.events,
                watches: watches.len() as u64,
            });
        }
        let outcome = self.write(move |writer, who| writer.begin_erasure(who.to_owned(), &erasure))?;
        outcome.recv().ok().context("reidd has stopped; it finishes the erasure at its next start")?
    }
}
