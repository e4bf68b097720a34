//! Ids and times as SQLite's integers. Only the crate that owns a type can say how it is stored.

use super::{CameraId, PersonId, Timestamp, TrackId, WatchId};
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Result, ToSql};

macro_rules! integer_columns {
    ($($kind:ident),*) => {$(
        impl ToSql for $kind {
            fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
                Ok((self.0 as i64).into())
            }
        }

        impl FromSql for $kind {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                Ok(Self(value.as_i64()? as _))
            }
        }
    )*};
}

integer_columns!(CameraId, PersonId, Timestamp, TrackId, WatchId);
