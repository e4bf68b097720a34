//! Finds people in a picture.

use super::picture::Picture;
use crate::domain::{Detection, Rect};
use crate::nn::detector::{self, Cell, STRIDE};
use crate::nn::{Model, Runtime, Weights};
use anyhow::Result;

/// The network sees every picture at this height, unless that makes it wider than `MAX_WIDTH`.
const HEIGHT: f32 = 288.0;
const MAX_WIDTH: f32 = 4.0 * HEIGHT;
const LEAST_SCORE: f32 = 0.05;
const MAX_CANDIDATES: usize = 3000;
const MAX_PEOPLE: usize = 300;
/// Boxes that overlap more than this are one person, and more than `VOTING_IOU` are averaged.
const SAME_PERSON_IOU: f32 = 0.55;
const VOTING_IOU: f32 = 0.7;

pub struct Detector(Model);

impl Detector {
    pub fn built_in_weights() -> Result<Weights> {
        Weights::from_bytes(include_bytes!("../../weights/detector.safetensors"))
    }

    pub fn new(weights: &Weights, runtime: &Runtime) -> Result<Self> {
        Ok(Self(Model::new(detector::graph(), weights, runtime)?))
    }

    /// Boxes in the picture's pixels, best first.
    pub fn detect(&self, picture: Picture) -> Result<Vec<Detection>> {
        let bounds = picture.bounds();
        let scale = (HEIGHT / bounds.h).min(MAX_WIDTH / bounds.w);
        let size = [bounds.h, bounds.w].map(|side| ((side * scale / STRIDE as f32).round() as usize).max(1) * STRIDE);
        let output = self.0.run(picture.sample(bounds, size), size)?;
        let likely = Cell::all(&output, size[1] / STRIDE).filter(|cell| cell.score() >= LEAST_SCORE);
        let placed = likely.map(|cell| Detection {
            rect: cell.rect().mapped(Rect::of_size(size), bounds).intersection(bounds),
            score: cell.score(),
        });
        Ok(suppress_duplicates(placed.filter(|found| found.rect.area() > 0.0).collect()))
    }
}

fn suppress_duplicates(mut candidates: Vec<Detection>) -> Vec<Detection> {
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates.truncate(MAX_CANDIDATES);
    let mut people = Vec::new();
    while let Some(&best) = candidates.first().filter(|_| people.len() < MAX_PEOPLE) {
        let (mut rect, mut votes) = (best.rect, 0.0);
        for other in candidates.extract_if(.., |other| *other == best || other.rect.iou(best.rect) > SAME_PERSON_IOU) {
            if other.rect.iou(best.rect) > VOTING_IOU {
                votes += other.score;
                rect = rect.towards(other.rect, other.score / votes);
            }
        }
        people.push(Detection { rect, ..best });
    }
    people
}
