//! `[[zone]]` and `[[line]]`.

use super::ConfigError;
use super::table::Table;
use reidd_core::zones::{Layout, Line, Zone};
use std::collections::BTreeMap;
use std::sync::Arc;

const ZONE_KEYS: &[&str] = &["name", "camera", "polygon"];
const LINE_KEYS: &[&str] = &["name", "camera", "from", "to"];
const MAX_CORNERS: usize = 100;
/// In fractions of the frame: about a pixel.
const LEAST_LENGTH: f32 = 0.001;

/// By the camera's name. Those of cameras that are `switched_off` are left out.
pub fn layouts(top: &Table, cameras: &[&str], switched_off: &[&str]) -> Result<BTreeMap<String, Layout>, ConfigError> {
    let mut layouts = BTreeMap::new();
    let is_used = |table: &Table| !table.names_any("camera", switched_off);
    for table in top.tables("zone", ZONE_KEYS)?.into_iter().filter(is_used) {
        let (name, layout) = place(&table, "till", cameras, &mut layouts)?;
        layout.zones.push(Zone { name, polygon: polygon(&table)? });
    }
    for table in top.tables("line", LINE_KEYS)?.into_iter().filter(is_used) {
        let (name, layout) = place(&table, "door", cameras, &mut layouts)?;
        let from = end(&table, "from")?;
        let to = end(&table, "to")?;
        if (to[0] - from[0]).hypot(to[1] - from[1]) < LEAST_LENGTH {
            return Err(table.error("to", "ends where it starts; give two points"));
        }
        layout.lines.push(Line { name, from, to });
    }
    Ok(layouts)
}

/// Its name, and the layout of its camera, which has room for it.
fn place<'a>(
    table: &Table,
    example: &str,
    cameras: &[&str],
    layouts: &'a mut BTreeMap<String, Layout>,
) -> Result<(Arc<str>, &'a mut Layout), ConfigError> {
    let name = table.name(example)?;
    let camera = cameras[table.camera("camera", cameras)?];
    let layout = layouts.entry(camera.to_owned()).or_default();
    if layout.names().any(|other| **other == *name) {
        return Err(table.error("name", "has the name of another zone or line of its camera; give each its own"));
    }
    if layout.names().count() == Layout::MAX_SHAPES {
        let limit = Layout::MAX_SHAPES;
        return Err(table.error("name", format!("is one too many; the limit is {limit} zones and lines in a camera")));
    }
    Ok((name.into(), layout))
}

fn end(table: &Table, key: &str) -> Result<[f32; 2], ConfigError> {
    let example = format!("{key} = [0.5, 1.0]");
    let point: Option<Vec<f32>> =
        table.get(key, &format!("[x, y], as in {example}"), |point: &Vec<_>| point.len() == 2)?;
    let point = point.ok_or_else(|| table.error(key, format!("has no {key}; add {example}")))?;
    table.expect_fractions(key, &point)?;
    Ok([point[0], point[1]])
}

fn polygon(table: &Table) -> Result<Vec<[f32; 2]>, ConfigError> {
    let example = "polygon = [[0.1, 0.5], [0.4, 0.5], [0.4, 0.9]]";
    let form = format!("3 to {MAX_CORNERS} [x, y] corners, as in {example}");
    let is_sound =
        |corners: &Vec<Vec<f32>>| (3..=MAX_CORNERS).contains(&corners.len()) && corners.iter().all(|at| at.len() == 2);
    let corners = table.get("polygon", &form, is_sound)?;
    let numbers = corners.ok_or_else(|| table.error("polygon", format!("has no polygon; add {example}")))?.concat();
    table.expect_fractions("polygon", &numbers)?;
    let corners = numbers.as_chunks().0.to_vec();
    let [x, y] = corners[0];
    let doubled_area = |edge: &[[f32; 2]]| (edge[0][0] - x) * (edge[1][1] - y) - (edge[1][0] - x) * (edge[0][1] - y);
    if corners.windows(2).all(|edge| doubled_area(edge).abs() < LEAST_LENGTH.powi(2)) {
        return Err(
            table.error("polygon", "has its corners in one line, so nobody can be in it; use [[line]] for that")
        );
    }
    Ok(corners)
}
