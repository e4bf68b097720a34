//! From the store's rows to the API's replies, and from what a request names to what the store knows.

use crate::Refusal;
use crate::store::{AlertRow, AuditRow, Reader, Span, StoredTrack, SuggestionRow, TokenRow, TrackRow, WatchRow};
use crate::wire::{
    Alert, AuditRecord, Caller, Journey, Person, PersonRef, Scope, Suggestion, Time, TrackSummary, Watch, four_places,
    likely_attributes,
};
use anyhow::{Result, ensure};
use reidd_core::domain::{CameraId, PersonId, TrackId, WatchId};
use ring::digest::{Context, SHA256};

const MAX_JOURNEY_TRACKS: usize = 10_000;

fn no_person(PersonId(person): PersonId) -> Refusal {
    Refusal::NotFound(format!("there is no person {person}: never seen, expired or erased"))
}

fn no_track(TrackId(track): TrackId) -> Refusal {
    Refusal::NotFound(format!("there is no track {track}: never seen, expired or erased"))
}

/// The id that the person now goes by. It refuses if they have changed since the caller saw them.
pub fn resolve(reader: Reader, person: PersonRef) -> Result<PersonId> {
    let id = reader.resolve(person.id)?.ok_or_else(|| no_person(person.id))?;
    if let Some(shown) = person.version {
        let why = if id == person.id {
            format!("person {} has changed since they were shown; look at them again", id.0)
        } else {
            format!("person {} has since been merged into person {}; look at them again", person.id.0, id.0)
        };
        ensure!(shown == version(reader, id)?, Refusal::Conflict(why));
    }
    Ok(id)
}

/// A hash of all that an edit or an erasure acts on. Its 48 bits fit a JavaScript number.
fn version(reader: Reader, person: PersonId) -> Result<u64> {
    let mut hash = Context::new(&SHA256);
    hash.update(&serde_json::to_vec(&(person, reader.annotation(person)?, reader.tracks_of(person)?))?);
    Ok(hash.finish().as_ref()[..6].iter().fold(0, |version, &byte| version << 8 | u64::from(byte)))
}

pub fn stored_track(reader: Reader, track: TrackId) -> Result<StoredTrack> {
    Ok(reader.track(track)?.ok_or_else(|| no_track(track))?)
}

pub fn owner(reader: Reader, track: TrackId) -> Result<PersonId> {
    Ok(reader.owner(track)?.ok_or_else(|| no_track(track))?)
}

pub fn camera(reader: Reader, name: &str) -> Result<CameraId> {
    Ok(reader.camera_named(name)?.ok_or_else(|| Refusal::NotFound(format!("there is no camera {name:?}")))?)
}

pub fn span(reader: Reader, scope: &Scope) -> Result<Span> {
    let to_utc = reader.checkpoint()?.to_utc;
    let span = Span {
        from: scope.from.map_or(Span::ALWAYS.from, |from| from.on_timeline(to_utc)),
        to: scope.to.map_or(Span::ALWAYS.to, |to| to.on_timeline(to_utc)),
        camera: scope.camera.as_deref().map(|name| camera(reader, name)).transpose()?,
    };
    ensure!(span.from <= span.to, Refusal::Invalid("the time range ends before it starts".to_owned()));
    Ok(span)
}

fn summarise(row: TrackRow, to_utc: i64) -> TrackSummary {
    TrackSummary {
        track: row.id,
        camera: row.camera,
        started: Time::new(row.first_time, to_utc),
        last_seen: Time::new(row.last_time, to_utc),
        open: row.open,
        rect: row.last_box,
        has_thumbnail: row.has_thumbnail,
        description: likely_attributes(row.description),
        confidence: row.confidence,
    }
}

pub fn track_summary(reader: Reader, track: TrackId) -> Result<TrackSummary> {
    let row = reader.track_row(track)?.ok_or_else(|| no_track(track))?;
    Ok(summarise(row, reader.checkpoint()?.to_utc))
}

/// `id` must be resolved.
pub fn person(reader: Reader, id: PersonId) -> Result<Person> {
    let row = reader.person(id)?.ok_or_else(|| no_person(id))?;
    let to_utc = reader.checkpoint()?.to_utc;
    Ok(Person {
        person: id,
        name: row.annotation.name,
        held: row.annotation.held,
        first_seen: Time::new(row.first_seen, to_utc),
        last_seen: Time::new(row.last_seen, to_utc),
        tracks: row.tracks,
        cameras: row.cameras,
        cover: track_summary(reader, row.cover)?,
        version: version(reader, id)?,
        undo: reader.latest_edit(id)?.map(|edit| edit.action),
    })
}

pub fn journey(reader: Reader, id: PersonId) -> Result<Journey> {
    let id = resolve(reader, id.into())?;
    let to_utc = reader.checkpoint()?.to_utc;
    let newest_first = reader.track_rows(id, MAX_JOURNEY_TRACKS)?;
    let visits = newest_first.into_iter().rev().map(|row| summarise(row, to_utc)).collect();
    Ok(Journey { person: person(reader, id)?, visits })
}

pub fn open_suggestion(reader: Reader, id: u64) -> Result<SuggestionRow> {
    let gone =
        || Refusal::NotFound(format!("there is no suggestion {id}: it was accepted or dismissed, or has expired"));
    Ok(reader.suggestion(id)?.ok_or_else(gone)?)
}

pub fn suggestion(reader: Reader, SuggestionRow { id, from, to, suggestion }: SuggestionRow) -> Result<Suggestion> {
    Ok(Suggestion {
        suggestion: id,
        merge: suggestion.is_merge,
        confidence: four_places(suggestion.confidence),
        from: person(reader, from)?,
        visit: track_summary(reader, suggestion.track)?,
        to: person(reader, to)?,
        to_visit: track_summary(reader, suggestion.origin)?,
    })
}

pub fn watch(reader: Reader, id: WatchId) -> Result<Watch> {
    let gone = || Refusal::NotFound(format!("the watchlist has no entry {}: removed, ended or erased", id.0));
    let WatchRow { name, is_staff, min_confidence, reason, who, added, until } =
        reader.watch_row(id)?.ok_or_else(gone)?;
    Ok(Watch {
        id,
        name,
        staff: is_staff,
        min_confidence,
        reason,
        by: who,
        added: Time::new(added, 0),
        until: Time::new(until, 0),
        pictures: reader.watch_thumbnails(id)?,
        can_match: reader.can_match(id)?,
    })
}

pub fn alert_row(reader: Reader, track: TrackId) -> Result<AlertRow> {
    Ok(reader.alert(track)?.ok_or_else(|| Refusal::NotFound(format!("track {} has no alert", track.0)))?)
}

pub fn alert(reader: Reader, row: AlertRow) -> Result<Alert> {
    Ok(Alert {
        time: Time::new(row.time, reader.checkpoint()?.to_utc),
        watch: watch(reader, row.watch)?,
        confidence: row.confidence,
        visit: track_summary(reader, row.track)?,
        person: person(reader, owner(reader, row.track)?)?,
        confirmed: row.confirmed,
    })
}

pub fn caller(TokenRow { name, rights }: TokenRow) -> Result<Caller> {
    Ok(Caller { name, rights: serde_json::from_str(&rights)? })
}

pub fn tokens(reader: Reader) -> Result<Vec<Caller>> {
    reader.tokens()?.into_iter().map(caller).collect()
}

/// Newest first, from just below the id `before`.
pub fn audit_records(reader: Reader, before: Option<u64>, limit: usize) -> Result<Vec<AuditRecord>> {
    let record = |AuditRow { id, entry }| AuditRecord {
        id,
        time: Time::new(entry.utc, 0),
        who: entry.who,
        action: entry.action,
        detail: entry.detail,
    };
    let rows = reader.audit_records(before.unwrap_or(u64::MAX), crate::session::checked_limit(limit)?)?;
    Ok(rows.into_iter().map(record).collect())
}
