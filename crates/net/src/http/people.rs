//! People and their tracks: finding, correcting, holding, exporting and erasing them.

use super::bodies::{Id, Jpeg, Nothing, Photo, Tar, within_range};
use super::operations::{Call, Operations};
use anyhow::{Result, ensure};
use axum::Json;
use reidd_core::domain::{ATTRIBUTES, PersonId, TrackId};
use reidd_site::wire::{
    Erased, Erasure, Journey, Likeness, Match, Person, PersonRef, PhotoBox, PhotoPeople, Scope, Search, Time,
};
use reidd_site::{MAX_RESULTS, Reassignment, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn add(operations: &mut Operations) {
    operations.add("GET /api/v1/people", "People, the last seen first", people);
    operations.add("GET /api/v1/people/{id}", "One person's journey", journey);
    operations.add("DELETE /api/v1/people/{id}", "Erase a person, held or not", erase_person);
    operations.add("GET /api/v1/people/{id}/export", "The journey and its thumbnails, as a tar archive", export);
    operations.add("PUT /api/v1/people/{id}/name", "Name a person, or remove the name", name);
    operations.add("PUT /api/v1/people/{id}/hold", "Keep a person past retention, or release them", hold);
    operations.add("POST /api/v1/people/{id}/merge", "Say that two ids are one person; the older is kept", merge);
    operations.add("POST /api/v1/people/{id}/undo", "Take back the last edit of a person", undo);
    operations.add("POST /api/v1/tracks/{id}/split", "Give a track to another person, or to a new one", split);
    operations.add("GET /api/v1/tracks/{id}/thumbnail", "A track's best crop", thumbnail);
    operations.add("DELETE /api/v1/tracks", "Erase the tracks of a time range, a camera or both", erase_tracks);
    operations.add("GET /api/v1/attributes", "What a description can mention", attributes);
    operations.add("GET /api/v1/search", "Search by a track, a description or both", search);
    operations.add("POST /api/v1/search", "Search by the photo that is the body", search_by_photo);
    operations.add("POST /api/v1/search/people", "The people in the photo that is the body", people_in_photo);
}

/// Declares a query that starts with the fields of a `Scope`. Serde cannot flatten one and also refuse unknown names.
macro_rules! scoped {
    ($name:ident { $($fields:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            /// Only tracks that were in view at or after this time.
            from: Option<Time>,
            /// Only tracks that were in view at or before this time.
            to: Option<Time>,
            camera: Option<String>,
            $($fields)*
        }

        impl $name {
            fn scope(&self) -> Scope {
                Scope { from: self.from, to: self.to, camera: self.camera.clone() }
            }
        }
    };
}

pub fn usual_limit() -> usize {
    50
}

scoped!(Listing {
    /// Only those who are held.
    #[serde(default)]
    held: bool,
    #[serde(default = "usual_limit")]
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    limit: usize,
});

scoped!(SearchQuery {
    /// Whom to look for in the photo: `x,y,w,h` in fractions of it.
    r#box: Option<PhotoBox>,
    /// Rank by likeness to this track.
    track: Option<TrackId>,
    /// Names from `/api/v1/attributes`, with commas between them.
    attributes: Option<String>,
    #[serde(default = "usual_limit")]
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    limit: usize,
});

scoped!(TracksToErase {
    /// Only say what would be erased.
    #[serde(default)]
    dry_run: bool,
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PersonToErase {
    /// The person's `version` as it was shown. If it has changed, the answer is 409.
    version: Option<u64>,
    /// Only say what would be erased.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Naming {
    /// Up to 200 bytes. Null removes it.
    name: Option<String>,
    /// The person's `version` as it was shown. If it has changed, the answer is 409.
    version: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Holding {
    held: bool,
    /// The person's `version` as it was shown. If it has changed, the answer is 409.
    version: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Merging {
    with: PersonId,
    /// The person's `version` as it was shown. If it has changed, the answer is 409.
    version: Option<u64>,
    /// The same, of `with`.
    with_version: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Undoing {
    /// The person's `version` as it was shown. If it has changed, the answer is 409.
    version: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Splitting {
    /// Whose track it is. Without this it becomes a new person.
    to: Option<PersonId>,
    /// Whose track it was shown to be. If that has changed, the answer is 409.
    from: Option<PersonId>,
    /// The `version` of the track's person as it was shown. If it has changed, the answer is 409.
    version: Option<u64>,
    /// The same, of `to`.
    to_version: Option<u64>,
}

fn shown(id: u64, version: Option<u64>) -> Result<PersonRef> {
    Ok(PersonRef { id: PersonId(within_range(id)?), version })
}

fn people(Call { session, query, .. }: Call<Nothing, Listing>) -> Result<Json<Vec<Person>>> {
    session.people(&query.scope(), query.held, query.limit).map(Json)
}

fn journey(Call { session, path, .. }: Call<Id>) -> Result<Json<Journey>> {
    session.journey(PersonId(path.id)).map(Json)
}

fn erase_person(Call { session, path, query, .. }: Call<Id, PersonToErase>) -> Result<Json<Erased>> {
    session.erase(Erasure::Person(shown(path.id, query.version)?), query.dry_run).map(Json)
}

fn export(Call { session, path, .. }: Call<Id>) -> Result<Tar> {
    session.export(PersonId(path.id)).map(Tar)
}

fn name(Call { session, path, body, .. }: Call<Id, Nothing, Json<Naming>>) -> Result<Json<Person>> {
    session.set_name(shown(path.id, body.version)?, body.0.name).map(Json)
}

fn hold(Call { session, path, body, .. }: Call<Id, Nothing, Json<Holding>>) -> Result<Json<Person>> {
    session.set_held(shown(path.id, body.version)?, body.held).map(Json)
}

fn merge(Call { session, path, body, .. }: Call<Id, Nothing, Json<Merging>>) -> Result<Json<Person>> {
    session.merge([shown(path.id, body.version)?, shown(body.with.0, body.with_version)?]).map(Json)
}

fn undo(Call { session, path, body, .. }: Call<Id, Nothing, Json<Undoing>>) -> Result<Json<Person>> {
    session.undo(shown(path.id, body.version)?).map(Json)
}

fn split(Call { session, path, body, .. }: Call<Id, Nothing, Json<Splitting>>) -> Result<Json<Person>> {
    let to = body.to.map(|to| shown(to.0, body.to_version)).transpose()?;
    session
        .reassign(Reassignment { track: TrackId(path.id), from: body.from, from_version: body.version, to })
        .map(Json)
}

fn thumbnail(Call { session, path, .. }: Call<Id>) -> Result<Jpeg> {
    Ok(Jpeg(session.thumbnail(TrackId(path.id))?.0.to_vec()))
}

fn erase_tracks(Call { session, query, .. }: Call<Nothing, TracksToErase>) -> Result<Json<Erased>> {
    ensure!(query.scope() != Scope::default(), Refusal::Invalid("give from, to or camera".to_owned()));
    session.erase(Erasure::Tracks(query.scope()), query.dry_run).map(Json)
}

fn attributes(_: Call) -> Result<Json<Vec<&'static str>>> {
    Ok(Json(ATTRIBUTES.into()))
}

impl SearchQuery {
    fn search(&self, likeness: Option<Likeness>) -> Search {
        let names =
            self.attributes.iter().flat_map(|names| names.split(',')).map(str::trim).filter(|name| !name.is_empty());
        Search { likeness, attributes: names.map(str::to_owned).collect(), scope: self.scope(), limit: self.limit }
    }
}

fn search(Call { session, query, .. }: Call<Nothing, SearchQuery>) -> Result<Json<Vec<Match>>> {
    ensure!(query.r#box.is_none(), Refusal::Invalid("a box needs a photo, which is sent with POST".to_owned()));
    let track = query.track.map(|track| within_range(track.0).map(TrackId)).transpose()?;
    session.search(&query.search(track.map(Likeness::Track))).map(Json)
}

fn search_by_photo(Call { session, query, body, .. }: Call<Nothing, SearchQuery, Photo>) -> Result<Json<Vec<Match>>> {
    ensure!(query.track.is_none(), Refusal::Invalid("give a photo or a track, not both".to_owned()));
    session.search(&query.search(Some(Likeness::Photo(body.0, query.r#box)))).map(Json)
}

fn people_in_photo(Call { session, body, .. }: Call<Nothing, Nothing, Photo>) -> Result<Json<PhotoPeople>> {
    session.people_in_photo(&body.0).map(Json)
}
