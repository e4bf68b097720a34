//! Cross-view quadratic discriminant analysis (Liao, Hu, Zhu and Li, CVPR 2015).
//!
//! It finds the directions in which different people differ more than one person does. Along them the paper's
//! Mahalanobis matrix is diagonal, so its root is folded into the projection, and Euclidean distance does the rest.

use nalgebra::{DMatrix, DVector};
use reidd_core::link::Metric;

/// Sums the outer products of differences.
pub struct Scatter {
    sum: DMatrix<f64>,
    /// Columns that wait to be added in one product, which is many times faster.
    waiting: Vec<f32>,
    count: usize,
}

impl Scatter {
    pub fn new(width: usize) -> Self {
        Self { sum: DMatrix::zeros(width, width), waiting: Vec::new(), count: 0 }
    }

    pub fn add(&mut self, a: &[f32], b: &[f32]) {
        self.waiting.extend(a.iter().zip(b).map(|(a, b)| a - b));
        self.count += 1;
        if self.count.is_multiple_of(512) {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let width = self.sum.nrows();
        let columns = DMatrix::from_vec(width, self.waiting.len() / width, std::mem::take(&mut self.waiting));
        self.sum += (&columns * columns.transpose()).cast::<f64>();
    }

    fn covariance(mut self) -> Option<DMatrix<f64>> {
        self.flush();
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

/// The covariances of the differences between vectors of one person, and of different people.
pub struct Differences {
    same: DMatrix<f64>,
    different: DMatrix<f64>,
}

impl Differences {
    /// `None` if either has no pair.
    pub fn new(same: Scatter, different: Scatter) -> Option<Self> {
        Some(Self { same: same.covariance()?, different: different.covariance()? })
    }

    /// From each person's vectors, all of one length. `None` unless there are two people, one with two vectors.
    pub fn of_people(people: &[Vec<&[f32]>]) -> Option<Self> {
        let all: Vec<_> = people.concat();
        let width = all.first().map(|first| first.len()).filter(|&width| width > 0 && people.len() > 1)?;
        let mut same = Scatter::new(width);
        let mut different = Scatter::new(width);
        // The mean square of the differences between n vectors is 2n / (n - 1) times that about their mean.
        let about_mean = |scatter: &mut Scatter, vectors: &[&[f32]]| {
            let count = vectors.len() as f32;
            let mean = |feature: usize| vectors.iter().map(|vector| vector[feature]).sum::<f32>() / count;
            let scale = (2.0 * count / (count - 1.0)).sqrt();
            let mean: Vec<_> = (0..width).map(|feature| scale * mean(feature)).collect();
            for vector in vectors {
                scatter.add(&vector.iter().map(|value| scale * value).collect::<Vec<_>>(), &mean);
            }
        };
        for views in people.iter().filter(|views| views.len() > 1) {
            about_mean(&mut same, views);
        }
        about_mean(&mut different, &all);
        Self::new(same, different)
    }

    /// `shrinkage` is the variance added in every direction, as a multiple of one person's mean variance. Near 0 it
    /// trusts the samples; from about 10 the metric is nearly the plain one. `None` if no direction tells people apart.
    pub fn metric(&self, shrinkage: f32) -> Option<Metric> {
        let width = self.same.nrows();
        let added = (f64::from(shrinkage) * self.same.trace() / width as f64).max(1e-12);
        let ridge = DMatrix::from_diagonal(&DVector::repeat(width, added));
        let whiten = (&self.same + &ridge).cholesky()?.l().solve_lower_triangular(&DMatrix::identity(width, width))?;
        let spread = (&whiten * (&self.different + ridge) * whiten.transpose()).symmetric_eigen();
        let directions = spread.eigenvectors.transpose() * whiten;
        let rows = directions.row_iter().zip(&spread.eigenvalues).filter(|&(_, &ratio)| ratio > 1.0 + 1e-6);
        let rows =
            rows.map(|(row, ratio)| row.iter().map(|value| (value * (1.0 - ratio.recip()).sqrt()) as f32).collect());
        Some(Metric::new(rows.collect())).filter(|metric| metric.rank() > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use reidd_testing::Noise;

    #[test]
    fn it_finds_the_people_under_louder_noise() {
        // The first four features say who it is, and the other twelve only how the light fell.
        let mut noise = Noise::new(1);
        let mut person = || {
            let who = noise.many(4);
            [0, 1].map(|_| {
                let seen = |feature: usize| who.get(feature).map_or(3.0 * noise.one(), |who| who + 0.05 * noise.one());
                (0..16).map(seen).map(|value| value as f32).collect::<Vec<_>>()
            })
        };
        let people: Vec<_> = (0..240).map(|_| person()).collect();
        let (train, test) = people.split_at(200);
        let train: Vec<_> = train.iter().map(|[a, b]| vec![&a[..], &b[..]]).collect();
        let metric = Differences::of_people(&train).unwrap().metric(0.001).unwrap();
        let found = |map: &dyn Fn(&[f32]) -> Vec<f32>| {
            let distance = |a, b| map(a).iter().zip(map(b)).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
            test.iter().filter(|[a, b]| test.iter().all(|[_, other]| distance(a, b) <= distance(a, other))).count()
        };
        assert!(found(&<[f32]>::to_vec) < 10 && found(&|values| metric.apply(values)) >= 36);
        assert!(Differences::of_people(&train[..1]).is_none());
    }
}
