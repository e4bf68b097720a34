//! Average precision at an overlap of one half.

use crate::data::scenes::{Labels, Scene};
use crate::domain::{Detection, UNIT};
use crate::vision::{Detector, Photo};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use std::fmt;

const LEAST_IOU: f32 = 0.5;

#[derive(Debug, Serialize)]
pub struct Precision {
    pub photos: usize,
    pub people: usize,
    /// A percentage.
    pub ap50: f32,
}

impl fmt::Display for Precision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "AP50 {:.1} ({} people in {} photos)", self.ap50, self.people, self.photos)
    }
}

pub fn score(detector: &Detector, scenes: &[Scene]) -> Result<Precision> {
    let judged = scenes.par_iter().map(|scene| {
        let photo = Photo::read(&scene.photo.path)?;
        let mut found = detector.detect(photo.picture())?;
        found.iter_mut().for_each(|found| found.rect = found.rect.mapped(photo.picture().bounds(), UNIT));
        Ok(judge(&found, &scene.labels))
    });
    let people = scenes.iter().map(|scene| scene.labels.people.len()).sum();
    ensure!(people > 0, "the labels hold no people (class 0)");
    let verdicts = judged.collect::<Result<Vec<_>>>()?.concat();
    Ok(Precision { photos: scenes.len(), people, ap50: 100.0 * average_precision(verdicts, people) })
}

/// Each detection's score and whether it is right. `found` is best first.
fn judge(found: &[Detection], labels: &Labels) -> Vec<(f32, bool)> {
    let mut unfound = labels.people.clone();
    let verdicts = found.iter().filter_map(|found| {
        let overlaps = unfound.iter().map(|person| person.iou(found.rect)).enumerate();
        match overlaps.filter(|(_, iou)| *iou >= LEAST_IOU).max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((index, _)) => {
                unfound.swap_remove(index);
                Some((found.score, true))
            }
            None => {
                labels.doubtful.iter().all(|doubt| doubt.iou(found.rect) < LEAST_IOU).then_some((found.score, false))
            }
        }
    });
    verdicts.collect()
}

/// The area under the precision envelope.
fn average_precision(mut verdicts: Vec<(f32, bool)>, people: usize) -> f32 {
    verdicts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let hits: Vec<u32> = (1..).zip(verdicts).filter_map(|(rank, (_, right))| right.then_some(rank)).collect();
    let envelope = hits.iter().enumerate().rev().scan(0f32, |best, (index, &rank)| {
        *best = best.max((index + 1) as f32 / rank as f32);
        Some(*best)
    });
    envelope.sum::<f32>() / people as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Rect;

    #[test]
    fn duplicates_are_wrong_and_doubts_do_not_count() {
        let at = |x| Rect::new(x, 0.0, 1.0, 1.0);
        let labels = Labels { people: vec![at(0.0), at(2.0), at(4.0), at(6.0)], doubtful: vec![at(8.0)] };
        let found = [(0.0, 0.9), (0.1, 0.8), (8.0, 0.7), (2.0, 0.6), (4.0, 0.5)]
            .map(|(x, score)| Detection { rect: at(x), score });
        assert_eq!(average_precision(judge(&found, &labels), 4), (1.0 + 0.75 + 0.75) / 4.0);
    }
}
