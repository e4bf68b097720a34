//! `[privacy]`.

use super::ConfigError;
use super::table::Table;
use reidd_site::Privacy;

pub const KEYS: &[&str] = &["match_hours", "retention_hours", "thumbnails"];
const HOUR: f32 = 3600.0;
const MAX_HOURS: f32 = 10.0 * 366.0 * 24.0;

pub fn privacy(table: &Table) -> Result<Privacy, ConfigError> {
    let seconds = |key| match table.positive(key)? {
        Some(hours) if hours > MAX_HOURS => Err(table.error(key, format!("has {key} over the limit of ten years"))),
        hours => Ok(hours.map(|hours| hours * HOUR)),
    };
    let default = Privacy::default();
    let retention_seconds = seconds("retention_hours")?.unwrap_or(default.retention_seconds);
    let match_seconds = seconds("match_hours")?.unwrap_or(default.match_seconds.min(retention_seconds));
    if match_seconds > retention_seconds {
        let kept = retention_seconds / HOUR;
        return Err(table.error("match_hours", format!("matches people for longer than the {kept} hours that they are kept; lower match_hours or raise retention_hours")));
    }
    Ok(Privacy {
        match_seconds,
        retention_seconds,
        thumbnails: table.flag("thumbnails")?.unwrap_or(default.thumbnails),
    })
}
