//! What the detector is shown.

use super::augment::{self, Lighting, factor};
use super::detector_loss;
use super::run::{make_batch, with_gradient};
use super::teacher::{CACHED_CROPS, Teacher};
use super::tuning::Task;
use crate::data::scenes::{self, Labels, Scene};
use crate::eval::detection;
use anyhow::{Result, ensure};
use candle_core::{Tensor, Var};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{Rect, UNIT};
use reidd_vision::Detector;
use reidd_vision::nn::{Graph, Runtime, Weights, detector};
use std::path::PathBuf;

/// A batch's crop size, and the least and greatest height of the person that each crop is cut around. Small people
/// are cheaper to learn from small crops.
const FORMATS: [([usize; 2], [f32; 2]); 3] =
    [([128, 128], [14.0, 130.0]), ([192, 128], [28.0, 220.0]), ([256, 128], [50.0, 340.0])];
const LIGHTING: Lighting = Lighting { gamma: 1.6, exposure: 1.4, colour_cast: 1.12, saturation: 1.6, grey: 0.08 };
const MAX_ENLARGEMENT: f32 = 2.0;
/// People shorter than this in a crop, or with less of them in it, are not worth insisting on.
const MIN_HEIGHT: f32 = 11.0;
const MIN_SHARE: f32 = 0.3;
/// The share of crops that are cut from anywhere in any photo, to show what is not a person.
const BACKGROUND: f64 = 0.3;
/// The share of those that are cut around a hard negative, if there are any.
const HARD_NEGATIVES: f64 = 0.7;
/// The labels' weight beside a teacher's.
const LABEL_WEIGHT: f32 = 0.4;

pub struct DetectorTask {
    scenes: Vec<Scene>,
    /// Photos with more people are drawn more often.
    chooser: WeightedIndex<f32>,
    /// The scenes that have some.
    with_hard_negatives: Vec<usize>,
    held_out: Vec<Scene>,
    pixels_in_batch: usize,
    teacher: Option<Teacher>,
}

impl DetectorTask {
    /// `batch` counts crops of the smallest format. People under `least_height` of their photo count neither way.
    pub fn new(
        folders: &[PathBuf],
        hold_out: f32,
        batch: usize,
        least_height: f32,
        teacher: Option<Teacher>,
    ) -> Result<Self> {
        let mut scenes = Vec::new();
        for folder in folders {
            scenes.extend(scenes::read(folder)?);
        }
        for Labels { people, ignored, .. } in scenes.iter_mut().map(|scene| &mut scene.labels) {
            ignored.extend(people.extract_if(.., |person| person.h < least_height));
        }
        scenes.shuffle(&mut StdRng::seed_from_u64(0));
        let held_out = scenes.drain(..(scenes.len() as f32 * hold_out) as usize).collect();
        ensure!(
            scenes.iter().any(|scene| !scene.labels.people.is_empty()),
            "the labels hold no people (class 0) of at least {least_height} of a photo's height"
        );
        let chooser = WeightedIndex::new(scenes.iter().map(|scene| (scene.labels.people.len() as f32).powf(0.7)))?;
        let with_hard_negatives =
            (0..scenes.len()).filter(|&index| !scenes[index].labels.hard_negatives.is_empty()).collect();
        Ok(Self {
            scenes,
            chooser,
            with_hard_negatives,
            held_out,
            teacher,
            pixels_in_batch: batch * FORMATS[0].0[0] * FORMATS[0].0[1],
        })
    }
}

/// The part of the photo to crop: around one of `people`, or anywhere if there are none.
fn choose_region(people: &[Rect], photo: Rect, canvas: Rect, [least, most]: [f32; 2], rng: &mut StdRng) -> Rect {
    // Tall people have the truest boxes, and can be shown at the most sizes.
    let person = people.choose_weighted(rng, |person| person.h).ok().map(|person| person.mapped(UNIT, photo));
    let (scale, centre) = match person {
        Some(person) => {
            let most = most.min(person.h * MAX_ENLARGEMENT);
            (least.min(most) * (most / least.min(most)).powf(rng.random()) / person.h, person.centre())
        }
        None => (
            (280.0 * factor(rng, 1.6)).max(canvas.h) / photo.h,
            [photo.w * rng.random::<f32>(), photo.h * rng.random::<f32>()],
        ),
    };
    let w = canvas.w / scale * factor(rng, 1.2);
    let h = canvas.h / scale;
    let mut place = |centre: f32, length: f32, whole: f32| {
        let start = centre - length * rng.random_range(0.15..0.85);
        // Mostly keep grey margins out, which no camera has; but people must also be seen cut by an edge.
        let slack = whole - length;
        if rng.random_bool(0.85) { start.clamp(slack.min(0.0), slack.max(0.0)) } else { start }
    };
    Rect::new(place(centre[0], w, photo.w), place(centre[1], h, photo.h), w, h)
}

/// A crop's labels, and a teacher's cells, which are empty if there is no teacher.
type Truth = (Labels, Vec<f32>);

fn augmented(
    task: &DetectorTask,
    (size, heights): ([usize; 2], [f32; 2]),
    rng: &mut StdRng,
) -> Result<(Vec<u8>, Truth)> {
    let crop_key = if task.teacher.is_some() { rng.random_range(0..CACHED_CROPS) } else { rng.random() };
    let framing = &mut StdRng::seed_from_u64(crop_key ^ (size[0] as u64) << 32);
    let (scene, subjects) = if framing.random_bool(BACKGROUND) {
        match task.with_hard_negatives.choose(framing).filter(|_| framing.random_bool(HARD_NEGATIVES)) {
            Some(&index) => (&task.scenes[index], &task.scenes[index].labels.hard_negatives[..]),
            None => (&task.scenes[framing.random_range(0..task.scenes.len())], &[][..]),
        }
    } else {
        let scene = &task.scenes[task.chooser.sample(framing)];
        (scene, &scene.labels.people[..])
    };
    let photo = scene.photo.get()?;
    let bounds = photo.picture().bounds();
    let canvas = Rect::of_size(size);
    let mirrored = rng.random_bool(0.5);
    let region = choose_region(subjects, bounds, canvas, heights, framing);
    let mut image = photo.picture().sample(region, size);
    let teacher_output =
        task.teacher.as_ref().map_or(Ok(Vec::new()), |teacher| teacher.cells((size, crop_key), &image, mirrored))?;
    if mirrored {
        augment::mirror(&mut image, size[1]);
    }
    if rng.random_bool(0.15) {
        image = augment::coarsen(&image, size, rng.random_range(0.5..0.9));
    }
    LIGHTING.apply(&mut image, rng);

    let place = |rect: &Rect| {
        let rect = rect.mapped(UNIT, bounds).mapped(region, canvas);
        if mirrored { Rect { x: canvas.w - rect.right(), ..rect } } else { rect }
    };
    let mut labels = Labels { ignored: scene.labels.ignored.iter().map(place).collect(), ..Labels::default() };
    for person in scene.labels.people.iter().map(place) {
        let clear = person.h >= MIN_HEIGHT && person.share_in(canvas) >= MIN_SHARE;
        let list = if clear { &mut labels.people } else { &mut labels.ignored };
        list.push(person.intersection(canvas));
    }
    Ok((image, (labels, teacher_output)))
}

impl Task for DetectorTask {
    const NAME: &str = "detector";
    type Truth = Truth;

    fn graph(&self, weights: &Weights) -> Result<Graph> {
        detector::graph(weights)
    }

    fn extra_variables(&self) -> Vec<(&str, &Var)> {
        Vec::new()
    }

    fn batch(&self, _step: u32, rng: &mut StdRng) -> Result<(Tensor, Vec<Self::Truth>)> {
        let format @ (size, _) = FORMATS[rng.random_range(0..FORMATS.len())];
        let count = (self.pixels_in_batch / (size[0] * size[1])).max(1);
        make_batch(rng, count, size, |_, rng| augmented(self, format, rng))
    }

    fn loss(&self, output: &Tensor, truth: &[Self::Truth]) -> Result<(f32, Tensor)> {
        let values = output.flatten_all()?.to_vec1()?;
        let (labels, teacher_output) = truth.iter().cloned().unzip::<_, _, Vec<_>, Vec<_>>();
        let (mut loss, mut grads) = detector_loss::loss(&values, output.dim(2)?, &labels);
        if self.teacher.is_some() {
            let (distillation, more) = detector_loss::distillation_loss(&values, &teacher_output.concat());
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
