//! Fits a metric, and keeps it only if it finds held-back people better.

use crate::xqda::Differences;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use reidd_core::domain::{Descriptor, add_scaled, levelled};
use reidd_core::link::Metric;
use std::collections::{BTreeMap, BTreeSet};

/// People seen more than once. Fewer could not show that a metric is better.
const MIN_PEOPLE: usize = 30;
/// Each part of the people is held back in turn.
const FOLDS: usize = 3;
const SHRINKAGES: [f32; 3] = [1.0, 4.0, 16.0];
/// A camera's mean counts for half at this many samples.
const PRIOR_SAMPLES: f32 = 6.0;

#[derive(Clone)]
pub struct Sample {
    pub person: u64,
    pub camera: usize,
    /// Samples of one take, such as one track, are too alike to be looked for among each other.
    pub take: u64,
    pub vector: Vec<f32>,
}

/// How well held-back people are found, before and after a change.
#[derive(Debug)]
pub struct Comparison {
    pub queries: usize,
    pub rank_1: [f32; 2],
    pub mean_reciprocal_rank: [f32; 2],
    /// By two standard errors, since the best of several tries is a little lucky.
    pub is_better: bool,
}

impl Comparison {
    /// From the ranks of the same queries.
    pub fn new(before: &[usize], after: &[usize]) -> Self {
        let reciprocal = |rank: usize| (rank as f32).recip();
        let means = |of: fn(usize) -> f32| {
            [before, after].map(|ranks| ranks.iter().map(|&rank| of(rank)).sum::<f32>() / ranks.len().max(1) as f32)
        };
        let gains = || before.iter().zip(after).map(|(&before, &after)| reciprocal(after) - reciprocal(before));
        Self {
            queries: before.len(),
            rank_1: means(|rank| f32::from(rank == 1)),
            mean_reciprocal_rank: means(reciprocal),
            is_better: gains().sum::<f32>() > 2.0 * gains().map(|gain| gain * gain).sum::<f32>().sqrt(),
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub comparison: Comparison,
    /// `None` unless it is better.
    pub metric: Option<Metric>,
}

pub fn other_takes(query: &Sample, other: &Sample) -> bool {
    (query.person, query.take) != (other.person, other.take)
}

/// As the linker does.
pub fn centre_cameras(samples: &mut [Sample]) {
    let mut sums = BTreeMap::new();
    for sample in &*samples {
        let (sum, count) = sums.entry(sample.camera).or_insert_with(|| (vec![0.0; sample.vector.len()], PRIOR_SAMPLES));
        add_scaled(sum, 1.0, &sample.vector);
        *count += 1.0;
    }
    for Sample { camera, vector, .. } in samples {
        add_scaled(vector, -sums[camera].1.recip(), &sums[camera].0);
        *vector = levelled(std::mem::take(vector));
    }
}

/// For each sample whose person is among those that are `fair` to it, the place of the nearest of theirs, from 1.
pub fn ranks(
    samples: &[Sample],
    metric: Option<&Metric>,
    fair: impl Fn(&Sample, &Sample) -> bool + Sync,
) -> Vec<usize> {
    let view =
        |sample: &Sample| Descriptor::from(metric.map_or(sample.vector.clone(), |metric| metric.apply(&sample.vector)));
    let views: Vec<_> = samples.par_iter().map(|sample| (sample, view(sample))).collect();
    let ranks = views.par_iter().filter_map(|(query, view)| {
        let others = views.iter().filter(|(other, _)| fair(query, other));
        let similarities: Vec<_> =
            others.map(|(other, theirs)| (view.similarity(theirs), other.person == query.person)).collect();
        let own = similarities
            .iter()
            .filter(|(_, right)| *right)
            .map(|(similarities, _)| *similarities)
            .max_by(f32::total_cmp)?;
        Some(1 + similarities.iter().filter(|&&(similarities, right)| !right && similarities >= own).count())
    });
    ranks.collect()
}

fn differences<'a>(samples: impl Iterator<Item = &'a Sample>) -> Option<Differences> {
    let mut people = BTreeMap::<_, Vec<_>>::new();
    for sample in samples {
        people.entry(sample.person).or_default().push(&sample.vector[..]);
    }
    Differences::of_people(&people.into_values().collect::<Vec<_>>())
}

/// The vectors are the embedder's own, all of one length.
pub fn fit(mut samples: Vec<Sample>) -> Result<Outcome> {
    let mut takes = BTreeMap::<_, BTreeSet<_>>::new();
    for sample in samples.iter() {
        takes.entry(sample.person).or_default().insert(sample.take);
    }
    let people = takes.values().filter(|takes| takes.len() > 1).count();
    ensure!(
        people >= MIN_PEOPLE,
        "only {people} people were seen more than once, and a metric needs {MIN_PEOPLE}; let reidd watch for longer"
    );
    ensure!(
        samples.windows(2).all(|pair| pair[0].vector.len() == pair[1].vector.len()),
        "the vectors differ in length"
    );
    centre_cameras(&mut samples);
    let folds: BTreeMap<_, _> = takes.into_keys().zip((0..FOLDS).cycle()).collect();
    let mut before = Vec::new();
    let mut after = SHRINKAGES.map(|_| Vec::new());
    for fold in 0..FOLDS {
        let held: Vec<_> = samples.iter().filter(|sample| folds[&sample.person] == fold).cloned().collect();
        let rest = differences(samples.iter().filter(|sample| folds[&sample.person] != fold));
        before.extend(ranks(&held, None, other_takes));
        for (shrinkage, after) in SHRINKAGES.into_iter().zip(&mut after) {
            after.extend(ranks(&held, rest.as_ref().and_then(|rest| rest.metric(shrinkage)).as_ref(), other_takes));
        }
    }
    let tried =
        SHRINKAGES.into_iter().zip(after).map(|(shrinkage, after)| (shrinkage, Comparison::new(&before, &after)));
    let best = tried.max_by(|a, b| a.1.mean_reciprocal_rank[1].total_cmp(&b.1.mean_reciprocal_rank[1]));
    let (shrinkage, comparison) = best.expect("there are shrinkages");
    let metric = comparison.is_better.then(|| differences(samples.iter())?.metric(shrinkage)).flatten();
    Ok(Outcome { comparison, metric })
}

#[cfg(test)]
mod tests {
    use super::*;
    use reidd_testing::Noise;

    /// Two tracks of each person, in which the light shakes some features by `glare`.
    fn site(people: u64, glare: f64) -> Vec<Sample> {
        let tracks = (0..2 * people).map(|take| {
            let who = Noise::new(take / 2).many(32);
            let noise = Noise::new(!take).many(32);
            let vector = (0..32).map(|at| (who[at] + noise[at] * if at < 4 { glare } else { 0.8 }) as f32).collect();
            Sample { person: take / 2, camera: take as usize % 2, take, vector }
        });
        tracks.collect()
    }

    #[test]
    fn a_metric_is_adopted_only_where_it_helps() {
        let helped = fit(site(150, 6.0)).unwrap();
        assert!(
            helped.metric.is_some() && helped.comparison.rank_1[1] > helped.comparison.rank_1[0] + 0.2,
            "{:?}",
            helped.comparison.rank_1
        );
        assert!(fit(site(150, 0.8)).unwrap().metric.is_none());
        assert!(fit(site(10, 6.0)).unwrap_err().to_string().contains("only 10 people"));
    }
}
