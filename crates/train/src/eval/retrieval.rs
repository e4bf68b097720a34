//! The cumulative match curve and mean average precision.

use super::protocol::Trial;
use crate::data::people::Crop;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use reidd_core::domain::Descriptor;
use serde::Serialize;
use std::fmt;

pub const CURVE_RANKS: usize = 20;
/// The best matches that are remembered for each query.
pub const TOP_WRONG: usize = 8;

/// Percentages, over the queries of all trials.
#[derive(Debug, PartialEq, Serialize)]
pub struct Retrieval {
    /// In each trial.
    pub queries: usize,
    pub trials: usize,
    pub rank_1: f32,
    pub rank_5: f32,
    pub rank_10: f32,
    pub map: f32,
    /// Rank-1, rank-2 and so on.
    pub cmc: Vec<f32>,
    #[serde(skip)]
    pub results: Vec<QueryResult>,
}

/// How one query fared. Crops are indices.
#[derive(Debug, PartialEq)]
pub struct QueryResult {
    pub query: usize,
    /// The best crop of the right person, and its place from 1.
    pub right: usize,
    pub rank: usize,
    /// The best crops of anybody else.
    pub wrong: Vec<usize>,
    precision: f32,
}

impl fmt::Display for Retrieval {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { queries, rank_1, rank_5, rank_10, map, .. } = self;
        write!(out, "rank-1 {rank_1:.1}, rank-5 {rank_5:.1}, rank-10 {rank_10:.1}, mAP {map:.1} ({queries} queries)")
    }
}

/// The query's own image, and its person in its own camera, are left out. A tie counts against it.
fn rank_query(crops: &[Crop], query: usize, scored: impl Iterator<Item = (f32, usize)>) -> Option<QueryResult> {
    let own = &crops[query];
    let mut right = Vec::new();
    let mut wrong = Vec::new();
    for (score, index) in scored {
        let crop = &crops[index];
        if crop.person.is_none() || crop.person != own.person {
            wrong.push((score, index));
        } else if crop.photo.path != own.photo.path && (crop.camera.is_none() || crop.camera != own.camera) {
            right.push((score, index));
        }
    }
    let best_first = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    right.sort_unstable_by(best_first);
    // Only those that beat a right crop, and the best few, need sorting.
    let least = right.last()?.0;
    let sorted = wrong.iter().filter(|(score, _)| score.total_cmp(&least).is_ge()).count().max(TOP_WRONG);
    if sorted < wrong.len() {
        wrong.select_nth_unstable_by(sorted, best_first);
        wrong.truncate(sorted);
    }
    wrong.sort_unstable_by(best_first);
    let rank = |found: usize| found + wrong.partition_point(|(score, _)| score.total_cmp(&right[found - 1].0).is_ge());
    let precision = (1..=right.len()).map(|found| found as f32 / rank(found) as f32).sum::<f32>() / right.len() as f32;
    let top_wrong = wrong.iter().take(TOP_WRONG).map(|&(_, index)| index).collect();
    Some(QueryResult { query, right: right[0].1, rank: rank(1), wrong: top_wrong, precision })
}

/// `compare` gives a query's score with each crop of a gallery, higher for more alike.
pub fn score_with(
    crops: &[Crop],
    trials: &[Trial],
    compare: impl Fn(usize, &[usize]) -> Result<Vec<f32>> + Sync,
) -> Result<Retrieval> {
    let queries =
        trials.par_iter().flat_map(|trial| trial.queries.par_iter().map(move |&query| (query, &trial.gallery)));
    let results = queries.map(|(query, gallery)| {
        Ok(rank_query(crops, query, compare(query, gallery)?.into_iter().zip(gallery.iter().copied())))
    });
    let results: Vec<_> = results.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    ensure!(!results.is_empty(), "no query's person is in the gallery, seen by another camera");
    let percent = |total: f32| 100.0 * total / results.len() as f32;
    let within = |rank| percent(results.iter().filter(|result| result.rank <= rank).count() as f32);
    Ok(Retrieval {
        queries: results.len() / trials.len(),
        trials: trials.len(),
        rank_1: within(1),
        rank_5: within(5),
        rank_10: within(10),
        map: percent(results.iter().map(|result| result.precision).sum()),
        cmc: (1..=CURVE_RANKS).map(within).collect(),
        results,
    })
}

/// By the cosine of each crop's vector.
pub fn score(crops: &[Crop], trials: &[Trial], vectors: &[Descriptor]) -> Result<Retrieval> {
    score_with(crops, trials, |query, gallery| {
        Ok(gallery.iter().map(|&other| vectors[query].similarity(&vectors[other])).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::CachedPhoto;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    fn crop(index: usize, person: Option<&str>, camera: u32) -> Crop {
        Crop {
            photo: CachedPhoto::new(index.to_string().into()),
            person: person.map(str::to_owned),
            camera: Some(camera),
        }
    }

    #[test]
    fn own_camera_is_left_out_and_distractors_are_not() {
        let seen = [(Some("a"), 1), (Some("a"), 1), (None, 1), (Some("a"), 2), (Some("b"), 2), (Some("a"), 3)];
        let crops: Vec<_> = seen.into_iter().enumerate().map(|(i, (person, camera))| crop(i, person, camera)).collect();
        let vectors = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5f32].map(|angle| Descriptor::new(&[angle.cos(), angle.sin()]));
        let found = score(&crops, &[Trial { queries: vec![0], gallery: (0..6).collect() }], &vectors).unwrap();
        assert_eq!((found.queries, found.rank_1, found.rank_5, found.rank_10, found.map), (1, 0.0, 100.0, 100.0, 50.0));
        assert_eq!(found.results, [QueryResult { query: 0, right: 3, rank: 2, wrong: vec![2, 4], precision: 0.5 }]);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn the_partial_sort_ranks_as_a_full_one(mut gallery in prop::collection::vec((0..12u8, prop::bool::weighted(0.1)), 1..60)) {
            let others = (1..).zip(&gallery).map(|(index, &(_, right))| crop(index, right.then_some("a"), 2));
            let crops: Vec<_> = [crop(0, Some("a"), 1)].into_iter().chain(others).collect();
            let found = rank_query(&crops, 0, gallery.iter().map(|&(score, _)| f32::from(score)).zip(1..));
            gallery.sort_by_key(|&(score, right)| (std::cmp::Reverse(score), right));
            let hits: Vec<usize> = (1..).zip(gallery).filter_map(|(rank, (_, right))| right.then_some(rank)).collect();
            let precision = (1..).zip(&hits).map(|(n, &rank): (u8, _)| f32::from(n) / rank as f32).sum::<f32>() / hits.len() as f32;
            prop_assert_eq!(found.map(|found| (found.rank, found.precision)), hits.first().map(|&rank| (rank, precision)));
        }
    }
}
