//! People and their tracks: finding, correcting, holding, exporting and erasing them.

use super::forms::{Id, Jpeg, Nothing, Photo, Tar, within_range};
use super::operations::{Call, Operations};
use anyhow::{Result, ensure};
use axum::Json;
use reidd_core::domain::{ATTRIBUTES, PersonId, TrackId};
use reidd_site::wire::{Erased, Erasure, Journey, Likeness, Match, Person, Scope, Search, Time};
use reidd_site::{MAX_RESULTS, Refusal};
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
    operations.add("POST /api/v1/tracks/{id}/split", "Give a track to another person, or to a new one", split);
    operations.add("GET /api/v1/tracks/{id}/thumbnail", "A track's best crop", thumbnail);
    operations.add("DELETE /api/v1/tracks", "Erase the tracks of a time range, a camera or both", erase_tracks);
    operations.add("GET /api/v1/attributes", "What a description can mention", attributes);
    operations.add("GET /api/v1/search", "Search by a track, a description or both", search);
    operations.add("POST /api/v1/search", "Search by the photo that is the body", search_by_photo);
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

fn usual_limit() -> usize {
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

scoped!(Wanted {
    /// Rank by likeness to this track.
    track: Option<TrackId>,
    /// Names from `/api/v1/attributes`, with commas between them.
    attributes: Option<String>,
    #[serde(default = "usual_limit")]
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    limit: usize,
});

scoped!(Doomed {
    /// Only say what would be erased.
    #[serde(default)]
    dry_run: bool,
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DryRun {
    /// Only say what would be erased.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Naming {
    /// Up to 200 bytes. Null removes it.
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Holding {
    held: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Merging {
    with: PersonId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Splitting {
    /// Whose track it is. Without this it becomes a new person.
    to: Option<PersonId>,
}

fn people(Call { site, caller, query, .. }: Call<Nothing, Listing>) -> Result<Json<Vec<Person>>> {
    site.people(&caller, &query.scope(), query.held, query.limit).map(Json)
}

fn journey(Call { site, caller, path, .. }: Call<Id>) -> Result<Json<Journey>> {
    site.journey(&caller, PersonId(path.id)).map(Json)
}

fn erase_person(Call { site, caller, path, query, .. }: Call<Id, DryRun>) -> Result<Json<Erased>> {
    site.erase(&caller, &Erasure::Person(PersonId(path.id)), query.dry_run).map(Json)
}

fn export(Call { site, caller, path, .. }: Call<Id>) -> Result<Tar> {
    site.export(&caller, PersonId(path.id)).map(Tar)
}

fn name(Call { site, caller, path, body, .. }: Call<Id, Nothing, Json<Naming>>) -> Result<Json<Person>> {
    site.set_name(&caller, PersonId(path.id), body.name.as_deref()).map(Json)
}

fn hold(Call { site, caller, path, body, .. }: Call<Id, Nothing, Json<Holding>>) -> Result<Json<Person>> {
    site.set_held(&caller, PersonId(path.id), body.held).map(Json)
}

fn merge(Call { site, caller, path, body, .. }: Call<Id, Nothing, Json<Merging>>) -> Result<Json<Person>> {
    site.merge(&caller, [path.id, within_range(body.with.0)?].map(PersonId)).map(Json)
}

fn split(Call { site, caller, path, body, .. }: Call<Id, Nothing, Json<Splitting>>) -> Result<Json<Person>> {
    let to = body.to.map(|to| within_range(to.0).map(PersonId)).transpose()?;
    site.reassign(&caller, TrackId(path.id), to).map(Json)
}

fn thumbnail(Call { site, caller, path, .. }: Call<Id>) -> Result<Jpeg> {
    Ok(Jpeg(site.thumbnail(&caller, TrackId(path.id))?.0.to_vec()))
}

fn erase_tracks(Call { site, caller, query, .. }: Call<Nothing, Doomed>) -> Result<Json<Erased>> {
    ensure!(query.scope() != Scope::default(), Refusal::Invalid("give from, to or camera".to_owned()));
    site.erase(&caller, &Erasure::Tracks(query.scope()), query.dry_run).map(Json)
}

fn attributes(_: Call) -> Result<Json<Vec<&'static str>>> {
    Ok(Json(ATTRIBUTES.into()))
}

impl Wanted {
    fn search(&self, likeness: Option<Likeness>) -> Search {
        let names =
            self.attributes.iter().flat_map(|names| names.split(',')).map(str::trim).filter(|name| !name.is_empty());
        Search { likeness, attributes: names.map(str::to_owned).collect(), scope: self.scope(), limit: self.limit }
    }
}

fn search(Call { site, caller, query, .. }: Call<Nothing, Wanted>) -> Result<Json<Vec<Match>>> {
    let track = query.track.map(|track| within_range(track.0).map(TrackId)).transpose()?;
    site.search(&caller, &query.search(track.map(Likeness::Track))).map(Json)
}

fn search_by_photo(Call { site, caller, query, body, .. }: Call<Nothing, Wanted, Photo>) -> Result<Json<Vec<Match>>> {
    ensure!(query.track.is_none(), Refusal::Invalid("give a photo or a track, not both".to_owned()));
    site.search(&caller, &query.search(Some(Likeness::Photo(body.0)))).map(Json)
}
