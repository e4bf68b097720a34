//! Searchers' photos and stored thumbnails as vectors.

use crate::cli::device::{load_detector, load_embedder};
use crate::config::Models;
use anyhow::{Context, Result};
use reidd_core::domain::{Descriptor, Detection, Rect, Thumbnail};
use reidd_site::{PhotoEmbedder, Refusal};
use reidd_vision::nn::Runtime;
use reidd_vision::{Detector, Embedder, Photo, Picture};
use std::sync::{Arc, OnceLock};

/// A picture this many times as tall as wide is taken to be a crop of one person already.
const CROP_SHAPE: f32 = 1.8;
const MIN_SCORE: f32 = 0.4;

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

    /// The most prominent person, or else the whole picture.
    fn find_person(&self, picture: Picture) -> Result<Rect> {
        let whole = picture.bounds();
        if whole.h >= CROP_SHAPE * whole.w {
            return Ok(whole);
        }
        let detector = loaded(&self.detector, || load_detector(&self.models, &self.runtime))?;
        let prominence = |found: &Detection| found.score * found.rect.h;
        let people = detector.detect(picture)?.into_iter().filter(|found| found.score >= MIN_SCORE);
        Ok(people.max_by(|a, b| prominence(a).total_cmp(&prominence(b))).map_or(whole, |best| best.rect))
    }
}

impl PhotoEmbedder for Photos {
    fn fingerprint(&self) -> Result<String> {
        Ok(self.embedder()?.fingerprint())
    }

    fn is_built_in(&self) -> bool {
        self.models.embedder.is_none()
    }

    fn embed_photo(&self, file: &[u8]) -> Result<Descriptor> {
        let photo = Photo::decode(file).map_err(|error| Refusal::Invalid(format!("{error:#}")))?;
        let person = self.find_person(photo.picture())?;
        self.embedder()?.embed([(photo.picture(), person)])?.pop().context("the embedder gave no vector")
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
