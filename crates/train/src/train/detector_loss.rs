//! Task-aligned assignment, quality focal loss for scores and generalised IoU for boxes.

use crate::data::scenes::Labels;
use reidd_core::domain::Rect;
use reidd_vision::nn::detector::{CELL_VALUES, Cell, STRIDE};

/// A person is given this share of the cells inside them, within bounds. With a fixed number, a tall person's many
/// equally good cells would be mostly background, and their score low.
const SHARE_OF_CELLS: usize = 6;
const CELLS_FOR_EACH_PERSON: [usize; 2] = [5, 24];
const BOX_WEIGHT: f32 = 2.0;

/// Cells that a teacher scores lower than this have no box worth copying.
const LEAST_TAUGHT_SCORE: f32 = 0.08;
const TAUGHT_SCORE_WEIGHT: f32 = 0.5;

#[derive(Clone, Copy)]
enum Role {
    Background,
    Ignored,
    /// Should give this box, with this score.
    Finds(Rect, f32),
}

/// A person is given to the cells inside them that already find them best.
fn assign(cells: &[Cell], labels: &Labels) -> Vec<Role> {
    let guesses: Vec<_> = cells.iter().map(|cell| cell.rect()).collect();
    let widened =
        |rect: Rect| Rect::around(rect.centre(), rect.w.max(1.2 * STRIDE as f32), rect.h.max(1.2 * STRIDE as f32));
    let role = |(cell, guess): (&Cell, &Rect)| {
        let excused = |doubt: &Rect| widened(*doubt).contains(cell.centre) && guess.share_in(widened(*doubt)) > 0.5;
        let duplicate = labels.people.iter().any(|person| person.iou(*guess) > 0.4);
        if labels.doubtful.iter().any(excused) && !duplicate { Role::Ignored } else { Role::Background }
    };
    let mut roles: Vec<_> = cells.iter().zip(&guesses).map(role).collect();
    for &person in &labels.people {
        let inside = (0..cells.len()).filter(|&index| widened(person).contains(cells[index].centre));
        let mut best: Vec<_> =
            inside.map(|i| (cells[i].score().sqrt() * guesses[i].iou(person).powi(4) + 1e-12, i)).collect();
        best.sort_by(|a, b| b.0.total_cmp(&a.0));
        best.truncate((best.len() / SHARE_OF_CELLS).clamp(CELLS_FOR_EACH_PERSON[0], CELLS_FOR_EACH_PERSON[1]));
        let best_iou = best.iter().map(|&(_, index)| guesses[index].iou(person)).fold(0.1, f32::max);
        for &(alignment, index) in &best {
            let taken =
                matches!(roles[index], Role::Finds(other, _) if guesses[index].iou(other) > guesses[index].iou(person));
            if !taken {
                roles[index] = Role::Finds(person, best_iou * (alignment / best[0].0).sqrt());
            }
        }
    }
    roles
}

/// With its gradient at the logit.
fn cross_entropy(cell: Cell, target: f32) -> (f32, f32) {
    let logit = cell.logit();
    (logit.max(0.0) + (-logit.abs()).exp().ln_1p() - target * logit, cell.score() - target)
}

/// Cross-entropy times the squared error, and its gradient at the logit.
fn quality_focal(cell: Cell, target: f32) -> (f32, f32) {
    let ((entropy, error), score) = (cross_entropy(cell, target), cell.score());
    (entropy * error * error, error.powi(3) + 2.0 * entropy * error * score * (1.0 - score))
}

/// One less the generalised IoU, and its gradient as each edge of `guess` moves outwards.
fn generalised_iou(guess: Rect, truth: Rect) -> (f32, [f32; 4]) {
    let (own, other, shared) = (guess.edges(), truth.edges(), guess.intersection(truth));
    let hull =
        Rect::from_edges([own[0].min(other[0]), own[1].min(other[1]), own[2].max(other[2]), own[3].max(other[3])]);
    let union = guess.area() + truth.area() - shared.area();
    let slopes = [0, 1, 2, 3].map(|edge| {
        let length = |rect: Rect| if edge % 2 == 0 { rect.h } else { rect.w };
        let sticks_out = if edge < 2 { own[edge] < other[edge] } else { own[edge] > other[edge] };
        let (to_shared, to_hull) = if sticks_out { (0.0, length(hull)) } else { (length(shared), 0.0) };
        let to_union = length(guess) - to_shared;
        (shared.area() * to_union / union - to_shared) / union
            + (union * to_hull / hull.area() - to_union) / hull.area()
    });
    (2.0 - shared.area() / union - union / hull.area(), slopes)
}

/// The loss of a batch's output, which is `columns` cells wide, and its gradient.
pub fn loss(output: &[f32], columns: usize, truth: &[Labels]) -> (f32, Vec<f32>) {
    let images = output.chunks(output.len() / truth.len()).zip(truth);
    let roles = images.flat_map(|(output, labels)| {
        let cells: Vec<_> = Cell::all(output, columns).collect();
        assign(&cells, labels).into_iter().zip(cells)
    });
    loss_of(&roles.collect::<Vec<_>>())
}

fn loss_of(cells: &[(Role, Cell)]) -> (f32, Vec<f32>) {
    let targets = cells.iter().map(|(role, _)| if let Role::Finds(_, target) = role { *target } else { 0.0 });
    let (share, mut total) = (targets.sum::<f32>().max(1.0).recip(), 0.0);
    let mut slopes = vec![0.0; cells.len() * CELL_VALUES];
    for (&(role, cell), slopes) in cells.iter().zip(slopes.chunks_mut(CELL_VALUES)) {
        let target = match role {
            Role::Ignored => continue,
            Role::Background => 0.0,
            Role::Finds(person, target) => {
                total += box_loss(cell, person, share * target, &mut slopes[1..]);
                target
            }
        };
        let (loss, slope) = quality_focal(cell, target);
        total += share * loss;
        slopes[0] = share * slope;
    }
    (total, slopes)
}

/// Also writes its gradient to `slopes`.
fn box_loss(cell: Cell, truth: Rect, weight: f32, slopes: &mut [f32]) -> f32 {
    let ((loss, edges), weight) = (generalised_iou(cell.rect(), truth), BOX_WEIGHT * weight);
    for ((slope, edge), reach) in slopes.iter_mut().zip(edges).zip(cell.edge_slopes()) {
        *slope = weight * edge * reach;
    }
    weight * loss
}

/// How far a batch's output is from a teacher's, and its gradient.
pub fn imitation_loss(output: &[f32], taught: &[f32]) -> (f32, Vec<f32>) {
    // Only the boxes' places relative to each other matter, so all cells may as well be in one place.
    let cells = |values| <[f32]>::chunks(values, CELL_VALUES).flat_map(|cell| Cell::all(cell, 1));
    let has_box = |score: &f32| *score >= LEAST_TAUGHT_SCORE;
    let share = cells(taught).map(Cell::score).filter(has_box).sum::<f32>().max(1.0).recip();
    let (mut total, mut slopes) = (0.0, vec![0.0; output.len()]);
    for ((cell, model), slopes) in cells(output).zip(cells(taught)).zip(slopes.chunks_mut(CELL_VALUES)) {
        let (target, weight) = (model.score(), share * TAUGHT_SCORE_WEIGHT);
        let (entropy, slope) = cross_entropy(cell, target);
        total += weight * (entropy - cross_entropy(model, target).0);
        slopes[0] = weight * slope;
        if has_box(&target) {
            total += box_loss(cell, model.rect(), share * target, &mut slopes[1..]);
        }
    }
    (total, slopes)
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
            doubtful: Vec::new(),
            ..Labels::default()
        };
        let roles = assign(&Cell::all(&output, 6).collect::<Vec<_>>(), &labels);
        assert!(
            labels
                .people
                .iter()
                .all(|person| roles.iter().any(|role| matches!(role, Role::Finds(rect, _) if rect == person)))
        );
        assert_slopes(&output, |output| loss_of(&roles.iter().copied().zip(Cell::all(output, 6)).collect::<Vec<_>>()));
    }

    #[test]
    fn imitation_is_least_at_the_teachers_output() {
        let cells = |seed| -> Vec<_> {
            let values = Noise::new(seed).many(8 * CELL_VALUES).into_iter().enumerate();
            values.map(|(at, value)| value as f32 + if at % CELL_VALUES == 0 { 2.0 } else { 0.0 }).collect()
        };
        assert!(imitation_loss(&cells(1), &cells(1)).0.abs() < 1e-5 && imitation_loss(&cells(2), &cells(1)).0 > 0.1);
        assert_slopes(&cells(2), |output| imitation_loss(output, &cells(1)));
    }

    #[test]
    fn doubtful_boxes_teach_nothing() {
        let labels = Labels { doubtful: vec![Rect::new(-50.0, -50.0, 100.0, 100.0)], ..Labels::default() };
        assert_eq!(loss(&[5.0, 0.0, 0.0, 0.0, 0.0], 1, &[labels]), (0.0, vec![0.0; CELL_VALUES]));
    }
}
