//! The watchlist and its alerts.

use super::bodies::{Id, Jpeg, JsonWithPhotos, Nothing};
use super::operations::{Call, Operations};
use super::people::usual_limit;
use anyhow::Result;
use axum::Json;
use reidd_core::domain::{TrackId, WatchId};
use reidd_site::MAX_RESULTS;
use reidd_site::wire::{Alert, Enrolment, Watch};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn add(operations: &mut Operations) {
    operations.add("GET /api/v1/watches", "The watchlist, staff included, oldest first", watches);
    operations.add("POST /api/v1/watches", "Enrol somebody from photos or a journey", enrol);
    operations.add("DELETE /api/v1/watches/{id}", "Remove an entry, with its pictures and alerts", remove_watch);
    operations.add("GET /api/v1/pictures/{id}", "A picture of an entry of the watchlist", watch_picture);
    operations.add("GET /api/v1/alerts", "The watchlist's matches, newest first", alerts);
    operations.add("PUT /api/v1/tracks/{id}/alert", "Confirm or dismiss a track's alert", review_alert);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AlertsQuery {
    /// Only those that nobody has confirmed or dismissed.
    #[serde(default)]
    unreviewed: bool,
    #[serde(default = "usual_limit")]
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    limit: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reviewing {
    /// False dismisses it.
    confirmed: bool,
}

fn watches(Call { session, .. }: Call) -> Result<Json<Vec<Watch>>> {
    session.watches().map(Json)
}

fn enrol(Call { session, body, .. }: Call<Nothing, Nothing, JsonWithPhotos<Enrolment>>) -> Result<Json<Watch>> {
    session.enrol(body.0).map(Json)
}

fn remove_watch(Call { session, path, .. }: Call<Id>) -> Result<()> {
    session.remove_watch(WatchId(path.id))
}

fn watch_picture(Call { session, path, .. }: Call<Id>) -> Result<Jpeg> {
    Ok(Jpeg(session.watch_picture(path.id)?.0.to_vec()))
}

fn alerts(Call { session, query, .. }: Call<Nothing, AlertsQuery>) -> Result<Json<Vec<Alert>>> {
    session.alerts(query.unreviewed, query.limit).map(Json)
}

fn review_alert(Call { session, path, body, .. }: Call<Id, Nothing, Json<Reviewing>>) -> Result<Json<Alert>> {
    session.review_alert(TrackId(path.id), body.confirmed).map(Json)
}
