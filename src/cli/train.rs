//! `reidd train`.

use super::device::DeviceChoice;
use crate::nn::Weights;
use crate::train::detector::DetectorTask;
use crate::train::embedder::EmbedderTask;
use crate::train::{Plan, train};
use crate::vision::{Detector, Embedder};
use anyhow::{Result, ensure};
use clap::value_parser;
use std::path::PathBuf;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Network {
    /// From crops named PERSON_ANYTHING (as Market-1501's are), or with a folder for each person
    Embedder,
    /// From photos with YOLO labels
    Detector,
}

#[derive(clap::Args)]
pub struct Arguments {
    network: Network,
    /// One folder for each data set
    #[arg(required = true, value_name = "FOLDER")]
    data: Vec<PathBuf>,
    /// Folder for the weights and the checkpoint. A run resumes from the checkpoint it finds there
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Weights to start from: reidd's, or an ImageNet ResNet-18's in safetensors [default: the built-in ones]
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    #[arg(long, default_value_t = 4000, value_parser = value_parser!(u32).range(1..=100_000_000))]
    steps: u32,
    /// Crops in each step [default: 64 for the embedder, 24 for the detector]
    #[arg(long, value_parser = value_parser!(u16).range(2..=4096))]
    batch: Option<u16>,
    /// Peak learning rate
    #[arg(long, default_value_t = 0.0008, value_parser = fraction)]
    rate: f32,
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Share of the people or photos to keep out of training, for validation
    #[arg(long, default_value_t = 0.03, value_parser = fraction)]
    hold_out: f32,
    /// Detector only: people under this share of their photo's height count neither way. A teacher often guesses at them
    #[arg(long, default_value_t = 0.0, value_parser = fraction)]
    least_height: f32,
    /// Steps between writing and validating the weights
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    validate_every: u32,
}

fn fraction(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|value| (0.0..1.0).contains(value)).ok_or("expected a number from 0 to below 1")
}

pub fn run(arguments: Arguments, device: DeviceChoice) -> Result<()> {
    let Arguments { network, data, out, start, steps, batch, rate, seed, hold_out, least_height, validate_every } =
        arguments;
    let start = match (start, network) {
        (Some(path), _) => Weights::read(&path),
        (None, Network::Embedder) => Embedder::built_in_weights(),
        (None, Network::Detector) => Detector::built_in_weights(),
    }?;
    let plan = Plan { out, start, steps, rate, seed, validate_every, device: device.device()? };
    let (stop, batch) = (super::stop_flag()?, batch.map(usize::from));
    let finished = match network {
        Network::Embedder => {
            train(&EmbedderTask::new(&data, hold_out, batch.unwrap_or(64), &plan.device)?, &plan, &stop)
        }
        Network::Detector => {
            train(&DetectorTask::new(&data, hold_out, batch.unwrap_or(24), least_height)?, &plan, &stop)
        }
    }?;
    ensure!(finished, "stopped before the last step; run the same command to go on");
    Ok(())
}
