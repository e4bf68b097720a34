//! Searchers' photos and stored thumbnails as vectors.

use crate::cli::device::{load_detector, load_embedder};
use crate::config::Models;
use anyhow::{Context, Result};
use reidd_core::domain::{Descriptor, Detection, Rect, Thumbnail, UNIT};
use reidd_site::wire::{PhotoBox, PhotoPeople, PhotoPerson};
use reidd_site::{PhotoEmbedder, Refusal};
use reidd_vision::nn::Runtime;
use reidd_vision::{Canvas, Detector, Embedder, Mask, Photo, Picture, crop_around};
use std::sync::{Arc, OnceLock};

/// A photo this many times as tall as wide may be a crop of one person already.
const CROP_SHAPE: f32 = 1.8;
/// It is one, unless somebody is found in it who is under this share of its height, as in a phone's screenshot.
const CROP_FILL: f32 = 0.5;
const MIN_SCORE: f32 = 0.4;
/// The `[height, width]` and JPEG quality of a crop that is kept: enough for any embedder to lose next to nothing.
const KEPT_SIZE: [usize; 2] = [256, 128];
const KEPT_QUALITY: u8 = 92;

/// `photo` and `found` are in pixels.
fn people_among(photo: Rect, mut found: Vec<Detection>) -> PhotoPeople {
    let prominence = |found: &Detection| found.score * found.rect.h;
    found.retain(|found| found.score >= MIN_SCORE);
    found.sort_by(|a, b| prominence(b).total_cmp(&prominence(a)));
    let in_fractions = |found: &Detection| PhotoPerson { rect: found.rect.mapped(photo, UNIT), score: found.score };
    let people: Vec<_> = found.iter().map(in_fractions).collect();
    let chosen = match people.first() {
        Some(best) if photo.h < CROP_SHAPE * photo.w || best.rect.h < CROP_FILL => Some(best.rect),
        // The detector often misses somebody who fills the picture.
        _ => (photo.h > photo.w).then_some(UNIT),
    };
    PhotoPeople { people, chosen }
}

fn decode(file: &[u8]) -> Result<Photo, Refusal> {
    Photo::decode(file).map_err(|error| Refusal::Invalid(format!("{error:#}")))
}

/// It loads each network when it first needs it, since most commands need neither.
pub struct Photos {
    models: Models,
    runtime: Runtime,
    detector: OnceLock<Detector>,
    embedder: OnceLock<Arc<Embedder>>,
}

fn loaded<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = load()?;
    Ok(cell.get_or_init(|| value))
}

impl Photos {
    /// `embedder` is the one that `models` names, if that is loaded already.
    pub fn new(models: Models, runtime: Runtime, embedder: Option<Arc<Embedder>>) -> Self {
        let embedder = embedder.map_or_else(OnceLock::new, OnceLock::from);
        Self { models, runtime, detector: OnceLock::new(), embedder }
    }

    fn embedder(&self) -> Result<&Arc<Embedder>> {
        loaded(&self.embedder, || load_embedder(&self.models, &self.runtime).map(Arc::new))
    }

    fn people_in(&self, picture: Picture) -> Result<PhotoPeople> {
        let detector = loaded(&self.detector, || load_detector(&self.models, &self.runtime))?;
        Ok(people_among(picture.bounds(), detector.detect(picture)?))
    }

    /// What the embedder is given of a person, in pixels.
    fn crop_in(&self, picture: Picture, person: Option<PhotoBox>) -> Result<Rect> {
        let nobody = "nobody was found in the photo; crop it to the person, from head to foot, or give their box";
        let person = match person {
            Some(PhotoBox(person)) => person,
            None => self.people_in(picture)?.chosen.ok_or_else(|| Refusal::Invalid(nobody.to_owned()))?,
        };
        Ok(crop_around(person.mapped(UNIT, picture.bounds()), picture))
    }
}

impl PhotoEmbedder for Photos {
    fn fingerprint(&self) -> Result<String> {
        Ok(self.embedder()?.fingerprint())
    }

    fn is_built_in(&self) -> bool {
        self.models.embedder.is_none()
    }

    fn people_in_photo(&self, file: &[u8]) -> Result<PhotoPeople> {
        self.people_in(decode(file)?.picture())
    }

    fn embed_photo(&self, file: &[u8], person: Option<PhotoBox>) -> Result<Descriptor> {
        let photo = decode(file)?;
        let picture = photo.picture();
        let crop = self.crop_in(picture, person)?;
        self.embedder()?.embed([(picture, crop)])?.pop().context("the embedder gave no vector")
    }

    fn crop_photo(&self, file: &[u8], person: Option<PhotoBox>) -> Result<Thumbnail> {
        let photo = decode(file)?;
        let picture = photo.picture();
        let region = self.crop_in(picture, person)?.mapped(picture.bounds(), UNIT);
        Ok(Thumbnail(Canvas::of(picture, region, KEPT_SIZE, &Mask::default()).jpeg(KEPT_QUALITY)?.into()))
    }

    fn embed_thumbnails(&self, thumbnails: &[Thumbnail]) -> Result<Vec<Option<Descriptor>>> {
        let photos: Vec<_> = thumbnails.iter().map(|Thumbnail(jpeg)| Photo::decode(jpeg).ok()).collect();
        let crops: Vec<_> = photos.iter().flatten().map(|photo| (photo.picture(), photo.picture().bounds())).collect();
        if crops.is_empty() {
            return Ok(vec![None; thumbnails.len()]);
        }
        let mut vectors = self.embedder()?.embed(crops)?.into_iter();
        Ok(photos.iter().map(|photo| photo.as_ref().and_then(|_| vectors.next())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crop_is_taken_whole_but_a_tall_screenshot_is_not_and_an_empty_scene_is_nobody() {
        let person = Rect::new(20.0, 100.0, 100.0, 280.0);
        let found = vec![Detection { rect: person, score: 0.6 }];
        let [crop, screenshot, scene] = [[400, 150], [800, 370], [400, 600]].map(Rect::of_size);
        for found in [found.clone(), Vec::new()] {
            assert_eq!(people_among(crop, found).chosen, Some(UNIT));
        }
        for photo in [screenshot, scene] {
            assert_eq!(people_among(photo, found.clone()).chosen, Some(person.mapped(photo, UNIT)));
        }
        assert_eq!(people_among(scene, Vec::new()), PhotoPeople::default());
    }
}
