//! The optimal assignment of detections to tracks, and how sure each pair is.

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

/// The log odds of pairing each row with each column, against leaving both alone.
#[derive(Clone)]
pub struct AffinityMatrix(Vec<Vec<f32>>);

impl AffinityMatrix {
    pub fn new(rows: usize, columns: usize, affinity: impl Fn(usize, usize) -> f32) -> Self {
        Self((0..rows).map(|row| (0..columns).map(|column| affinity(row, column)).collect()).collect())
    }

    pub fn get(&self, row: usize, column: usize) -> f32 {
        self.0[row][column]
    }

    /// The pairs with the greatest total affinity. Nothing is paired at an affinity of zero or less.
    pub fn best_assignment(&self) -> Vec<(usize, usize)> {
        let rows: Vec<_> =
            (0..self.0.len()).filter(|&row| self.0[row].iter().any(|&affinity| affinity > 0.0)).collect();
        let Some(&first) = rows.first() else { return Vec::new() };
        let weights = Matrix::from_fn(rows.len(), self.0[first].len().max(rows.len()), |(row, column)| {
            self.0[rows[row]].get(column).map_or(0, |affinity| (affinity.clamp(0.0, 1e6) * 1e4) as i64)
        });
        let chosen = kuhn_munkres(&weights).1.into_iter().enumerate();
        chosen.filter(|&pair| weights[pair] > 0).map(|(row, column)| (rows[row], column)).collect()
    }

    /// The odds that the column of one of `pairs` belongs to another row, or to none.
    pub fn risk(&self, pairs: &[(usize, usize)], (row, column): (usize, usize)) -> f32 {
        let mut partners = vec![None; self.0.len()];
        for &(row, column) in pairs.iter() {
            partners[row] = Some(column);
        }
        let exchanged = partners.iter().enumerate().filter(|&(other, _)| other != row).map(|(other, partner)| {
            self.get(other, column)
                + partner.map_or(0.0, |theirs| self.get(row, theirs).max(0.0) - self.get(other, theirs))
        });
        exchanged.chain([0.0]).map(|affinity| (affinity - self.get(row, column)).exp()).sum()
    }
}
