//! `[[walk]]`.

use super::ConfigError;
use super::table::Table;
use reidd_core::domain::CameraId;
use reidd_core::link::Walk;

pub const KEYS: &[&str] = &["from", "to", "shortest_seconds", "longest_seconds", "overlap"];

/// Its cameras are numbered by their place in `cameras`.
pub fn walk(table: &Table, cameras: &[&str]) -> Result<Walk, ConfigError> {
    let end = |key| table.camera(key, cameras).map(CameraId);
    let between = [end("from")?, end("to")?];
    if between[0] == between[1] {
        return Err(table.error("to", "ends where it starts; name two cameras"));
    }
    let shortest = table.positive("shortest_seconds")?;
    let longest = table.positive("longest_seconds")?;
    match (shortest, longest, table.flag("overlap")?) {
        (None, None, None) => Err(table.error("to", "says nothing; add shortest_seconds, longest_seconds or overlap")),
        (Some(_), _, Some(true)) => {
            Err(table.error("overlap", "has views that overlap, so it takes no time; remove shortest_seconds"))
        }
        (Some(shortest), Some(longest), _) if longest <= shortest => {
            Err(table.error("longest_seconds", format!("needs longest_seconds to be over its shortest, {shortest}")))
        }
        (.., overlap) => Ok(Walk { between, shortest, longest, overlap }),
    }
}
