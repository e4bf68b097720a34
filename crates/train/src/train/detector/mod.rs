//! Training the detector.

mod loss;
mod mosaic;
mod teacher;
mod tilt;

pub use teacher::Teacher;

use super::augment::{self, Lighting};
use super::run::{make_batch, with_gradient};
use super::tuning::Task;
use crate::data::scenes::{self, Labels, Scene};
use crate::eval::detection;
use anyhow::{Context, Result};
use candle_core::{Tensor, Var};
use mosaic::Mosaics;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use reidd_vision::Detector;
use reidd_vision::nn::{Graph, Runtime, Weights, detector};
use std::path::PathBuf;
use teacher::CACHED_MOSAICS;

/// `[height, width]` of a batch's mosaics. The daemon shows the network regions of every shape.
const FORMATS: [[usize; 2]; 3] = [[256, 256], [320, 192], [192, 320]];
/// `--batch` counts crops of this many pixels.
const CROP_PIXELS: usize = 128 * 128;
const LIGHTING: Lighting = Lighting { gamma: 1.6, exposure: 1.4, colour_cast: 1.12, saturation: 1.6, grey: 0.12 };
/// The labels' weight beside a teacher's.
const LABEL_WEIGHT: f32 = 0.4;

pub struct DetectorTask {
    mosaics: Mosaics,
    held_out: Vec<Scene>,
    pixels_in_batch: usize,
    teacher: Option<Teacher>,
}

/// A mosaic's labels, and a teacher's cells, which are empty if there is no teacher.
type Truth = (Labels, Vec<f32>);

impl DetectorTask {
    /// People under `least_height` of their photo count neither way.
    pub fn new(
        folders: &[PathBuf],
        hold_out: f32,
        batch: usize,
        least_height: f32,
        teacher: Option<Teacher>,
    ) -> Result<Self> {
        let mut rng = StdRng::seed_from_u64(0);
        let mut sets = Vec::new();
        let mut held_out = Vec::new();
        for folder in folders {
            let mut scenes = scenes::read(folder)?;
            for Labels { people, ignored, .. } in scenes.iter_mut().map(|scene| &mut scene.labels) {
                ignored.extend(people.extract_if(.., |person| person.h < least_height));
            }
            scenes.shuffle(&mut rng);
            held_out.extend(scenes.drain(..(scenes.len() as f32 * hold_out) as usize));
            sets.push(scenes);
        }
        let mosaics = Mosaics::new(sets).with_context(|| {
            format!("the labels hold no people (class 0) of at least {least_height} of a photo's height")
        })?;
        Ok(Self { mosaics, held_out, teacher, pixels_in_batch: batch * CROP_PIXELS })
    }

    fn example(&self, size: [usize; 2], rng: &mut StdRng) -> Result<(Vec<u8>, Truth)> {
        let number = if self.teacher.is_some() { rng.random_range(0..CACHED_MOSAICS) } else { rng.random() };
        let (mut image, mut labels) =
            self.mosaics.draw(size, &mut StdRng::seed_from_u64(number ^ (size[0] as u64) << 32))?;
        let mirrored = rng.random_bool(0.5);
        let teacher_output = match &self.teacher {
            Some(teacher) => teacher.cells((size, number), &image, mirrored)?,
            None => Vec::new(),
        };
        if mirrored {
            augment::mirror(&mut image, size[1]);
            for rect in labels.people.iter_mut().chain(&mut labels.ignored) {
                rect.x = size[1] as f32 - rect.right();
            }
        }
        Ok((through_a_cheap_camera(image, size, rng)?, (labels, teacher_output)))
    }
}

fn through_a_cheap_camera(mut image: Vec<u8>, size: [usize; 2], rng: &mut StdRng) -> Result<Vec<u8>> {
    if rng.random_bool(0.3) {
        image = augment::coarsen(&image, size, rng.random_range(0.35..0.9));
    }
    LIGHTING.apply(&mut image, rng);
    if rng.random_bool(0.12) {
        augment::add_noise(&mut image, rng.random_range(4..20), rng);
    }
    if rng.random_bool(0.25) {
        image = augment::compress(&image, size, rng.random_range(15..70))?;
    }
    Ok(image)
}

impl Task for DetectorTask {
    const NAME: &str = "detector";
    type Truth = Truth;

    fn graph(&self, weights: &Weights) -> Result<Graph> {
        detector::graph(weights)
    }

    fn constants(&self) -> Result<Weights> {
        detector::constants()
    }

    fn extra_variables(&self) -> Vec<(&str, &Var)> {
        Vec::new()
    }

    fn batch(&self, _step: u32, rng: &mut StdRng) -> Result<(Tensor, Vec<Self::Truth>)> {
        let size = FORMATS[rng.random_range(0..FORMATS.len())];
        let count = (self.pixels_in_batch / (size[0] * size[1])).max(1);
        make_batch(rng, count, size, |_, rng| self.example(size, rng))
    }

    fn loss(&self, output: &Tensor, truth: &[Self::Truth]) -> Result<(f32, Tensor)> {
        let values = output.flatten_all()?.to_vec1()?;
        let (labels, teacher_output) = truth.iter().cloned().unzip::<_, _, Vec<_>, Vec<_>>();
        let (mut loss, mut grads) = loss::loss(&values, output.dim(2)?, &labels);
        if self.teacher.is_some() {
            let (distillation, more) = loss::distillation_loss(&values, &teacher_output.concat());
            loss = LABEL_WEIGHT * loss + distillation;
            for (grad, more) in grads.iter_mut().zip(more) {
                *grad = LABEL_WEIGHT * *grad + more;
            }
        }
        Ok((loss, with_gradient(output, grads)?))
    }

    fn validate(&self, weights: &Weights) -> Result<Option<String>> {
        if self.held_out.iter().all(|scene| scene.labels.people.is_empty()) {
            return Ok(None);
        }
        Ok(Some(detection::score(&Detector::new(weights, &Runtime::Int8)?, &self.held_out)?.to_string()))
    }
}
