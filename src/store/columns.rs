//! Ids and times as SQLite's integers.

use crate::domain::{CameraId, PersonId, Timestamp, TrackId};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, Result, Row, ToSql};

macro_rules! integer_columns {
    ($($kind:ident),*) => {$(
        impl ToSql for $kind {
            fn to_sql(&self, column: Assign) -> Result<()> {
                column.assign_int(self.0 as i64)
            }
        }

        impl FromSql for $kind {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                Ok(Self(value.as_i64()? as _))
            }
        }
    )*};
}

integer_columns!(CameraId, PersonId, Timestamp, TrackId);

pub fn number(row: &Row, column: usize) -> Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub fn all<T>(
    database: &Connection,
    query: &str,
    parameters: impl Params,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    database.prepare_cached(query)?.query_map(parameters, read)?.collect()
}

pub fn run(database: &Connection, statement: &str, parameters: impl Params) -> Result<usize> {
    database.prepare_cached(statement)?.execute(parameters)
}
