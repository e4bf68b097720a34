//! What was learned of the site.

use reidd_core::domain::CameraId;
use reidd_core::link::Summary;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SiteMap {
    pub cameras: Vec<MapCamera>,
    pub routes: Vec<Route>,
    /// A metric from `reidd adapt` is in use.
    pub adapted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MapCamera {
    pub name: String,
    /// The recent people that its look was learned from.
    pub people: u32,
    pub tracks: u32,
}

/// People who were seen in one camera and next in another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub from: String,
    pub to: String,
    pub links: u32,
    /// The median time out of sight.
    pub typical_seconds: f32,
    /// Somebody can be in both views at once.
    pub overlap: bool,
}

impl SiteMap {
    pub fn new(summary: &Summary, names: &BTreeMap<CameraId, String>, adapted: bool) -> Self {
        let name = |camera| names.get(&camera).cloned().unwrap_or_default();
        let cameras = summary.cameras.iter().map(|seen| MapCamera {
            name: name(seen.camera),
            people: seen.people,
            tracks: seen.tracks,
        });
        let routes = summary.routes.iter().map(|route| Route {
            from: name(route.from),
            to: name(route.to),
            links: route.links,
            typical_seconds: route.typical_seconds,
            overlap: route.overlap,
        });
        Self { cameras: cameras.collect(), routes: routes.collect(), adapted }
    }
}
