//! Object detectors, of which only the people are kept.

use super::layout::{Layout, STRIDES};
use super::onnx::Provider;
use super::test_card::TestCard;
use super::{Engine, MAX_SIDE, Model, Output, OutsideModel, Scaling, ShapeProfile};
use crate::{Boxes, Picture, non_maximum_suppression};
use anyhow::{Result, bail, ensure};
use log::{info, warn};
use reidd_core::domain::{Detection, Rect};

/// A model of free size sees a picture's longer side at this length.
const DEFAULT_SIDE: usize = 640;
/// TensorRT keeps memory for the largest input that it may be given.
const TENSORRT_MAX_SIDE: usize = 1280;
/// The margin that the YOLO families are trained with.
const GREY: u8 = 114;
/// On the test card: the least score and pixels of height that count, and the overlap that finds a person.
const TRIAL_SCORE: f32 = 0.1;
const TRIAL_HEIGHT: f32 = 8.0;
const TRIAL_IOU: f32 = 0.5;

pub struct OutsideDetector {
    model: Model,
    layout: Layout,
    scaling: Scaling,
    /// The greatest `[height, width]` that it is given.
    max_size: [usize; 2],
}

impl OutsideDetector {
    /// Refuses a model that finds nobody on the test card, unless its scaling is stated.
    pub fn open(file: &OutsideModel) -> Result<Self> {
        let profile = ShapeProfile {
            least: [1, STRIDES[2], STRIDES[2]],
            usual: [1, DEFAULT_SIDE / 2, DEFAULT_SIDE / 2],
            most: [1, TENSORRT_MAX_SIDE, TENSORRT_MAX_SIDE],
        };
        let model = Model::open(file, profile)?;
        let on_tensorrt = matches!(model.engine, Engine::Onnx(_)) && file.runtimes.onnx_provider == Provider::Tensorrt;
        let max_size = model.input.size().unwrap_or([if on_tensorrt { TENSORRT_MAX_SIDE } else { MAX_SIDE }; 2]);
        let canvas = model.input.size().unwrap_or([DEFAULT_SIDE / 2; 2]);
        // From 0 to 1, which saturates no model whatever its scaling.
        let count = 3 * canvas[0] * canvas[1];
        let ramp = (0..count).map(|index| index as f32 / count as f32).collect();
        let layout = Layout::of(&model.run(ramp, canvas)?, canvas)?;
        let candidates = file.scaling.map_or(layout.usual_scalings().to_vec(), |stated| vec![stated]);
        let mut detector = Self { model, layout, scaling: candidates[0], max_size };

        let card = TestCard::first_view();
        let (scaling, agreement) = Scaling::by_trial(&candidates, |scaling| {
            detector.scaling = scaling;
            Ok(detector.try_on(&card)?.map_or(f32::NAN, |found| agreement(&found, &card.people)))
        })?;
        detector.scaling = scaling;
        let name = file.path.display();
        ensure!(!agreement.is_nan(), "its output is NaN on a test picture; export it again");
        if agreement > 0.0 {
            if scaling != candidates[0] {
                info!("{name}: a trial shows that it takes {scaling}, not {}", candidates[0]);
            }
        } else if file.scaling.is_none() && detector.try_on(&card)?.is_some_and(|found| found.is_empty()) {
            bail!(
                "it finds nobody in a test picture of four people; check that it has the class for a person where \
                 the manual says, or state the scaling of its input to use it all the same"
            );
        } else {
            warn!("{name} does not find the people in a test picture; see what it finds with `reidd detect`");
        }
        Ok(detector)
    }

    /// One box for each person, or `None` if the output has a NaN.
    fn try_on(&self, card: &TestCard) -> Result<Option<Vec<Detection>>> {
        let bounds = card.picture().bounds();
        let run = self.run(card.picture(), bounds, self.fitting_scale([bounds.h, bounds.w]))?;
        if run.output.values.iter().any(|value| value.is_nan()) {
            return Ok(None);
        }
        let mut found = self.people(&run, bounds, TRIAL_SCORE);
        found.retain(|found| found.rect.h >= TRIAL_HEIGHT);
        Ok(Some(non_maximum_suppression(found, Boxes::Best)))
    }

    pub fn takes_any_size(&self) -> bool {
        self.model.input.size().is_none()
    }

    /// The scale that fits an image of `[height, width]` into the model's input.
    pub fn fitting_scale(&self, [height, width]: [f32; 2]) -> f32 {
        let [rows, columns] = self.model.input.size().unwrap_or([DEFAULT_SIDE; 2]);
        (rows as f32 / height).min(columns as f32 / width)
    }

    /// Every box that scores `min_score` or more, in the picture's pixels.
    pub fn candidates(&self, picture: Picture, region: Rect, scale: f32, min_score: f32) -> Result<Vec<Detection>> {
        Ok(self.people(&self.run(picture, region, scale)?, region, min_score))
    }

    fn run(&self, picture: Picture, region: Rect, scale: f32) -> Result<Run> {
        let sides = [region.h, region.w];
        let scale = if self.takes_any_size() { scale } else { self.fitting_scale(sides) };
        let size = match self.model.input.size() {
            // SSD learns from pictures that are stretched to fill its input.
            Some(fixed) if self.layout == Layout::Ssd => fixed,
            _ => [0, 1].map(|axis| ((sides[axis] * scale).round() as usize).clamp(1, self.max_size[axis])),
        };
        let canvas = self.model.input.size().unwrap_or(size.map(|side| side.next_multiple_of(STRIDES[2])));
        let mut planes = Vec::new();
        self.scaling.append(&picture.sample(region, size), size[1], canvas, GREY, &mut planes);
        let output = self.model.run(planes, canvas)?;
        ensure!(self.layout.fits(&output, canvas), "its output is {:?} for an input of {canvas:?}", output.shape);
        Ok(Run { output, size, canvas })
    }

    fn people(&self, run: &Run, region: Rect, min_score: f32) -> Vec<Detection> {
        let found = self.layout.people(&run.output, run.canvas, min_score).into_iter();
        let placed = found.map(|Detection { rect, score }| Detection {
            rect: rect.mapped(Rect::of_size(run.size), region),
            score: score.min(1.0),
        });
        placed.filter(|found| found.rect.edges().iter().all(|edge| edge.is_finite())).collect()
    }
}

/// The output for a region that was scaled to `size`, at the top left of an input of `canvas`.
struct Run {
    output: Output,
    size: [usize; 2],
    canvas: [usize; 2],
}

/// From 0 to 1: the scores with which the people were found, diluted by those of any other boxes.
fn agreement(found: &[Detection], people: &[Rect]) -> f32 {
    let best_score = |&person: &Rect| {
        found.iter().filter(|found| found.rect.iou(person) >= TRIAL_IOU).map(|found| found.score).fold(0.0, f32::max)
    };
    let right: f32 = people.iter().map(best_score).sum();
    let all: f32 = found.iter().map(|found| found.score).sum();
    right / (people.len() as f32 + (all - right).max(0.0))
}
