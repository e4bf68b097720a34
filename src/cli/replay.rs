//! `reidd replay`.

use super::device::{DeviceChoice, ModelArguments};
use super::print_json;
use anyhow::Result;
use clap::value_parser;
use reidd_train::replay::{index, load, market, pairs};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Benchmark {
    /// Link Market-1501's test people in their true order, and count the errors beside nearest neighbour's
    Market {
        /// The folder that holds bounding_box_test
        folder: PathBuf,
        #[command(flatten)]
        models: ModelArguments,
    },
    /// Fit adapt's metric on half of the people in two cameras' folders, such as VIPeR's, and score the other half
    Pairs {
        /// Of crops named PERSON_ANYTHING
        #[arg(num_args = 2, required = true, value_name = "FOLDER")]
        cameras: Vec<PathBuf>,
        #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=100))]
        trials: u32,
        #[command(flatten)]
        models: ModelArguments,
    },
    /// Time the index on made-up vectors, against exact search. It needs 4 kB of memory for each
    Index {
        #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
        tracks: u32,
        #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=100_000))]
        queries: u32,
        #[arg(long, default_value = "scan")]
        way: index::Way,
    },
    /// Time the linker on a large site of made-up people
    Load(load::Load),
}

pub fn run(benchmark: Benchmark, device: DeviceChoice) -> Result<()> {
    let embedder = |models: ModelArguments| models.embedder(&device.runtime()?);
    match benchmark {
        Benchmark::Market { folder, models } => print_json(&market::run(&folder, &embedder(models)?)?),
        Benchmark::Pairs { cameras, trials, models } => print_json(&pairs::run(&cameras, &embedder(models)?, trials)?),
        Benchmark::Index { tracks, queries, way } => print_json(&index::run(tracks as usize, queries as usize, way)?),
        Benchmark::Load(load) => print_json(&load::run(load)?),
    }
}
