//! Reading the totals.

use super::columns::{first_row, rows};
use super::folder::DATABASE;
use super::opening::FORMATS;
use super::{Reader, ReaderPool, expect_site};
use crate::totals::{Calendar, TIME_ZONE_NOTE, to_csv};
use crate::wire::{Counted, Period, Time, Total, TotalKind, TotalsQuery};
use crate::{Refusal, queries};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rusqlite::Row;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// Totals as CSV. It only reads, so a running daemon does not wait for it.
pub fn report(state: &Path, query: &TotalsQuery) -> Result<Vec<u8>> {
    expect_site(state)?;
    ReaderPool::new(state.join(DATABASE), 0).read(|reader| {
        let format: u32 = reader.database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let why = "the state is of another release, so this one has no totals in it; run reidd on it first";
        ensure!(format as usize == FORMATS.len(), why);
        to_csv(reader, query)
    })
}

/// A camera's name, and that of a zone or a line.
type Names = (Option<Arc<str>>, Option<Arc<str>>);

/// The rows that a query selects, oldest first.
pub struct TotalRows<'a> {
    reader: Reader<'a>,
    query: &'a TotalsQuery,
    calendar: Calendar,
    starts: Range<i64>,
    cameras: BTreeMap<i64, Names>,
    areas: BTreeMap<i64, Names>,
}

impl<'a> Reader<'a> {
    pub fn calendar(self) -> Result<Calendar> {
        let query = "SELECT value FROM note WHERE key = ?";
        let zone: Option<String> = first_row(self.database, query, [TIME_ZONE_NOTE], |row| row.get(0))?;
        Ok(Calendar::new(zone.as_deref(), self.checkpoint()?.to_utc))
    }

    pub fn total_rows(self, query: &'a TotalsQuery) -> Result<TotalRows<'a>> {
        let calendar = self.calendar()?;
        let starts = calendar.range(query.by, query.from, query.to);
        let starts = starts.map_err(|error| Refusal::Invalid(format!("a date is out of range: {error}")))?;
        ensure!(starts.start <= starts.end, Refusal::Invalid("the time range ends before it starts".to_owned()));
        if let Some(name) = &query.camera {
            queries::camera(self, name)?;
        }
        let names = |query| rows(self.database, query, [], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))));
        let cameras = names("SELECT id, name, NULL FROM camera")?;
        let areas = names("SELECT area.id, camera.name, area.name FROM area JOIN camera ON camera.id = camera")?;
        Ok(TotalRows { reader: self, query, calendar, starts, cameras, areas })
    }
}

/// A sum can fall below 0 if a person is corrected after the clock or the time zone has changed.
fn counted(row: &Row) -> rusqlite::Result<Counted> {
    let sum = |column: usize| row.get(column).map(|sum: i64| sum.max(0).cast_unsigned());
    let seconds = sum(9)? as f64 / 1e3;
    Ok(Counted { visitors: sum(4)?, visits: sum(5)?, returns: sum(6)?, ins: sum(7)?, outs: sum(8)?, seconds })
}

impl TotalRows<'_> {
    pub fn has_only_ascii_names(&self) -> bool {
        let places = self.cameras.values().chain(self.areas.values());
        places.flat_map(|(camera, name)| camera.iter().chain(name)).all(|name| name.is_ascii())
    }

    /// Of a row's place, and of where it leads if it is a flow.
    fn names(&self, kind: TotalKind, places: [i64; 2]) -> [Names; 2] {
        let (names, count) = match kind {
            TotalKind::Site => (&self.cameras, 0),
            TotalKind::Camera => (&self.cameras, 1),
            TotalKind::CameraFlow => (&self.cameras, 2),
            TotalKind::Zone | TotalKind::Line => (&self.areas, 1),
            TotalKind::ZoneFlow => (&self.areas, 2),
        };
        [0, 1].map(|end| if end < count { names.get(&places[end]).cloned().unwrap_or_default() } else { (None, None) })
    }

    /// Rows that count nothing are left out.
    pub fn each(&self, mut take: impl FnMut(Total) -> Result<()>) -> Result<()> {
        let query = "SELECT start, kind, place, onward, visitors, visits, returns, ins, outs, milliseconds FROM total
            WHERE is_day = ? AND start >= ? AND start < ? AND (?4 IS NULL OR kind = ?4)
            ORDER BY start, kind, place, onward";
        let TotalsQuery { by, kind, camera: wanted, .. } = self.query;
        let mut query = self.reader.database.prepare_cached(query)?;
        let mut rows =
            query.query((*by == Period::Day, self.starts.start, self.starts.end, kind.map(|kind| kind as u8)))?;
        let mut period: Option<(Time, Arc<str>)> = None;
        while let Some(row) = rows.next()? {
            let second = row.get(0)?;
            let kind = TotalKind::value_variants().get(usize::from(row.get::<_, u8>(1)?));
            let kind = *kind.context("a total is damaged in site.sqlite")?;
            let [(camera, name), (to_camera, to_name)] = self.names(kind, [row.get(2)?, row.get(3)?]);
            let counted = counted(row)?;
            let is_wanted = wanted.is_none() || [camera.as_deref(), to_camera.as_deref()].contains(&wanted.as_deref());
            if !is_wanted || counted == Counted::default() {
                continue;
            }
            let (start, local) = match &period {
                Some(same) if same.0.0.as_second() == second => same.clone(),
                _ => {
                    let (start, local) = self.calendar.describe(*by, second)?;
                    period.insert((start, local.into())).clone()
                }
            };
            take(Total { start, local, kind, camera, name, to_camera, to_name, counted })?;
        }
        Ok(())
    }
}
