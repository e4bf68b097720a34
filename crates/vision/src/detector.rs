//! Finds people in a picture.

use super::backend::Backend;
use super::nms::{Boxes, non_maximum_suppression};
use super::outside::{OutsideDetector, OutsideModel};
use super::picture::Picture;
use crate::nn::detector::{self, Cell, STRIDE, ScoreScale};
use crate::nn::{Runtime, Weights};
use anyhow::Result;
use reidd_core::domain::{Detection, Rect};

/// The network sees a picture at this share of its size, within these heights and this width. So pictures over 1080p
/// keep more of their distant people.
const USUAL_SCALE: f32 = 0.296;
const HEIGHTS: [f32; 2] = [detector::FRAME[0] as f32, 540.0];
const MAX_WIDTH: f32 = 1280.0;
const MIN_SCORE: f32 = 0.05;

pub struct Detector(Engine);

enum Engine {
    Own(Backend, ScoreScale),
    Outside(OutsideDetector),
}

impl Detector {
    pub fn built_in_weights() -> Result<Weights> {
        Weights::from_bytes(include_bytes!("../../../weights/detector.safetensors"))
    }

    pub fn new(weights: &Weights, runtime: &Runtime) -> Result<Self> {
        let backend = Backend::new(detector::graph(weights)?, weights, runtime, false)?;
        Ok(Self(Engine::Own(backend, ScoreScale::of(weights))))
    }

    pub fn outside(model: &OutsideModel) -> Result<Self> {
        Ok(Self(Engine::Outside(OutsideDetector::open(model)?)))
    }

    /// Whether calls from many threads are joined, and cost little more than one.
    pub fn is_batched(&self) -> bool {
        matches!(&self.0, Engine::Own(backend, _) if backend.is_batched())
    }

    /// If not, small regions save nothing: the network has one size, or only those of one size share a batch.
    pub fn takes_any_size(&self) -> bool {
        match &self.0 {
            Engine::Own(..) => !self.is_batched(),
            Engine::Outside(model) => model.takes_any_size(),
        }
    }

    /// Network pixels for each source pixel at which `detect` sees a picture of `[height, width]`.
    pub fn default_scale(&self, size: [usize; 2]) -> f32 {
        let [height, width] = size.map(|side| side as f32);
        match &self.0 {
            Engine::Own(..) => USUAL_SCALE.clamp(HEIGHTS[0] / height, HEIGHTS[1] / height).min(MAX_WIDTH / width),
            Engine::Outside(model) => model.fitting_scale([height, width]),
        }
    }

    /// Boxes in the picture's pixels, best first.
    pub fn detect(&self, picture: Picture) -> Result<Vec<Detection>> {
        self.detect_region(picture, picture.bounds(), self.default_scale(picture.size()))
    }

    /// Looks only at `region`, with `scale` network pixels for each source pixel. The cost goes with the scaled area.
    /// Boxes are in the picture's pixels and cut to the region, best first.
    pub fn detect_region(&self, picture: Picture, region: Rect, scale: f32) -> Result<Vec<Detection>> {
        let region = region.intersection(picture.bounds());
        if region.area() <= 0.0 {
            return Ok(Vec::new());
        }
        let mut found = match &self.0 {
            Engine::Own(model, scores) => candidates(model, *scores, picture, region, scale)?,
            Engine::Outside(model) => model.candidates(picture, region, scale, MIN_SCORE)?,
        };
        for found in found.iter_mut() {
            found.rect = found.rect.intersection(region);
        }
        found.retain(|found| found.rect.area() > 0.0);
        Ok(non_maximum_suppression(found, Boxes::Voted))
    }
}

fn candidates(
    model: &Backend,
    scores: ScoreScale,
    picture: Picture,
    region: Rect,
    scale: f32,
) -> Result<Vec<Detection>> {
    let size = [region.h, region.w].map(|side| ((side * scale / STRIDE as f32).round() as usize).max(1) * STRIDE);
    let output = model.run([(picture, region)], size)?;
    let likely = Cell::all(&output, size[1] / STRIDE).filter(|&cell| scores.score(cell) >= MIN_SCORE);
    let place =
        |cell: Cell| Detection { rect: cell.rect().mapped(Rect::of_size(size), region), score: scores.score(cell) };
    Ok(likely.map(place).collect())
}
