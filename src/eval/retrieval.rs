//! Rank-n accuracy and mean average precision, under Market-1501's single-query protocol.

use crate::data::people::Crop;
use crate::domain::Descriptor;
use crate::vision::{Embedder, Photo};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use std::fmt;

/// Percentages.
#[derive(Debug, PartialEq, Serialize)]
pub struct Retrieval {
    pub queries: usize,
    pub rank_1: f32,
    pub rank_5: f32,
    pub rank_10: f32,
    pub map: f32,
}

impl fmt::Display for Retrieval {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { queries, rank_1, rank_5, rank_10, map } = self;
        write!(out, "rank-1 {rank_1:.1}, rank-5 {rank_5:.1}, rank-10 {rank_10:.1}, mAP {map:.1} ({queries} queries)")
    }
}

/// Floats prepare their weights anew for each batch, so single crops would be several times slower.
const BATCH: usize = 32;

pub fn embed_all<'a>(embedder: &Embedder, crops: &'a [Crop]) -> Result<Vec<(&'a Crop, Descriptor)>> {
    let batches = crops.par_chunks(BATCH).map(|crops| {
        let photos = crops.iter().map(|crop| Photo::read(&crop.photo.path)).collect::<Result<Vec<_>>>()?;
        embedder.embed(photos.iter().map(|photo| (photo.picture(), photo.picture().bounds())))
    });
    Ok(crops.iter().zip(batches.collect::<Result<Vec<_>>>()?.concat()).collect())
}

/// A query's own image, and its person in its own camera, are left out of its gallery.
pub fn score(queries: &[(&Crop, Descriptor)], gallery: &[(&Crop, Descriptor)]) -> Result<Retrieval> {
    let ranks = queries.par_iter().filter_map(|(query, descriptor)| {
        let matches = |crop: &Crop| crop.person.is_some() && crop.person == query.person;
        let too_easy =
            |crop: &Crop| crop.photo.path == query.photo.path || crop.camera.is_some() && crop.camera == query.camera;
        let fair = gallery.iter().filter(|(crop, _)| !(matches(crop) && too_easy(crop)));
        let mut ranked: Vec<_> = fair.map(|(crop, other)| (descriptor.similarity(other), matches(crop))).collect();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let hits: Vec<_> = (1..).zip(ranked).filter_map(|(rank, (_, right))| right.then_some(rank)).collect();
        let precision: f32 = (1..).zip(&hits).map(|(found, &rank): (u32, &u32)| found as f32 / rank as f32).sum();
        Some((*hits.first()?, precision / hits.len() as f32))
    });
    let ranks: Vec<_> = ranks.collect();
    ensure!(!ranks.is_empty(), "no query's person is in the gallery, seen by another camera");
    let percent = |total: f32| 100.0 * total / ranks.len() as f32;
    let [rank_1, rank_5, rank_10] =
        [1, 5, 10].map(|n| percent(ranks.iter().filter(|(first, _)| *first <= n).count() as f32));
    Ok(Retrieval {
        queries: ranks.len(),
        rank_1,
        rank_5,
        rank_10,
        map: percent(ranks.iter().map(|(_, precision)| precision).sum()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::CachedPhoto;

    #[test]
    fn own_camera_is_left_out_and_distractors_are_not() {
        let seen = [
            (Some("a"), 1, 0.0),
            (Some("a"), 1, 0.1),
            (None, 1, 0.2),
            (Some("a"), 2, 0.3),
            (Some("b"), 2, 0.4),
            (Some("a"), 3, 0.5f32),
        ];
        let crops = seen.map(|(person, camera, angle)| Crop {
            photo: CachedPhoto::new(angle.to_string().into()),
            person: person.map(str::to_owned),
            camera: Some(camera),
        });
        let all: Vec<_> = crops
            .iter()
            .zip(seen)
            .map(|(crop, (.., angle))| (crop, Descriptor::new(&[angle.cos(), angle.sin()])))
            .collect();
        assert_eq!(
            score(&all[..1], &all).unwrap(),
            Retrieval { queries: 1, rank_1: 0.0, rank_5: 100.0, rank_10: 100.0, map: 50.0 }
        );
    }
}
