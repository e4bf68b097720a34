//! `[[walk]]`.

use super::table::Table;
use super::{Camera, ConfigError};
use crate::domain::CameraId;
use crate::link::Walk;

pub const KEYS: &[&str] = &["from", "to", "shortest_seconds"];

/// Its cameras are numbered by their place in `cameras`.
pub fn walk(table: &Table, cameras: &[Camera]) -> Result<Walk, ConfigError> {
    let end = |key| {
        let name = table.required_text(key, &cameras[0].name)?;
        let found = cameras.iter().position(|camera| camera.name == name).map(CameraId);
        found.ok_or_else(|| table.error(key, format!("names {name:?}, but no camera has that name")))
    };
    let between = [end("from")?, end("to")?];
    if between[0] == between[1] {
        return Err(table.error("to", "ends where it starts; name two cameras"));
    }
    Ok(Walk { between, shortest: table.seconds("shortest_seconds")? })
}
