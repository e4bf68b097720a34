//! Shorthands for queries.

use rusqlite::{Connection, Params, Result, Row};

pub fn number(row: &Row, column: usize) -> Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub fn rows<T, C: FromIterator<T>>(
    database: &Connection,
    query: &str,
    parameters: impl Params,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<C> {
    database.prepare_cached(query)?.query_map(parameters, read)?.collect()
}

pub fn first_row<T>(
    database: &Connection,
    query: &str,
    parameters: impl Params,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<Option<T>> {
    database.prepare_cached(query)?.query_map(parameters, read)?.next().transpose()
}

/// Returns how many rows it changed.
pub fn execute(database: &Connection, statement: &str, parameters: impl Params) -> Result<usize> {
    database.prepare_cached(statement)?.execute(parameters)
}
