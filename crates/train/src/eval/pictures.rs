//! The CMC plot and the contact sheet.

use super::retrieval::{CURVE_RANKS, Retrieval, TOP_WRONG};
use super::table::ResultsTable;
use crate::data::people::Crop;
use anyhow::{Context, Result};
use image::{Rgb, RgbImage, imageops};
use reidd_vision::Photo;
use std::collections::HashSet;
use std::fmt::Write;

const LINE_COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];

/// An SVG with a curve for each row.
pub fn cmc_plot(table: &ResultsTable) -> Result<String> {
    let across = |rank: usize| 60.0 + 560.0 * (rank - 1) as f32 / (CURVE_RANKS - 1) as f32;
    let up = |percent: f32| 360.0 - 3.4 * percent;
    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 410" font-family="sans-serif" font-size="13">
<rect width="640" height="410" fill="white"/>
<text x="340" y="402" text-anchor="middle">Rank</text>
<text transform="translate(16 190) rotate(-90)" text-anchor="middle">Queries matched (%)</text>
"#,
    );
    for percent in (0..=100u8).step_by(20) {
        let y = up(percent.into());
        writeln!(
            svg,
            r##"<path d="M60 {y}H620" stroke="#ddd"/><text x="52" y="{y}" dy="4" text-anchor="end">{percent}</text>"##
        )?;
    }
    for rank in (0..=CURVE_RANKS).step_by(5).map(|rank| rank.max(1)) {
        writeln!(svg, r#"<text x="{}" y="380" text-anchor="middle">{rank}</text>"#, across(rank))?;
    }
    for (index, ((name, row), colour)) in table.rows.iter().zip(LINE_COLOURS.iter().cycle()).enumerate() {
        let points: Vec<_> =
            (1..).zip(&row.cmc).map(|(rank, &hit)| format!("{:.1},{:.1}", across(rank), up(hit))).collect();
        writeln!(svg, r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#, points.join(" "))?;
        let y = 366 - 18 * (table.rows.len() - index);
        let name = name.replace('_', " ");
        writeln!(
            svg,
            r#"<text x="612" y="{y}" text-anchor="end" fill="{colour}">{name}: rank-1 {:.1}</text>"#,
            row.rank_1
        )?;
    }
    Ok(svg + "</svg>\n")
}

const SHEET_ROWS: usize = 16;
const TILE: [u32; 2] = [128, 64];
const FRAME: u32 = 4;
const QUERY: Rgb<u8> = Rgb([255, 255, 255]);
const RIGHT: Rgb<u8> = Rgb([0, 158, 115]);
const WRONG: Rgb<u8> = Rgb([213, 94, 0]);

/// A row for each of the queries whose person came lowest: the query, the best right crop, then the best wrong ones.
/// `None` if every query was right at rank 1.
pub fn contact_sheet(crops: &[Crop], retrieval: &Retrieval) -> Result<Option<RgbImage>> {
    let mut mistakes: Vec<_> = retrieval.results.iter().filter(|result| result.rank > 1).collect();
    mistakes.sort_by_key(|result| std::cmp::Reverse(result.rank));
    let mut shown = HashSet::new();
    mistakes.retain(|result| shown.len() < SHEET_ROWS && shown.insert(result.query));
    let [height, width] = TILE.map(|side| side + 2 * FRAME);
    let mut sheet = RgbImage::from_pixel(width * (TOP_WRONG as u32 + 2), height * mistakes.len() as u32, QUERY);
    for (row, result) in (0..).zip(&mistakes) {
        let wrong = result.wrong.iter().map(|&crop| (crop, WRONG));
        for (column, (crop, colour)) in
            (0..).zip([(result.query, QUERY), (result.right, RIGHT)].into_iter().chain(wrong))
        {
            let photo = Photo::read(&crops[crop].photo.path)?;
            let pixels = photo.picture().sample(photo.picture().bounds(), TILE.map(|side| side as usize));
            let mut framed = RgbImage::from_pixel(width, height, colour);
            let tile = RgbImage::from_raw(TILE[1], TILE[0], pixels).context("a tile has the wrong size")?;
            imageops::replace(&mut framed, &tile, FRAME.into(), FRAME.into());
            imageops::replace(&mut sheet, &framed, column * i64::from(width), row * i64::from(height));
        }
    }
    Ok((!mistakes.is_empty()).then_some(sheet))
}
