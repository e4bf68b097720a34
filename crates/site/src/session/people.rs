//! Looking at people and at the site.

use super::{Session, checked_limit};
use crate::queries;
use crate::wire::{Journey, LiveBox, Person, Right, Scope, SiteMap, Suggestion};
use anyhow::Result;
use reidd_core::domain::{CameraId, PersonId, Sighting, Thumbnail};
use std::collections::HashMap;

impl Session {
    /// The last seen first.
    pub fn people(&self, scope: &Scope, held_only: bool, limit: usize) -> Result<Vec<Person>> {
        self.require(Right::View)?;
        self.read(|reader| {
            let people = reader.people_in(queries::span(reader, scope)?, held_only, checked_limit(limit)?)?;
            people.into_iter().map(|person| queries::person(reader, person)).collect()
        })
    }

    /// An id that was merged away gives the person that it resolves to.
    pub fn journey(&self, person: PersonId) -> Result<Journey> {
        self.audited_journey("view", person)
    }

    fn audited_journey(&self, action: &str, person: PersonId) -> Result<Journey> {
        self.require(Right::View)?;
        let journey = self.read(|reader| queries::journey(reader, person))?;
        self.audit(action, format!("person {}", journey.person.person.0))?;
        Ok(journey)
    }

    /// About one person or about anybody, newest first.
    pub fn suggestions(&self, about: Option<PersonId>, limit: usize) -> Result<Vec<Suggestion>> {
        self.require(Right::View)?;
        self.read(|reader| {
            let about = about.map(|person| queries::resolve(reader, person.into())).transpose()?;
            let rows = reader.suggestions(about, checked_limit(limit)?)?;
            rows.into_iter().map(|row| queries::suggestion(reader, row)).collect()
        })
    }

    /// A tar archive of `journey.json` and a `TRACK.jpg` for each thumbnail.
    pub fn export(&self, person: PersonId) -> Result<Vec<u8>> {
        let journey = self.audited_journey("export", person)?;
        let mut archive = tar::Builder::new(Vec::new());
        let mut add = |name: &str, bytes: &[u8]| {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(journey.person.last_seen.0.as_second().max(0).cast_unsigned());
            archive.append_data(&mut header, format!("person-{}/{name}", journey.person.person.0), bytes)
        };
        add("journey.json", &serde_json::to_vec_pretty(&journey)?)?;
        self.read(|reader| {
            for summary in &journey.visits {
                if let Some(Thumbnail(jpeg)) = reader.track(summary.track)?.and_then(|track| track.thumbnail) {
                    add(&format!("{}.jpg", summary.track.0), &jpeg)?;
                }
            }
            Ok(())
        })?;
        Ok(archive.into_inner()?)
    }

    /// Who is in view of each camera that is in this process.
    pub fn live_boxes(&self) -> Result<HashMap<CameraId, Vec<LiveBox>>> {
        let Some(status) = self.view()?.camera_status() else { return Ok(HashMap::new()) };
        let open: HashMap<_, _> = self.write(|writer, _| {
            Ok(writer.linker.open_tracks().map(|(key, track, person)| (key, (track, person))).collect())
        })?;
        let identify = |(key, rect)| open.get(&key).map(|&(track, person)| LiveBox { track, person, rect });
        let boxes = |camera| Some((camera, status.analysis(camera)?.boxes.into_iter().filter_map(identify).collect()));
        Ok(status.cameras().into_iter().filter_map(boxes).collect())
    }

    /// What was learned of the cameras and of the ways between them.
    pub fn map(&self) -> Result<SiteMap> {
        self.require(Right::View)?;
        self.write(|writer, _| Ok(writer.map()))
    }

    /// The latest tracks that have a vector of the present embedder, with their people, oldest first.
    pub fn sightings(&self, limit: usize) -> Result<Vec<(Option<PersonId>, Sighting)>> {
        self.require_administrator()?;
        let newest_first = self.read(|reader| reader.latest_with_vectors(limit))?;
        let tracks = newest_first.into_iter().rev();
        Ok(tracks.map(|track| (track.verdict.map(|verdict| verdict.person), track.sighting)).collect())
    }
}
