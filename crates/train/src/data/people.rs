//! Crops labelled by person: a folder for each person, or names that start with the person, as Market-1501's do.

use super::CachedPhoto;
use super::vectors::Vectors;
use anyhow::{Context, Result};
use reidd_core::domain::Descriptor;
use reidd_vision::find_photos;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub const CUHK01_TEST_PEOPLE: RangeInclusive<u32> = 872..=971;

pub struct Crop {
    pub photo: CachedPhoto,
    /// `None` for Market-1501's distractors, who match nobody.
    pub person: Option<String>,
    /// Known from Market-1501 and CUHK01 names only.
    pub camera: Option<u32>,
}

impl Crop {
    /// The person, if their name is a number.
    pub fn number(&self) -> Option<u32> {
        self.person.as_ref()?.parse().ok()
    }
}

impl AsRef<Path> for Crop {
    fn as_ref(&self) -> &Path {
        &self.photo.path
    }
}

/// The person and camera in `PPPPIII`, where images 1 and 2 are from one camera and 3 and 4 from the other.
fn cuhk01_name(path: &Path) -> Option<(String, u32)> {
    let (person, image) = path.file_stem()?.to_str()?.split_at_checked(4)?;
    let image = ["001", "002", "003", "004"].iter().position(|&known| known == image)?;
    person.bytes().all(|byte| byte.is_ascii_digit()).then(|| (person.to_owned(), 1 + image as u32 / 2))
}

pub fn is_cuhk01(photos: &[PathBuf]) -> bool {
    photos.iter().all(|photo| cuhk01_name(photo).is_some() && photo.parent() == photos[0].parent())
}

/// Leaves out Market-1501's junk images.
pub fn read(folder: &Path) -> Result<Vec<Crop>> {
    crops_of(find_photos(folder)?, folder)
}

/// Each person's crops, less distractors and CUHK01's test people.
pub fn read_for_training(folder: &Path) -> Result<Vec<Vec<Crop>>> {
    let photos = find_photos(folder)?;
    let mut people = BTreeMap::<_, Vec<_>>::new();
    let is_cuhk01 = is_cuhk01(&photos);
    for crop in crops_of(photos, folder)? {
        let for_testing = is_cuhk01 && crop.number().is_some_and(|person| CUHK01_TEST_PEOPLE.contains(&person));
        if let Some(person) = crop.person.clone().filter(|_| !for_testing) {
            people.entry(person).or_default().push(crop);
        }
    }
    Ok(people.into_values().collect())
}

/// Crops under any names, less CUHK01's test people.
pub fn read_unlabelled(folder: &Path) -> Result<Vec<CachedPhoto>> {
    let mut photos = find_photos(folder)?;
    if is_cuhk01(&photos) {
        let person = |photo: &Path| cuhk01_name(photo)?.0.parse::<u32>().ok();
        photos.retain(|photo| !person(photo).is_some_and(|person| CUHK01_TEST_PEOPLE.contains(&person)));
    }
    Ok(photos.into_iter().map(CachedPhoto::new).collect())
}

/// The vectors of each training person of each folder.
pub fn vectors_by_person(folders: &[PathBuf], vectors: Vectors) -> Result<Vec<Vec<Descriptor>>> {
    let mut all = Vec::new();
    for folder in folders {
        let people = read_for_training(folder)?;
        let mut embedded = vectors.of(&people.iter().flatten().collect::<Vec<_>>())?.into_iter();
        all.extend(people.iter().map(|crops| embedded.by_ref().take(crops.len()).collect()));
    }
    Ok(all)
}

fn crops_of(photos: Vec<PathBuf>, folder: &Path) -> Result<Vec<Crop>> {
    let mut crops = Vec::new();
    let is_cuhk01 = is_cuhk01(&photos);
    for path in photos {
        if let Some((person, camera)) = cuhk01_name(&path).filter(|_| is_cuhk01) {
            crops.push(Crop { photo: CachedPhoto::new(path), person: Some(person), camera: Some(camera) });
            continue;
        }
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
