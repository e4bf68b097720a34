//! A detector's average precision, and its false people.

use crate::data::scenes::{Labels, Scene};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use reidd_core::domain::{Detection, UNIT};
use reidd_vision::{Detector, Photo};
use serde::Serialize;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// COCO's overlaps, in twentieths.
const IOU_THRESHOLDS: Range<u8> = 10..20;

#[derive(Debug, Serialize)]
pub struct AveragePrecision {
    pub photos: usize,
    pub people: usize,
    /// Percentages: at an overlap of one half, and the mean over 0.5 to 0.95.
    pub ap50: f32,
    pub ap: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nobody: Option<FalsePeople>,
    /// The scores of the right detections at an overlap of one half, best first.
    #[serde(skip)]
    hits: Vec<f32>,
}

#[derive(Debug, Serialize)]
pub struct FalsePeople {
    pub photos: usize,
    pub least_score: f32,
    pub false_people: usize,
}

impl fmt::Display for AveragePrecision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "AP50 {:.1}, AP {:.1} ({} people in {} photos)", self.ap50, self.ap, self.people, self.photos)?;
        let Some(FalsePeople { photos, least_score, false_people }) = self.nobody else { return Ok(()) };
        write!(out, "\n{false_people} false people in {photos} photos of nobody, from a score of {least_score:.2}")
    }
}

impl AveragePrecision {
    /// Counts from the score that finds a share `recall` of the labelled people.
    pub fn count_false_people(&mut self, detector: &Detector, photos: &[PathBuf], recall: f32) -> Result<()> {
        let least_score = *self.hits.get((recall * self.people as f32) as usize).with_context(|| {
            format!("the detector finds only {} of the {} people; lower --recall", self.hits.len(), self.people)
        })?;
        let count = |photo: &PathBuf| {
            anyhow::Ok(detect(detector, photo)?.iter().filter(|found| found.score >= least_score).count())
        };
        let false_people = photos.par_iter().map(count).sum::<Result<_>>()?;
        self.nobody = Some(FalsePeople { photos: photos.len(), least_score, false_people });
        Ok(())
    }
}

/// In fractions of the photo.
fn detect(detector: &Detector, path: &Path) -> Result<Vec<Detection>> {
    let photo = Photo::read(path)?;
    let mut found = detector.detect(photo.picture())?;
    for found in found.iter_mut() {
        found.rect = found.rect.mapped(photo.picture().bounds(), UNIT);
    }
    Ok(found)
}

pub fn score(detector: &Detector, scenes: &[Scene]) -> Result<AveragePrecision> {
    let people = scenes.iter().map(|scene| scene.labels.people.len()).sum();
    ensure!(people > 0, "the labels hold no people (class 0)");
    let found = scenes.par_iter().map(|scene| detect(detector, &scene.photo.path)).collect::<Result<Vec<_>>>()?;
    let matches = |overlap: u8| -> Vec<_> {
        found
            .iter()
            .zip(scenes)
            .flat_map(|(found, scene)| match_to_labels(found, &scene.labels, f32::from(overlap) / 20.0))
            .collect()
    };
    let precisions: Vec<_> =
        IOU_THRESHOLDS.map(|overlap| 100.0 * average_precision(matches(overlap), people)).collect();
    let mut hits: Vec<_> =
        matches(IOU_THRESHOLDS.start).into_iter().filter_map(|(score, right)| right.then_some(score)).collect();
    hits.sort_by(|a, b| b.total_cmp(a));
    let ap = precisions.iter().sum::<f32>() / precisions.len() as f32;
    Ok(AveragePrecision { photos: scenes.len(), people, ap50: precisions[0], ap, nobody: None, hits })
}

/// Each detection's score and whether it is right. `found` is best first.
fn match_to_labels(found: &[Detection], labels: &Labels, least_iou: f32) -> Vec<(f32, bool)> {
    let mut unfound = labels.people.clone();
    let matches = found.iter().filter_map(|found| {
        let overlaps = unfound.iter().map(|person| person.iou(found.rect)).enumerate();
        match overlaps.filter(|(_, iou)| *iou >= least_iou).max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((index, _)) => {
                unfound.swap_remove(index);
                Some((found.score, true))
            }
            None => {
                labels.ignored.iter().all(|ignored| ignored.iou(found.rect) < least_iou).then_some((found.score, false))
            }
        }
    });
    matches.collect()
}

/// The area under the precision envelope.
fn average_precision(mut matches: Vec<(f32, bool)>, people: usize) -> f32 {
    matches.sort_by(|a, b| b.0.total_cmp(&a.0));
    let hits: Vec<u32> = (1..).zip(matches).filter_map(|(rank, (_, right))| right.then_some(rank)).collect();
    let envelope = hits.iter().enumerate().rev().scan(0f32, |best, (index, &rank)| {
        *best = best.max((index + 1) as f32 / rank as f32);
        Some(*best)
    });
    // `sum` would make nothing -0.
    envelope.fold(0.0, |total, precision| total + precision) / people as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use reidd_core::domain::Rect;

    #[test]
    fn duplicates_are_wrong_and_doubts_do_not_count() {
        let at = |x| Rect::new(x, 0.0, 1.0, 1.0);
        let labels = Labels {
            people: vec![at(0.0), at(2.0), at(4.0), at(6.0)],
            ignored: vec![at(8.0)],
            hard_negatives: Vec::new(),
        };
        let found = [(0.0, 0.9), (0.1, 0.8), (8.0, 0.7), (2.0, 0.6), (4.0, 0.5)]
            .map(|(x, score)| Detection { rect: at(x), score });
        assert_eq!(average_precision(match_to_labels(&found, &labels, 0.5), 4), (1.0 + 0.75 + 0.75) / 4.0);
    }
}
