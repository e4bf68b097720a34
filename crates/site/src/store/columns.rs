//! Shorthands for queries.

use rusqlite::{Connection, Params, Result, Row};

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
