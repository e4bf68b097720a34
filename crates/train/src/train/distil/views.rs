//! Endless people from a few crops. A view depends only on its number, so it can be made again and need not be kept.

use super::clothes::{self, Garment};
use crate::data::vectors::fingerprint_of_files;
use crate::data::{CachedPhoto, people};
use crate::train::augment::{self, Lighting, factor};
use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{Descriptor, Rect, UNIT};
use reidd_vision::nn::fingerprint;
use reidd_vision::{Embedder, Picture};
use std::path::PathBuf;

/// `[height, width]` of every view, whatever the teacher and the student take.
const SIZE: [usize; 2] = [192, 96];
/// Views whose pixels go into the fingerprint, so that answers are not reused once views are made differently.
const FINGERPRINTED_VIEWS: u64 = 64;

const SITE_LIGHTING: Lighting = Lighting { gamma: 1.5, exposure: 1.3, colour_cast: 1.1, saturation: 1.5, grey: 0.025 };
const CAMERA_LIGHTING: Lighting =
    Lighting { gamma: 1.2, exposure: 1.15, colour_cast: 1.05, saturation: 1.2, grey: 0.0 };
/// Sun or a wrong exposure, which burns out part of the picture.
const HARSH_LIGHTING: Lighting = Lighting { gamma: 1.7, exposure: 1.7, colour_cast: 1.12, saturation: 1.5, grey: 0.0 };

pub struct Views {
    /// The crops of each folder.
    sources: Vec<Vec<CachedPhoto>>,
    seed: u32,
}

/// One made-up person, as the teacher sees them: RGB of `SIZE`.
pub struct View(Vec<u8>);

impl Views {
    /// Views for training, and views of the held-out crops if there are any.
    pub fn read(folders: &[PathBuf], hold_out: f32, seed: u32) -> Result<(Self, Option<Self>)> {
        let mut rng = StdRng::seed_from_u64(0);
        let mut training = Self { sources: Vec::new(), seed };
        let mut held_out = Self { sources: Vec::new(), seed: 0 };
        for folder in folders {
            let mut crops = people::read_unlabelled(folder)?;
            ensure!(!crops.is_empty(), "{} holds only test people", folder.display());
            crops.shuffle(&mut rng);
            held_out.sources.push(crops.drain(..(crops.len() as f32 * hold_out) as usize).collect());
            training.sources.push(crops);
        }
        held_out.sources.retain(|crops| !crops.is_empty());
        Ok((training, Some(held_out).filter(|views| !views.sources.is_empty())))
    }

    /// Equal only for the same views under the same numbers.
    pub fn fingerprint(&self) -> Result<String> {
        let mut parts = Vec::new();
        for crops in &self.sources {
            let paths: Vec<_> = crops.iter().map(|crop| &crop.path).collect();
            parts.push(fingerprint_of_files(&paths)?.into_bytes());
        }
        for number in 0..FINGERPRINTED_VIEWS {
            parts.push(self.get(number)?.0);
        }
        Ok(fingerprint(parts))
    }

    pub fn get(&self, number: u64) -> Result<View> {
        // Steps have the same seeds with the top bit clear.
        let rng = &mut StdRng::seed_from_u64((1 << 63 | u64::from(self.seed) << 32) ^ number);
        let framing = Framing::draw(rng);
        let source = self.draw_source(rng)?;
        let mut image = framing.cut(source, rng)?;
        if rng.random_bool(0.35) {
            // Legs from the same data set are lit more alike.
            let source = if rng.random_bool(0.6) { source } else { self.draw_source(rng)? };
            let waist = rng.random_range(0.46..0.6) / framing.0.h;
            clothes::swap_legs(&mut image, &framing.cut(source, rng)?, SIZE, waist);
        }
        for (garment, chance) in [(Garment::Top, 0.3), (Garment::Legs, 0.15)] {
            if rng.random_bool(chance) {
                clothes::dye(&mut image, SIZE, garment.area().mapped(framing.0, UNIT), rng);
            }
        }
        if rng.random_bool(0.08) {
            clothes::shuffle_colours(&mut image, rng);
        }
        SITE_LIGHTING.apply(&mut image, rng);
        Ok(View(image))
    }

    /// Small data sets are drawn more often than their size warrants, as each brings its own cameras and clothes.
    fn draw_source(&self, rng: &mut StdRng) -> Result<&[CachedPhoto]> {
        Ok(self.sources.choose_weighted(rng, |crops| (crops.len() as f64).powf(0.7))?)
    }
}

/// The part of a crop that a view shows, in fractions of the crop.
struct Framing(Rect);

impl Framing {
    fn draw(rng: &mut StdRng) -> Self {
        // A detector's boxes are often narrower than the data sets' crops.
        let width = (0.92 * factor(rng, 1.25)).min(1.0);
        // The frame's edge, or a counter, may hide the legs.
        let (height, spare) = if rng.random_bool(0.05) {
            (rng.random_range(0.5..0.85), 0.03)
        } else {
            let height = factor(rng, 1.12).min(1.0);
            (height, 1.0 - height)
        };
        let left = (1.0 - width) * rng.random_range(0.15..0.85);
        Self(Rect::new(left, spare * rng.random::<f32>(), width, height))
    }

    fn cut(&self, crops: &[CachedPhoto], rng: &mut StdRng) -> Result<Vec<u8>> {
        let photo = crops.choose(rng).context("there are no crops")?.get()?;
        let mut image = photo.picture().sample(self.0.mapped(UNIT, photo.picture().bounds()), SIZE);
        if rng.random_bool(0.5) {
            augment::mirror(&mut image, SIZE[1]);
        }
        Ok(image)
    }
}

impl View {
    pub fn embedded_by(&self, embedder: &Embedder) -> Result<Descriptor> {
        let whole = (Picture::rgb(&self.0, SIZE), Rect::of_size(SIZE));
        embedder.embed([whole])?.pop().context("the embedder gave no vector")
    }

    /// What the student sees. The teacher saw none of these changes, so the student learns to look past them.
    pub fn through_another_camera(&self, size: [usize; 2], rng: &mut StdRng) -> Result<Vec<u8>> {
        let mut margin = |most: f32| rng.random_range(0.0..most);
        let region = Rect::from_edges([margin(0.05), margin(0.025), 1.0 - margin(0.05), 1.0 - margin(0.025)]);
        let seen = if rng.random_bool(0.3) {
            let height = (100.0 * factor(rng, 1.7)) as usize;
            [height, (height as f32 * rng.random_range(0.35..0.5)) as usize]
        } else {
            size
        };
        let mut image = Picture::rgb(&self.0, SIZE).sample(region.mapped(UNIT, Rect::of_size(SIZE)), seen);
        if rng.random_bool(0.5) {
            augment::mirror(&mut image, seen[1]);
        }
        if rng.random_bool(0.2) {
            augment::shade(&mut image, seen, 0.3, rng);
        }
        let lighting = if rng.random_bool(0.15) { HARSH_LIGHTING } else { CAMERA_LIGHTING };
        lighting.apply(&mut image, rng);
        if seen == size {
            return Ok(image);
        }
        if rng.random_bool(0.6) {
            image = augment::compress(&image, seen, rng.random_range(35..90))?;
        }
        Ok(Picture::rgb(&image, seen).sample(Rect::of_size(seen), size))
    }
}
