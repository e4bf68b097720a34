//! `[site]`.

use super::ConfigError;
use super::table::Table;
use jiff::tz::TimeZone;

/// `None` for the host's.
pub fn time_zone(top: &Table) -> Result<Option<TimeZone>, ConfigError> {
    match top.table("site", &["time_zone"])? {
        Some(table) => table.time_zone("time_zone"),
        None => Ok(None),
    }
}
