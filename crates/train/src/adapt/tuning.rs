//! Fine-tunes the embedder on a site's own crops, and keeps the weights only if they find held-back people better.

use super::fit::{Comparison, Sample, centre_cameras, other_takes, ranks};
use crate::train::embedder::EmbedderTask;
use crate::train::{Plan, train};
use anyhow::{Context, Result, ensure};
use reidd_vision::nn::mudeep::Layout;
use reidd_vision::nn::{Runtime, Weights};
use reidd_vision::{Embedder, Photo};
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;

/// One person in this many is held back.
const HELD_BACK: usize = 3;
const FEWEST_PEOPLE: usize = 2 * HELD_BACK;
const BATCH: usize = 32;

pub struct Crop {
    pub sample: Sample,
    pub jpeg: Vec<u8>,
}

/// `plan.out` gets `embedder.safetensors` if that is better than `start`. Nothing else is left there.
pub fn fine_tune(crops: &[Crop], start: &Weights, plan: Plan, stop: &AtomicBool) -> Result<Comparison> {
    let people = BTreeSet::from_iter(crops.iter().map(|crop| crop.sample.person));
    ensure!(people.len() >= FEWEST_PEOPLE, "the video shows {} people; tuning needs {FEWEST_PEOPLE}", people.len());
    let held_back: BTreeSet<_> = people.into_iter().step_by(HELD_BACK).collect();
    let (held, taught): (Vec<_>, Vec<_>) = crops.iter().partition(|crop| held_back.contains(&crop.sample.person));

    let cannot_write = || format!("cannot write to {}", plan.out.display());
    let work =
        std::fs::create_dir_all(&plan.out).and_then(|()| tempfile::tempdir_in(&plan.out)).with_context(cannot_write)?;
    let folder = work.path().join("crops");
    let kept = plan.out.join("embedder.safetensors");
    std::fs::create_dir(&folder).with_context(cannot_write)?;
    for (index, Crop { sample, jpeg }) in taught.into_iter().enumerate() {
        std::fs::write(folder.join(format!("{}_{index}.jpg", sample.person)), jpeg).with_context(cannot_write)?;
    }
    let plan = Plan { out: work.path().join("run"), ..plan };
    ensure!(
        train(&EmbedderTask::new(&[folder], Layout::of(start)?, 0.0, BATCH, &plan.device)?, start, &plan, stop)?,
        "stopped; nothing was kept"
    );

    let ranks_under = |weights: &Weights| {
        let embedder = Embedder::new(weights, &Runtime::Int8)?;
        let embedded = held.iter().map(|crop| {
            let photo = Photo::decode(&crop.jpeg)?;
            let vector = embedder.embed([(photo.picture(), photo.picture().bounds())])?.remove(0).into();
            Ok(Sample { vector, ..crop.sample })
        });
        let mut samples = embedded.collect::<Result<Vec<_>>>()?;
        centre_cameras(&mut samples);
        anyhow::Ok(ranks(&samples, None, other_takes))
    };
    let tuned = plan.out.join("embedder.safetensors");
    let comparison = Comparison::new(&ranks_under(start)?, &ranks_under(&Weights::read(&tuned)?)?);
    if comparison.is_better {
        std::fs::rename(tuned, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
    }
    Ok(comparison)
}
