//! Totals as CSV for a spreadsheet.

use crate::store::Reader;
use crate::wire::{Counted, Time, Total, TotalKind, TotalsQuery};
use anyhow::Result;
use std::io::{Result as Written, Write};

const HEADER: &str = "start,kind,camera,name,to_camera,to_name,visitors,visits,returns,in,out,seconds,start_utc\r\n";
/// Without it, Excel reads the file in the host's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A spreadsheet takes what begins with anything but a letter for a formula, a number or a date if it can, unless an
/// apostrophe comes first.
fn write_name(out: &mut impl Write, name: &str) -> Written<()> {
    let guard = if name.starts_with(char::is_alphabetic) { "" } else { "'" };
    // Some spreadsheets also split at semicolons.
    if name.contains([',', ';', '"', '\r', '\n']) {
        write!(out, "\"{guard}{}\"", name.replace('"', "\"\""))
    } else {
        out.write_all(guard.as_bytes())?;
        out.write_all(name.as_bytes())
    }
}

/// All but the last cell. One that means nothing for the row's kind is left empty.
fn write_cells(out: &mut impl Write, total: &Total) -> Written<()> {
    out.write_all(total.local.as_bytes())?;
    out.write_all(b",")?;
    out.write_all(total.kind.name().as_bytes())?;
    for name in [&total.camera, &total.name, &total.to_camera, &total.to_name] {
        out.write_all(b",")?;
        if let Some(name) = name {
            write_name(out, name)?;
        }
    }
    let Counted { visitors, visits, returns, ins, outs, seconds } = total.counted;
    let seconds = seconds.round() as u64;
    match total.kind {
        TotalKind::Site => write!(out, ",{visitors},{visits},{returns},,,{seconds},"),
        TotalKind::Line => write!(out, ",{visitors},,,{ins},{outs},,"),
        _ => write!(out, ",{visitors},{visits},,,,{seconds},"),
    }
}

/// It is made whole, since a slow reader of it would keep the database from emptying its journal.
pub fn to_csv(reader: Reader, query: &TotalsQuery) -> Result<Vec<u8>> {
    let rows = reader.total_rows(query)?;
    let mut out = Vec::new();
    if !rows.has_only_ascii_names() {
        out.write_all(BYTE_ORDER_MARK.as_bytes())?;
    }
    out.write_all(HEADER.as_bytes())?;
    let mut last_cell: Option<(Time, String)> = None;
    rows.each(|total| {
        write_cells(&mut out, &total)?;
        last_cell.take_if(|(start, _)| *start != total.start);
        let (_, text) = last_cell.get_or_insert_with(|| (total.start, format!("{}\r\n", total.start.0)));
        Ok(out.write_all(text.as_bytes())?)
    })?;
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text() {
        let cells = ["café", "=1+1", "007", "-a", "@b", "a,\"b\"", "+1;=2"].map(|name| {
            let mut cell = Vec::new();
            write_name(&mut cell, name).unwrap();
            String::from_utf8(cell).unwrap()
        });
        assert_eq!(cells, ["café", "'=1+1", "'007", "'-a", "'@b", "\"a,\"\"b\"\"\"", "\"'+1;=2\""]);
    }
}
