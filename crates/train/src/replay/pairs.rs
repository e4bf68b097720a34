//! What `reidd adapt`'s metric adds on a set with one image of each person in each of two cameras, such as VIPeR.

use crate::adapt::{Sample, centre_cameras, fit, ranks};
use crate::data::people;
use crate::data::vectors::Vectors;
use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use reidd_vision::Embedder;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Rank-1 in percent, on the half of the people that was not fitted. Each image is looked for in the other camera.
#[derive(Debug, Default, Serialize)]
pub struct Figures {
    pub people: usize,
    pub trials: u32,
    /// The trials in which the metric passed its own validation. In the others it was not used.
    pub adopted: u32,
    pub plain: f32,
    pub less_camera_means: f32,
    pub with_metric: f32,
}

pub fn run(cameras: &[PathBuf], embedder: &Embedder, trials: u32) -> Result<Figures> {
    let crops = cameras.iter().map(|folder| people::read(folder)).collect::<Result<Vec<_>>>()?;
    let mut names = Vec::from_iter(BTreeSet::from_iter(crops.iter().flatten().filter_map(|crop| crop.person.as_ref())));
    ensure!(names.len() >= 4, "the folders show {} people; at least 4 are needed", names.len());
    let embedded = crops.iter().map(|crops| Vectors { embedder, cache: None }.of(crops)).collect::<Result<Vec<_>>>()?;
    let mut figures = Figures { people: names.len(), trials, ..Figures::default() };
    for trial in 0..trials {
        names.shuffle(&mut StdRng::seed_from_u64(trial.into()));
        let all = (0..crops.len())
            .flat_map(|camera| crops[camera].iter().zip(&embedded[camera]).map(move |crop| (camera, crop)));
        let samples = all.filter_map(|(camera, (crop, vector))| {
            let person = names.iter().position(|&name| Some(name) == crop.person.as_ref())? as u64;
            Some(Sample { person, camera, take: camera as u64, vector: vector.values().to_vec() })
        });
        let (fitted, mut tested): (Vec<_>, Vec<_>) = samples.partition(|sample| sample.person < names.len() as u64 / 2);
        let metric = fit(fitted).ok().and_then(|outcome| outcome.metric);
        let rank_1 = |samples: &[Sample], metric| {
            let ranks = ranks(samples, metric, |query, other| query.camera != other.camera);
            100.0 * ranks.iter().filter(|&&rank| rank == 1).count() as f32 / ranks.len().max(1) as f32 / trials as f32
        };
        figures.plain += rank_1(&tested, None);
        centre_cameras(&mut tested);
        figures.less_camera_means += rank_1(&tested, None);
        figures.with_metric += rank_1(&tested, metric.as_ref());
        figures.adopted += u32::from(metric.is_some());
    }
    Ok(figures)
}
