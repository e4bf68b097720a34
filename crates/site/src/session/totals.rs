//! The totals.

use super::Session;
use crate::Refusal;
use crate::totals::to_csv;
use crate::wire::{Right, Total, TotalsQuery};
use anyhow::{Result, ensure};

/// A reply is made whole in memory. `reidd report` has no such limit.
const MAX_ROWS: usize = 200_000;

impl Session {
    /// Oldest first.
    pub fn totals(&self, query: &TotalsQuery) -> Result<Vec<Total>> {
        self.require(Right::View)?;
        let mut totals = Vec::new();
        self.read(|reader| {
            reader.total_rows(query)?.each(|total| {
                let why = || format!("that is over the limit of {MAX_ROWS} rows; ask for less, or use reidd report");
                ensure!(totals.len() < MAX_ROWS, Refusal::Invalid(why()));
                totals.push(total);
                Ok(())
            })
        })?;
        Ok(totals)
    }

    pub fn totals_as_csv(&self, query: &TotalsQuery) -> Result<Vec<u8>> {
        // For its right and its limit.
        self.totals(query)?;
        self.read(|reader| to_csv(reader, query))
    }
}
