//! Searches with many crops at once. A track is all the crops of one person in one camera.

use super::protocol::{Benchmark, Trial};
use super::retrieval::{self, Retrieval};
use anyhow::{Result, ensure};
use reidd_core::domain::{Appearance, Descriptor};
use reidd_core::track::MaxPool;
use std::collections::BTreeMap;

pub type Pooling = fn(&[&Descriptor]) -> Descriptor;

/// As the daemon pools.
pub fn max(crops: &[&Descriptor]) -> Descriptor {
    let crops: Vec<_> = crops.iter().map(|&crop| Appearance::new(crop.clone(), 1)).collect();
    MaxPool::from_iter(&crops).appearance().map_or_else(|| Descriptor::new(&[]), |pooled| pooled.descriptor)
}

pub fn mean(crops: &[&Descriptor]) -> Descriptor {
    let mut sum = vec![0.0; crops.first().map_or(0, |crop| crop.values().len())];
    for crop in crops {
        for (sum, value) in sum.iter_mut().zip(crop.values()) {
            *sum += value;
        }
    }
    Descriptor::new(&sum)
}

/// The crops of each track. Distractors have none.
fn tracks(benchmark: &Benchmark) -> Vec<Vec<usize>> {
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for (index, crop) in benchmark.crops.iter().enumerate() {
        if let Some(key) = crop.person.as_ref().zip(crop.camera) {
            tracks.entry(key).or_default().push(index);
        }
    }
    tracks.into_values().collect()
}

/// For each crop, its track's pooled vector.
fn pooled(tracks: &[Vec<usize>], vectors: &[Descriptor], pooling: Pooling) -> Vec<Descriptor> {
    let mut pooled = vectors.to_vec();
    for track in tracks {
        let vector = pooling(&track.iter().map(|&crop| &vectors[crop]).collect::<Vec<_>>());
        for &crop in track.iter() {
            pooled[crop] = vector.clone();
        }
    }
    pooled
}

/// Market-1501's multiple query: each query's track, against single crops.
pub fn multiple_query(benchmark: &Benchmark, vectors: &[Descriptor]) -> Result<Retrieval> {
    let queries = pooled(&tracks(benchmark), vectors, max);
    retrieval::score_with(&benchmark.crops, &benchmark.trials, |query, gallery| {
        Ok(gallery.iter().map(|&other| queries[query].similarity(&vectors[other])).collect())
    })
}

/// Every track against all the others.
pub fn video(benchmark: &Benchmark, vectors: &[Descriptor], pooling: Pooling) -> Result<Retrieval> {
    let tracks = tracks(benchmark);
    ensure!(!tracks.is_empty(), "--video needs names that give the camera, as 0002_c1_anything.jpg does");
    let firsts: Vec<_> = tracks.iter().map(|track| track[0]).collect();
    let trial = Trial { queries: firsts.clone(), gallery: firsts };
    retrieval::score(&benchmark.crops, &[trial], &pooled(&tracks, vectors, pooling))
}
