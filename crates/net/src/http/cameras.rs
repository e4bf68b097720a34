//! The cameras: their health, their pictures, and the ways between them.

use super::forms::{Jpeg, Nothing};
use super::operations::{Call, Operations};
use anyhow::Result;
use axum::Json;
use reidd_core::domain::DownReason;
use reidd_site::wire::{Health, LiveBox, Right, SiteMap};
use reidd_site::{Refusal, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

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
    width: Option<std::num::NonZeroU16>,
}

fn health(Call { site, caller, .. }: Call) -> Result<Json<Health>> {
    require(&caller, &[Right::View])?;
    Ok(Json(site.health()))
}

fn cameras(Call { site, caller, .. }: Call) -> Result<Json<Vec<Camera>>> {
    require(&caller, &[Right::View])?;
    let cameras = site.cameras().into_iter().map(|camera| {
        let intake = site.views().and_then(|views| views.intake(camera.id)).unwrap_or_default();
        let (reason, detail) = camera.down.map(|failure| (failure.reason, failure.detail)).unzip();
        let (height, width) = intake.size.map(<(_, _)>::from).unzip();
        let (codec, overloaded) = (intake.codec, intake.overloaded);
        Camera {
            name: camera.name,
            label: camera.label,
            up: camera.up,
            reason,
            detail,
            codec,
            width,
            height,
            overloaded,
        }
    });
    Ok(Json(cameras.collect()))
}

fn snapshot(
    Call { site, caller, query: Snapshot { camera: name, width }, .. }: Call<Nothing, Snapshot>,
) -> Result<Jpeg> {
    require(&caller, &[Right::View])?;
    let camera = site.cameras().into_iter().find(|camera| camera.name == name);
    let camera = camera.ok_or_else(|| Refusal::NotFound(format!("there is no camera {name:?}")))?;
    let jpeg =
        site.views().and_then(|views| views.snapshot(camera.id, width.map_or(SNAPSHOT_WIDTH, Into::into).into()));
    Ok(Jpeg(jpeg.ok_or_else(|| Refusal::Conflict(format!("camera {name:?} is down, or is read by another process")))?))
}

fn live(Call { site, caller, .. }: Call) -> Result<Json<Vec<InView>>> {
    require(&caller, &[Right::View])?;
    let mut boxes: HashMap<_, _> = site.live_boxes().into_iter().collect();
    let cameras = site.cameras().into_iter();
    Ok(Json(
        cameras
            .map(|camera| InView { boxes: boxes.remove(&camera.id).unwrap_or_default(), camera: camera.name })
            .collect(),
    ))
}

fn map(Call { site, caller, .. }: Call) -> Result<Json<SiteMap>> {
    require(&caller, &[Right::View])?;
    Ok(Json(site.map()))
}

fn reset_camera(Call { site, caller, query, .. }: Call<Nothing, Named>) -> Result<()> {
    site.reset_camera(&caller, &query.camera)
}
