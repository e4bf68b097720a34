//! `reidd adapt`.

use super::state::State;
use crate::cli::device::{DeviceChoice, load_detector, load_embedder};
use crate::config::Config;
#[cfg(feature = "cameras")]
use crate::footage::gather;
use anyhow::{Result, bail};
use reidd_core::domain::{PersonId, Sighting};
use reidd_site::control::Request;
use reidd_train::adapt::{Comparison, Outcome, Sample, fit, tuning};
use reidd_train::train::Plan;
use reidd_vision::nn::Weights;
use reidd_vision::{Embedder, is_outside_model};
use std::io::Write;
use std::path::{Path, PathBuf};

/// The latest stored tracks that are fitted.
const TRACKS: usize = 20_000;
/// Low, so that the network keeps what it knows.
const TUNING_RATE: f32 = 0.0001;

#[derive(clap::Args)]
pub struct Arguments {
    /// Report, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Stop using the metric
    #[arg(long, conflicts_with_all = ["dry_run", "tune"])]
    reset: bool,
    /// Fit no metric, but fine-tune the embedder on the video files that this configuration names
    #[arg(long, value_name = "FILE", requires = "out", conflicts_with = "dry_run")]
    tune: Option<PathBuf>,
    /// Folder for the tuned weights
    #[arg(long, value_name = "FOLDER", requires = "tune")]
    out: Option<PathBuf>,
    #[arg(long, default_value_t = 300, requires = "tune", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    steps: u32,
    #[command(flatten)]
    state: State,
}

pub fn run(Arguments { dry_run, reset, tune, out, steps, state }: Arguments, device: DeviceChoice) -> Result<()> {
    if let (Some(config), Some(out)) = (tune, out) {
        return fine_tune(&config, out, steps, device);
    }
    if reset {
        return state.ask(Request::SetMetric(None));
    }
    let tracks: Vec<(Option<PersonId>, Sighting)> = state.ask(Request::Sightings { limit: TRACKS })?;
    let samples = tracks.into_iter().zip(0..).filter_map(|((person, track), take)| {
        let vector = track.appearance.filter(|appearance| !appearance.grey)?.descriptor.into();
        Some(Sample { person: person?.0, camera: track.key.camera.0, take, vector })
    });
    let Outcome { comparison, metric } = fit(samples.collect())?;
    let verdict = match metric {
        None => "The metric is not clearly better, so nothing was changed.",
        Some(_) if dry_run => "The metric is better. Run this without --dry-run to adopt it.",
        Some(metric) => {
            state.ask(Request::SetMetric(Some(metric))).map(|()| "The metric is better, and now in use.")?
        }
    };
    report(&comparison, verdict)
}

fn fine_tune(config: &Path, out: PathBuf, steps: u32, device: DeviceChoice) -> Result<()> {
    let config = Config::read(config)?;
    let runtime = device.runtime()?;
    let start = match &config.models.embedder {
        Some(file) if is_outside_model(&file.path) => {
            bail!("an ONNX or OpenVINO embedder cannot be tuned; leave out --tune to fit a metric for it")
        }
        Some(file) => Weights::read(&file.path)?,
        None => Embedder::built_in_weights()?,
    };
    let detector = load_detector(&config.models, &runtime)?;
    let embedder = load_embedder(&config.models, &runtime)?;
    let crops = gather(&config, detector, embedder)?;
    let kept = format!("The weights are better. Set embedder = {:?} under [models].", out.join("embedder.safetensors"));
    let plan = Plan { out, steps, rate: TUNING_RATE, seed: 0, validate_every: steps, device: device.device()? };
    let comparison = tuning::fine_tune(&crops, &start, plan, &*crate::cli::stop_flag()?)?;
    report(
        &comparison,
        if comparison.is_better { &kept } else { "The weights are not clearly better, so they were not kept." },
    )
}

#[cfg(not(feature = "cameras"))]
fn gather(_: &Config, _: reidd_vision::Detector, _: Embedder) -> Result<Vec<tuning::Crop>> {
    bail!("this build has no GStreamer, so it cannot read video")
}

fn report(Comparison { queries, rank_1, mean_reciprocal_rank, .. }: &Comparison, verdict: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "{queries} searches among held-back people   before   after")?;
    let width = queries.to_string().len() + 32;
    for (name, [before, after]) in [("rank-1", rank_1), ("mean reciprocal rank", mean_reciprocal_rank)] {
        writeln!(out, "{name:width$} {:7.1}% {:6.1}%", 100.0 * before, 100.0 * after)?;
    }
    Ok(writeln!(out, "{verdict}")?)
}
