//! Looking at people, and correcting who they are.

use super::access::check_name;
use super::search::checked_limit;
use super::{Refusal, Site, require};
use crate::store::{Span, Store};
use crate::wire::{Caller, Journey, LiveBox, Person, Right, Scope};
use anyhow::{Result, ensure};
use reidd_core::domain::{CameraId, PersonId, Thumbnail, TrackId};
use std::collections::HashMap;

fn nobody(PersonId(person): PersonId) -> Refusal {
    Refusal::NotFound(format!("there is no person {person}: never seen, expired or erased"))
}

pub(super) fn no_track(TrackId(track): TrackId) -> Refusal {
    Refusal::NotFound(format!("there is no track {track}: never seen, expired or erased"))
}

pub(super) fn resolve(store: &Store, person: PersonId) -> Result<PersonId> {
    Ok(store.resolve(person)?.ok_or_else(|| nobody(person))?)
}

fn summary(store: &Store, person: PersonId) -> Result<Person> {
    Ok(store.person(resolve(store, person)?)?.ok_or_else(|| nobody(person))?)
}

pub(super) fn span(store: &Store, Scope { from, to, camera }: &Scope) -> Result<Span, Refusal> {
    let find = |name: &String| {
        store.find_camera(name).ok_or_else(|| Refusal::NotFound(format!("there is no camera {name:?}")))
    };
    let span = Span {
        from: from.map_or(Span::ALWAYS.from, |from| from.on_timeline(store.mark.to_utc)),
        to: to.map_or(Span::ALWAYS.to, |to| to.on_timeline(store.mark.to_utc)),
        camera: camera.as_ref().map(find).transpose()?,
    };
    (span.from <= span.to)
        .then_some(span)
        .ok_or_else(|| Refusal::Invalid("the time range ends before it starts".to_owned()))
}

impl Site {
    /// The last seen first.
    pub fn people(&self, caller: &Caller, scope: &Scope, held_only: bool, limit: usize) -> Result<Vec<Person>> {
        require(caller, &[Right::View])?;
        let people = {
            let store = self.store();
            store.people_in(span(&store, scope)?, held_only, checked_limit(limit)?)?
        };
        people.into_iter().filter_map(|person| self.store().person(person).transpose()).collect()
    }

    /// An id that was merged away gives the person that it resolves to.
    pub fn journey(&self, caller: &Caller, person: PersonId) -> Result<Journey> {
        self.audited_journey(caller, "view", person)
    }

    fn audited_journey(&self, caller: &Caller, action: &str, person: PersonId) -> Result<Journey> {
        require(caller, &[Right::View])?;
        let journey = {
            let store = self.store();
            store.journey(resolve(&store, person)?)?.ok_or_else(|| nobody(person))?
        };
        self.audit(caller, action, &format!("person {}", journey.person.person.0))?;
        Ok(journey)
    }

    /// A tar archive of `journey.json` and a `TRACK.jpg` for each thumbnail.
    pub fn export(&self, caller: &Caller, person: PersonId) -> Result<Vec<u8>> {
        let (journey, mut archive) = (self.audited_journey(caller, "export", person)?, tar::Builder::new(Vec::new()));
        let mut add = |name: &str, bytes: &[u8]| {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(journey.person.last_seen.0.as_second().max(0).cast_unsigned());
            archive.append_data(&mut header, format!("person-{}/{name}", journey.person.person.0), bytes)
        };
        add("journey.json", &serde_json::to_vec_pretty(&journey)?)?;
        for visit in &journey.visits {
            if let Some(Thumbnail(jpeg)) = self.store().track(visit.track)?.and_then(|track| track.thumbnail) {
                add(&format!("{}.jpg", visit.track.0), &jpeg)?;
            }
        }
        Ok(archive.into_inner()?)
    }

    /// For those who may view or search.
    pub fn thumbnail(&self, caller: &Caller, track: TrackId) -> Result<Thumbnail> {
        require(caller, &[Right::View]).or_else(|_| require(caller, &[Right::Search]))?;
        let thumbnail = self.store().track(track)?.ok_or_else(|| no_track(track))?.thumbnail;
        Ok(thumbnail.ok_or_else(|| Refusal::NotFound(format!("track {} has no thumbnail", track.0)))?)
    }

    /// Who is in view of each camera that is in this process.
    pub fn live_boxes(&self) -> Vec<(CameraId, Vec<LiveBox>)> {
        let open: HashMap<_, _> =
            self.recorder().linker.open_tracks().map(|(key, track, person)| (key, (track, person))).collect();
        let known = |(key, rect)| open.get(&key).map(|&(track, person)| LiveBox { track, person, rect });
        let Some(views) = self.views() else { return Vec::new() };
        let boxes = |camera| Some((camera, views.analysis(camera)?.boxes.into_iter().filter_map(known).collect()));
        views.cameras().into_iter().filter_map(boxes).collect()
    }

    pub fn set_name(&self, caller: &Caller, person: PersonId, name: Option<&str>) -> Result<Person> {
        name.map_or(Ok(()), check_name)?;
        self.mark(caller, "name", person, |store, person| store.set_name(person, name))
    }

    /// Whoever is held is kept past retention.
    pub fn set_held(&self, caller: &Caller, person: PersonId, held: bool) -> Result<Person> {
        self.mark(caller, if held { "hold" } else { "release" }, person, |store, person| store.set_held(person, held))
    }

    fn mark(
        &self,
        caller: &Caller,
        action: &str,
        person: PersonId,
        change: impl FnOnce(&mut Store, PersonId) -> Result<()>,
    ) -> Result<Person> {
        require(caller, &[Right::Edit])?;
        let mut store = self.store();
        let person = resolve(&store, person)?;
        store.audit(&caller.name, action, &format!("person {}", person.0))?;
        change(&mut store, person)?;
        summary(&store, person)
    }

    /// "Same person". The older id is kept.
    pub fn merge(&self, caller: &Caller, people: [PersonId; 2]) -> Result<Person> {
        require(caller, &[Right::Edit])?;
        let mut recorder = self.recorder();
        let [a, b] = people.map(|person| resolve(&self.store(), person));
        let (people, now) = ([a?, b?], recorder.now());
        if people[0] != people[1] {
            self.audit(caller, "merge", &format!("people {} and {}", people[0].0, people[1].0))?;
            recorder.linker.join(now, people);
            self.commit(&mut recorder)?;
        }
        summary(&self.store(), people[0])
    }

    /// "Not the same person": gives a track to the person `to`, or else to somebody new. Returns its new person.
    pub fn reassign(&self, caller: &Caller, track: TrackId, to: Option<PersonId>) -> Result<Person> {
        require(caller, &[Right::Edit])?;
        let mut recorder = self.recorder();
        let stored = self.store().track(track)?.ok_or_else(|| no_track(track))?;
        let to = to.map(|person| resolve(&self.store(), person)).transpose()?;
        let verdict =
            stored.verdict().ok_or_else(|| Refusal::Conflict(format!("track {} has no person yet", track.0)))?;
        let alone = summary(&self.store(), verdict.person)?.tracks == 1;
        ensure!(to.is_some() || !alone, Refusal::Conflict(format!("track {} is a person of its own already", track.0)));
        if to != Some(verdict.person) {
            self.audit(caller, "reassign", &format!("track {}, of person {}", track.0, verdict.person.0))?;
            let now = recorder.now();
            recorder.linker.reassign(now, stored.subject(), verdict, to);
            self.commit(&mut recorder)?;
        }
        let store = self.store();
        summary(&store, store.owner(track)?.ok_or_else(|| no_track(track))?)
    }
}
