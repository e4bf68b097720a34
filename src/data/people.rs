//! Crops labelled by person: a folder for each person, or names that start with the person, as Market-1501's do.

use super::CachedPhoto;
use crate::vision::find_photos;
use anyhow::{Context, Result};
use std::path::Path;

pub struct Crop {
    pub photo: CachedPhoto,
    /// `None` for Market-1501's distractors, who match nobody.
    pub person: Option<String>,
    /// Known from Market-1501 names only.
    pub camera: Option<u32>,
}

/// Leaves out Market-1501's junk images.
pub fn read(folder: &Path) -> Result<Vec<Crop>> {
    let mut crops = Vec::new();
    for path in find_photos(folder)? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let fields = name.split_once('_');
        let camera = fields.and_then(|(_, rest)| rest.strip_prefix('c')?.split(['s', '_']).next()?.parse().ok());
        let subfolder = path.strip_prefix(folder)?.parent().filter(|parent| !parent.as_os_str().is_empty());
        let person = match (subfolder, fields, camera) {
            (_, Some(("-1", _)), Some(_)) => continue,
            (_, Some(("0000", _)), Some(_)) => None,
            (Some(subfolder), ..) => Some(subfolder.to_string_lossy().into_owned()),
            _ => Some(fields.map(|(person, _)| person.to_owned()).with_context(|| {
                format!(
                    "{} does not say who it shows; name it PERSON_ANYTHING, or give each person a folder",
                    path.display()
                )
            })?),
        };
        crops.push(Crop { photo: CachedPhoto::new(path), person, camera });
    }
    Ok(crops)
}
