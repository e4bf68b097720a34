//! The cameras: their health, their pictures, and the ways between them.

use super::bodies::{Jpeg, Nothing};
use super::operations::{Call, Operations};
use anyhow::Result;
use axum::Json;
use reidd_core::domain::DownReason;
use reidd_site::CameraInfo;
use reidd_site::wire::{Health, LiveBox, SiteMap};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;

const SNAPSHOT_WIDTH: u16 = 960;

pub fn add(operations: &mut Operations) {
    operations.add("GET /api/v1/health", "The state of cameras, load, disk and sinks", health);
    operations.add("GET /api/v1/cameras", "The configured cameras", cameras);
    operations.add("GET /api/v1/snapshot", "A camera's latest analysed frame", snapshot);
    operations.add("GET /api/v1/live", "Who is in view of each camera", live);
    operations.add("GET /api/v1/map", "The learned routes between cameras", map);
    operations.add("DELETE /api/v1/map", "Forget what was learned of a camera that has been moved", reset_camera);
}

#[derive(Serialize, JsonSchema)]
struct Camera {
    name: String,
    label: Option<String>,
    up: bool,
    /// Why it is down. Null while it is up, or not yet tried.
    reason: Option<DownReason>,
    /// The same in words.
    detail: Option<String>,
    codec: Option<String>,
    width: Option<usize>,
    height: Option<usize>,
    /// It is analysed less often than it needs.
    overloaded: bool,
}

#[derive(Serialize, JsonSchema)]
struct InView {
    camera: String,
    boxes: Vec<LiveBox>,
}

/// Names are not in paths, where `..` and `/` would not survive clients and proxies.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    camera: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Snapshot {
    camera: String,
    /// At most this many pixels: 960 by default.
    #[schemars(range(min = 1))]
    width: Option<NonZeroU16>,
}

fn health(Call { session, .. }: Call) -> Result<Json<Health>> {
    Ok(Json(session.view()?.health()))
}

fn cameras(Call { session, .. }: Call) -> Result<Json<Vec<Camera>>> {
    let site = session.view()?;
    let describe = |camera: CameraInfo| {
        let ingest_stats = site.camera_status().and_then(|status| status.ingest_stats(camera.id)).unwrap_or_default();
        Camera {
            name: camera.name,
            label: camera.label,
            up: camera.up,
            reason: camera.down.as_ref().map(|failure| failure.reason),
            detail: camera.down.map(|failure| failure.detail),
            codec: ingest_stats.codec,
            width: ingest_stats.size.map(|[_, width]| width),
            height: ingest_stats.size.map(|[height, _]| height),
            overloaded: ingest_stats.overloaded,
        }
    };
    Ok(Json(site.cameras().into_iter().map(describe).collect()))
}

fn snapshot(Call { session, query, .. }: Call<Nothing, Snapshot>) -> Result<Jpeg> {
    let width = query.width.map_or(SNAPSHOT_WIDTH, NonZeroU16::get);
    session.snapshot(&query.camera, width.into()).map(Jpeg)
}

fn live(Call { session, .. }: Call) -> Result<Json<Vec<InView>>> {
    let mut boxes = session.live_boxes()?;
    let in_view =
        |camera: CameraInfo| InView { boxes: boxes.remove(&camera.id).unwrap_or_default(), camera: camera.name };
    Ok(Json(session.view()?.cameras().into_iter().map(in_view).collect()))
}

fn map(Call { session, .. }: Call) -> Result<Json<SiteMap>> {
    session.map().map(Json)
}

fn reset_camera(Call { session, query, .. }: Call<Nothing, Named>) -> Result<()> {
    session.reset_camera(query.camera)
}
