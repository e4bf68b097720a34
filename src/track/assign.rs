//! Optimal pairing of tracks with detections.

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

/// The pairs with the greatest total gain. Nothing is paired at a gain of zero or less.
pub fn best_pairs(rows: &[usize], columns: &[usize], gain: impl Fn(usize, usize) -> f32) -> Vec<(usize, usize)> {
    if rows.is_empty() || columns.is_empty() {
        return Vec::new();
    }
    let gains = Matrix::from_fn(rows.len(), columns.len().max(rows.len()), |(row, column)| {
        columns.get(column).map_or(0, |&column| (gain(rows[row], column).max(0.0) * 1e6) as i64)
    });
    let chosen = kuhn_munkres(&gains).1.into_iter().enumerate();
    chosen.filter(|&pair| gains[pair] > 0).map(|(row, column)| (rows[row], columns[column])).collect()
}
