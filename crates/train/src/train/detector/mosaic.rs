//! The pictures that the detector learns from: mosaics, each tile of which is a tilted part of another photo.

use super::tilt::Tilt;
use crate::data::scenes::{Labels, Scene};
use crate::train::augment::factor;
use anyhow::Result;
use rand::RngExt;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use reidd_core::domain::{Rect, UNIT};

/// The chance that a tile is split in two, and the shortest side that either part may have.
const SPLIT: f64 = 0.7;
const MIN_TILE: usize = 64;
/// The height of the person that a tile is cut around: at least this many pixels, and at most this many tiles.
const LEAST_SUBJECT: f32 = 18.0;
const GREATEST_SUBJECT: f32 = 1.2;
const MAX_ENLARGEMENT: f32 = 2.0;
/// People shorter than this in a tile, or with less of them in it, are not worth insisting on.
const MIN_HEIGHT: f32 = 11.0;
const MIN_SHARE: f32 = 0.28;
/// The share of tiles that end at their person's chest or waist, so that the next tile hides them as a counter would.
const HALF_HIDDEN: f64 = 0.12;
/// The shares of tiles that are cut around a hard negative, and from anywhere in a photo of nobody, if there are any.
const HARD_NEGATIVES: f64 = 0.12;
const NOBODY: f64 = 0.14;

pub struct Mosaics {
    scenes: Vec<Scene>,
    with_people: WeightedIndex<f32>,
    with_hard_negatives: Option<WeightedIndex<f32>>,
    with_nobody: Option<WeightedIndex<f32>>,
}

impl Mosaics {
    /// Takes the scenes of each data set. Small sets are drawn more often than their size warrants, as each brings
    /// its own cameras. Gives `None` if they show nobody.
    pub fn new(sets: Vec<Vec<Scene>>) -> Option<Self> {
        let shares: Vec<_> = sets.iter().flat_map(|set| vec![(set.len() as f32).powf(-0.5); set.len()]).collect();
        let scenes: Vec<_> = sets.into_iter().flatten().collect();
        let by = |count: fn(&Labels) -> usize| {
            let weights = scenes.iter().zip(&shares).map(|(scene, share)| share * (count(&scene.labels) as f32).sqrt());
            WeightedIndex::new(weights).ok()
        };
        Some(Self {
            with_people: by(|labels| labels.people.len())?,
            with_hard_negatives: by(|labels| labels.hard_negatives.len()),
            with_nobody: by(|labels| labels.people.is_empty().into()),
            scenes,
        })
    }

    /// RGB of `size`, and its labels in pixels.
    pub fn draw(&self, size: [usize; 2], rng: &mut StdRng) -> Result<(Vec<u8>, Labels)> {
        let mut image = vec![0; size[0] * size[1] * 3];
        let mut labels = Labels::default();
        for ([top, left], tile_size) in tiles([0, 0], size, rng) {
            let (tile, Labels { people, ignored, .. }) = self.draw_tile(tile_size, rng)?;
            for (row, part) in image.chunks_mut(size[1] * 3).skip(top).zip(tile.chunks(tile_size[1] * 3)) {
                row[left * 3..][..part.len()].copy_from_slice(part);
            }
            let moved = |rect: Rect| rect.moved([left as f32, top as f32]);
            labels.people.extend(people.into_iter().map(moved));
            labels.ignored.extend(ignored.into_iter().map(moved));
        }
        Ok((image, labels))
    }

    /// A photo, and the boxes in it that a tile may be cut around.
    fn draw_scene(&self, rng: &mut StdRng) -> (&Scene, &[Rect]) {
        let kind: f64 = rng.random();
        if let Some(chooser) = self.with_hard_negatives.as_ref().filter(|_| kind < HARD_NEGATIVES) {
            let scene = &self.scenes[chooser.sample(rng)];
            return (scene, &scene.labels.hard_negatives);
        }
        let with_nobody = self.with_nobody.as_ref().filter(|_| kind < HARD_NEGATIVES + NOBODY);
        let scene = &self.scenes[with_nobody.unwrap_or(&self.with_people).sample(rng)];
        (scene, &scene.labels.people)
    }

    fn draw_tile(&self, size: [usize; 2], rng: &mut StdRng) -> Result<(Vec<u8>, Labels)> {
        let (scene, subjects) = self.draw_scene(rng);
        let photo = scene.photo.get()?;
        let bounds = photo.picture().bounds();
        let tile = Rect::of_size(size);
        // Tall people have the truest boxes, and can be shown at the most sizes.
        let subject = subjects.choose_weighted(rng, |subject| subject.h.sqrt()).ok();
        let region = choose_region(subject.map(|subject| subject.mapped(UNIT, bounds)), bounds, tile, rng);
        let tilt = Tilt::draw(size, rng);

        let place = |rect: &Rect| tilt.place(rect.mapped(UNIT, bounds), region, size);
        let mut labels = Labels::default();
        labels.ignored.extend(scene.labels.ignored.iter().map(|rect| place(rect).intersection(tile)));
        for person in scene.labels.people.iter().map(place) {
            let clear = person.h >= MIN_HEIGHT && person.share_in(tile) >= MIN_SHARE;
            let list = if clear { &mut labels.people } else { &mut labels.ignored };
            list.push(person.intersection(tile));
        }
        labels.ignored.retain(|rect| rect.area() > 0.0);
        Ok((tilt.show(photo.picture(), region, size), labels))
    }
}

/// Each tile's `[top, left]` and size.
fn tiles(corner: [usize; 2], size: [usize; 2], rng: &mut StdRng) -> Vec<([usize; 2], [usize; 2])> {
    // People are tall, so tiles tend to be too.
    let axis = usize::from(3 * size[1] > 2 * size[0]);
    if size[axis] < 2 * MIN_TILE || !rng.random_bool(SPLIT) {
        return vec![(corner, size)];
    }
    let cut = rng.random_range(MIN_TILE..=size[axis] - MIN_TILE);
    let mut first_size = size;
    let mut second_size = size;
    let mut second_corner = corner;
    first_size[axis] = cut;
    second_size[axis] -= cut;
    second_corner[axis] += cut;
    [tiles(corner, first_size, rng), tiles(second_corner, second_size, rng)].concat()
}

/// The part of the photo to show in `tile`: around `subject`, or anywhere if there is none.
fn choose_region(subject: Option<Rect>, photo: Rect, tile: Rect, rng: &mut StdRng) -> Rect {
    // Any smaller, and much of the tile would be a grey margin, which no camera has.
    let filling = 0.85 * (tile.w / photo.w).max(tile.h / photo.h);
    let (least, most) = match subject {
        Some(subject) => (LEAST_SUBJECT / subject.h, (GREATEST_SUBJECT * tile.h / subject.h).min(MAX_ENLARGEMENT)),
        None => (0.0, 450.0 / photo.h),
    };
    let least = least.min(most).max(filling);
    let scale = least * (most.max(least) / least).powf(rng.random());
    let w = tile.w / scale * factor(rng, 1.25);
    let h = tile.h / scale;

    let [x, y] = subject.map_or_else(|| [photo.w * rng.random::<f32>(), photo.h * rng.random::<f32>()], Rect::centre);
    let mut start_around = |centre: f32, length: f32, whole: f32| {
        let slack = whole - length;
        (centre - length * rng.random_range(0.15..0.85)).clamp(slack.min(0.0), slack.max(0.0))
    };
    let mut region = Rect::new(start_around(x, w, photo.w), start_around(y, h, photo.h), w, h);
    if let Some(subject) = subject.filter(|_| rng.random_bool(HALF_HIDDEN)) {
        region.y = subject.y + subject.h * rng.random_range(0.3..0.7) - h;
    }
    region
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use reidd_kernels::grid;

    #[test]
    fn tiles_cover_each_pixel_once() {
        for seed in 0..20 {
            let tiles = tiles([0, 0], [192, 320], &mut StdRng::seed_from_u64(seed));
            let mut covered = vec![0; 192 * 320];
            for ([top, left], size) in tiles {
                assert!(size.iter().all(|&side| side >= MIN_TILE));
                for (y, x) in grid(size) {
                    covered[(top + y) * 320 + left + x] += 1;
                }
            }
            assert!(covered.iter().all(|&count| count == 1));
        }
    }
}
