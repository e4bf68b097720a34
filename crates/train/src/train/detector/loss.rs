//! Task-aligned assignment, cross-entropy for scores and generalised IoU for boxes.

use crate::data::scenes::Labels;
use reidd_core::domain::Rect;
use reidd_vision::nn::detector::{CELL_VALUES, Cell, STRIDE};

/// A person is given this share of the cells inside them, within bounds. With a fixed number, a tall person's many
/// equally good cells would be mostly background, and their score low.
const SHARE_OF_CELLS: usize = 6;
const CELLS_FOR_EACH_PERSON: [usize; 2] = [5, 24];
const BOX_WEIGHT: f32 = 2.0;
/// A focal loss would need no such weight, but would crowd people's scores and furniture's together around 0.4.
const SCORE_WEIGHT: f32 = 0.5;

/// Cells that a teacher scores lower than this have no box worth copying.
const MIN_TEACHER_SCORE: f32 = 0.08;

#[derive(Clone, Copy)]
enum Assignment {
    Background,
    Ignored,
    /// Should give this box, with this score.
    Positive(Rect, f32),
}

/// A person is given to the cells inside them that already find them best.
fn assign(cells: &[Cell], labels: &Labels) -> Vec<Assignment> {
    let predictions: Vec<_> = cells.iter().map(|cell| cell.rect()).collect();
    let widened =
        |rect: Rect| Rect::around(rect.centre(), rect.w.max(1.2 * STRIDE as f32), rect.h.max(1.2 * STRIDE as f32));
    let assignment = |(cell, predicted): (&Cell, &Rect)| {
        let excused =
            |ignored: &Rect| widened(*ignored).contains(cell.centre) && predicted.share_in(widened(*ignored)) > 0.5;
        let duplicate = labels.people.iter().any(|person| person.iou(*predicted) > 0.4);
        if labels.ignored.iter().any(excused) && !duplicate { Assignment::Ignored } else { Assignment::Background }
    };
    let mut assignments: Vec<_> = cells.iter().zip(&predictions).map(assignment).collect();
    for &person in &labels.people {
        let inside = (0..cells.len()).filter(|&index| widened(person).contains(cells[index].centre));
        let mut best: Vec<_> =
            inside.map(|i| (cells[i].score().sqrt() * predictions[i].iou(person).powi(4) + 1e-12, i)).collect();
        best.sort_by(|a, b| b.0.total_cmp(&a.0));
        best.truncate((best.len() / SHARE_OF_CELLS).clamp(CELLS_FOR_EACH_PERSON[0], CELLS_FOR_EACH_PERSON[1]));
        let best_iou = best.iter().map(|&(_, index)| predictions[index].iou(person)).fold(0.1, f32::max);
        for &(alignment, index) in &best {
            let taken = matches!(assignments[index], Assignment::Positive(other, _) if predictions[index].iou(other) > predictions[index].iou(person));
            if !taken {
                assignments[index] = Assignment::Positive(person, best_iou * (alignment / best[0].0).sqrt());
            }
        }
    }
    assignments
}

/// With its gradient at the logit.
fn cross_entropy(cell: Cell, target: f32) -> (f32, f32) {
    let logit = cell.logit();
    (logit.max(0.0) + (-logit.abs()).exp().ln_1p() - target * logit, cell.score() - target)
}

/// One less the generalised IoU, and its gradient as each edge of `predicted` moves outwards.
fn generalised_iou(predicted: Rect, truth: Rect) -> (f32, [f32; 4]) {
    let own = predicted.edges();
    let other = truth.edges();
    let shared = predicted.intersection(truth);
    let hull =
        Rect::from_edges([own[0].min(other[0]), own[1].min(other[1]), own[2].max(other[2]), own[3].max(other[3])]);
    let union = predicted.area() + truth.area() - shared.area();
    let grads = [0, 1, 2, 3].map(|edge| {
        let length = |rect: Rect| if edge % 2 == 0 { rect.h } else { rect.w };
        let sticks_out = if edge < 2 { own[edge] < other[edge] } else { own[edge] > other[edge] };
        let (to_shared, to_hull) = if sticks_out { (0.0, length(hull)) } else { (length(shared), 0.0) };
        let to_union = length(predicted) - to_shared;
        (shared.area() * to_union / union - to_shared) / union
            + (union * to_hull / hull.area() - to_union) / hull.area()
    });
    (2.0 - shared.area() / union - union / hull.area(), grads)
}

/// The loss of a batch's output, which is `columns` cells wide, and its gradient.
pub fn loss(output: &[f32], columns: usize, truth: &[Labels]) -> (f32, Vec<f32>) {
    let images = output.chunks(output.len() / truth.len()).zip(truth);
    let assignments = images.flat_map(|(output, labels)| {
        let cells: Vec<_> = Cell::all(output, columns).collect();
        assign(&cells, labels).into_iter().zip(cells)
    });
    loss_of(&assignments.collect::<Vec<_>>())
}

fn loss_of(cells: &[(Assignment, Cell)]) -> (f32, Vec<f32>) {
    let targets = cells
        .iter()
        .map(|(assignment, _)| if let Assignment::Positive(_, target) = assignment { *target } else { 0.0 });
    let share = targets.sum::<f32>().max(1.0).recip();
    let mut total = 0.0;
    let mut grads = vec![0.0; cells.len() * CELL_VALUES];
    for (&(assignment, cell), grads) in cells.iter().zip(grads.chunks_mut(CELL_VALUES)) {
        let target = match assignment {
            Assignment::Ignored => continue,
            Assignment::Background => 0.0,
            Assignment::Positive(person, target) => {
                total += box_loss(cell, person, share * target, &mut grads[1..]);
                target
            }
        };
        let (loss, grad) = cross_entropy(cell, target);
        total += share * SCORE_WEIGHT * loss;
        grads[0] = share * SCORE_WEIGHT * grad;
    }
    (total, grads)
}

/// Also writes its gradient to `grads`.
fn box_loss(cell: Cell, truth: Rect, weight: f32, grads: &mut [f32]) -> f32 {
    let (loss, edges) = generalised_iou(cell.rect(), truth);
    let weight = BOX_WEIGHT * weight;
    for ((grad, edge), reach) in grads.iter_mut().zip(edges).zip(cell.edge_gradients()) {
        *grad = weight * edge * reach;
    }
    weight * loss
}

/// How far a batch's output is from a teacher's, and its gradient.
pub fn distillation_loss(output: &[f32], teacher_output: &[f32]) -> (f32, Vec<f32>) {
    // Only the boxes' places relative to each other matter, so all cells may as well be in one place.
    let cells = |values| <[f32]>::chunks(values, CELL_VALUES).flat_map(|cell| Cell::all(cell, 1));
    let has_box = |score: &f32| *score >= MIN_TEACHER_SCORE;
    let share = cells(teacher_output).map(Cell::score).filter(has_box).sum::<f32>().max(1.0).recip();
    let mut total = 0.0;
    let mut grads = vec![0.0; output.len()];
    for ((cell, model), grads) in cells(output).zip(cells(teacher_output)).zip(grads.chunks_mut(CELL_VALUES)) {
        let target = model.score();
        let weight = share * SCORE_WEIGHT;
        let (entropy, grad) = cross_entropy(cell, target);
        total += weight * (entropy - cross_entropy(model, target).0);
        grads[0] = weight * grad;
        if has_box(&target) {
            total += box_loss(cell, model.rect(), share * target, &mut grads[1..]);
        }
    }
    (total, grads)
}

#[cfg(test)]
mod tests {
    use super::*;
    use reidd_testing::{Noise, assert_slopes};

    #[test]
    fn slopes_match_finite_differences() {
        let output: Vec<_> = Noise::new(4).many(36 * CELL_VALUES).into_iter().map(|value| value as f32).collect();
        let labels = Labels {
            people: vec![Rect::new(3.0, 2.0, 15.0, 40.0), Rect::new(30.0, 30.0, 3.0, 5.0)],
            ignored: Vec::new(),
            ..Labels::default()
        };
        let assignments = assign(&Cell::all(&output, 6).collect::<Vec<_>>(), &labels);
        assert!(labels.people.iter().all(|person| {
            assignments.iter().any(|assignment| matches!(assignment, Assignment::Positive(rect, _) if rect == person))
        }));
        assert_slopes(&output, |output| {
            loss_of(&assignments.iter().copied().zip(Cell::all(output, 6)).collect::<Vec<_>>())
        });
    }

    #[test]
    fn imitation_is_least_at_the_teachers_output() {
        let cells = |seed| -> Vec<_> {
            let values = Noise::new(seed).many(8 * CELL_VALUES).into_iter().enumerate();
            values.map(|(at, value)| value as f32 + if at % CELL_VALUES == 0 { 2.0 } else { 0.0 }).collect()
        };
        assert!(
            distillation_loss(&cells(1), &cells(1)).0.abs() < 1e-5 && distillation_loss(&cells(2), &cells(1)).0 > 0.1
        );
        assert_slopes(&cells(2), |output| distillation_loss(output, &cells(1)));
    }

    #[test]
    fn doubtful_boxes_teach_nothing() {
        let labels = Labels { ignored: vec![Rect::new(-50.0, -50.0, 100.0, 100.0)], ..Labels::default() };
        assert_eq!(loss(&[5.0, 0.0, 0.0, 0.0, 0.0], 1, &[labels]), (0.0, vec![0.0; CELL_VALUES]));
    }
}
