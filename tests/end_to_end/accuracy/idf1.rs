//! IDF1 (Ristani et al., 2016): the share of boxes that are right when each person is paired with one id.

use super::labels::Row;
use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;
use reidd_core::domain::Rect;
use std::collections::{BTreeSet, HashMap};

const MATCHING_IOU: f32 = 0.5;

/// Counts over any number of cameras, which share their ids.
#[derive(Default)]
pub struct Idf1 {
    true_boxes: usize,
    found_boxes: usize,
    /// By person and id.
    matching_boxes: HashMap<(u64, u64), i64>,
}

fn matches(a: &Row, b: &Row) -> bool {
    a.frame == b.frame && a.rect.iou(b.rect) >= MATCHING_IOU
}

impl Idf1 {
    /// It is no fault to miss the `optional` boxes, nor to find them.
    pub fn add_camera(&mut self, required: &[Row], optional: &[Row], found: &[Row]) {
        self.true_boxes += required.len();
        let mut required_by_frame: HashMap<u32, Vec<&Row>> = HashMap::new();
        for row in required {
            required_by_frame.entry(row.frame).or_default().push(row);
        }
        for row in found {
            let in_frame = required_by_frame.get(&row.frame).into_iter().flatten();
            let people: Vec<_> = in_frame.filter(|label| matches(label, row)).map(|label| label.person).collect();
            if people.is_empty() && optional.iter().any(|label| matches(label, row)) {
                continue;
            }
            self.found_boxes += 1;
            for person in people {
                *self.matching_boxes.entry((person, row.person)).or_default() += 1;
            }
        }
    }

    pub fn percent(&self) -> f32 {
        let (people, ids): (BTreeSet<u64>, BTreeSet<u64>) = self.matching_boxes.keys().copied().unzip();
        // The assignment needs a column for every row.
        let mut weights = Matrix::new(people.len(), ids.len().max(people.len()), 0);
        for (row, &person) in people.iter().enumerate() {
            for (column, &id) in ids.iter().enumerate() {
                weights[(row, column)] = self.matching_boxes.get(&(person, id)).copied().unwrap_or(0);
            }
        }
        let (right, _) = kuhn_munkres(&weights);
        200.0 * right as f32 / (self.true_boxes + self.found_boxes) as f32
    }
}

#[test]
fn each_person_is_paired_with_the_id_that_is_best_overall() {
    let rows = |person, frames: std::ops::Range<u32>| -> Vec<_> {
        frames.map(|frame| Row { frame, person, rect: Rect::new(0.0, 0.0, 10.0, 20.0) }).collect()
    };
    let mut score = Idf1::default();
    score.add_camera(&rows(1, 0..9), &[], &[rows(7, 0..5), rows(8, 5..9)].concat());
    score.add_camera(&rows(2, 0..4), &rows(2, 4..6), &rows(7, 0..8));
    // Pairing 1 with 7 would get five boxes right. Of the 17 found, two are optional.
    assert_eq!(score.percent(), 200.0 * 8.0 / (13.0 + 15.0));
}
