//! Visitors, visits and crossings.

use super::bodies::{Csv, Nothing};
use super::operations::{Call, Operations};
use anyhow::Result;
use axum::Json;
use reidd_site::Lookup;
use reidd_site::wire::{Today, Total, TotalsQuery};

pub fn add(operations: &mut Operations) {
    operations.add("GET /api/v1/today", "Each zone's occupancy, and the totals since midnight", today);
    operations.add("GET /api/v1/totals", "Totals by the hour or the day, oldest first", totals);
    operations.add("GET /api/v1/totals.csv", "The same for a spreadsheet", totals_as_csv);
}

fn today(Call { session, .. }: Call) -> Result<Json<Today>> {
    session.view()?.today().map(Json)
}

fn totals(Call { session, query, .. }: Call<Nothing, TotalsQuery>) -> Result<Json<Vec<Total>>> {
    session.totals(&query).map(Json)
}

fn totals_as_csv(Call { session, query, .. }: Call<Nothing, TotalsQuery>) -> Result<Csv> {
    session.totals_as_csv(&query).map(Csv)
}
