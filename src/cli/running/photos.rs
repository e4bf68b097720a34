//! A searcher's photo as a vector.

use crate::cli::device::{load_detector, load_embedder};
use crate::config::Models;
use anyhow::{Context, Result, ensure};
use reidd_core::domain::{Detection, Rect};
use reidd_site::{PhotoReader, Refusal};
use reidd_vision::nn::Runtime;
use reidd_vision::{Embedder, Photo};
use std::sync::{Arc, OnceLock};

/// A picture this many times as tall as wide is taken to be a crop of one person already.
const CROP_SHAPE: f32 = 1.8;
const LEAST_SCORE: f32 = 0.4;

fn loaded<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| load().map(|value| cell.get_or_init(|| value)), Ok)
}

/// It loads what it is not given when it first needs it.
pub fn photo_reader(models: Models, runtime: Runtime, embedder: Option<Arc<Embedder>>) -> PhotoReader {
    let (detector, embedder) = (OnceLock::new(), embedder.map_or_else(OnceLock::new, OnceLock::from));
    Box::new(move |file, fingerprint| {
        let photo = Photo::decode(file).map_err(|error| Refusal::Invalid(format!("{error:#}")))?;
        let (picture, embedder) =
            (photo.picture(), loaded(&embedder, || load_embedder(&models, &runtime).map(Arc::new))?);
        let other =
            "the site's vectors are another embedder's; give its configuration with --cameras, or run the daemon";
        ensure!(embedder.fingerprint() == fingerprint, Refusal::Conflict(other.to_owned()));
        let mut person: Rect = picture.bounds();
        if person.h < CROP_SHAPE * person.w {
            let found = loaded(&detector, || load_detector(&models, &runtime))?.detect(picture)?;
            let prominence = |found: &Detection| found.score * found.rect.h;
            let best = found
                .into_iter()
                .filter(|found| found.score >= LEAST_SCORE)
                .max_by(|a, b| prominence(a).total_cmp(&prominence(b)));
            person = best.map_or(person, |best| best.rect);
        }
        embedder.embed([(picture, person)])?.pop().context("the embedder gave no vector")
    })
}
