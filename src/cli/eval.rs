//! `reidd eval`.

use super::device::{DeviceChoice, ModelArguments, load_detector, load_embedder};
use crate::data::{people, scenes};
use crate::eval::{detection, retrieval};
use crate::nn::Runtime;
use anyhow::Result;
use serde::Serialize;
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    network: Network,
    #[command(flatten)]
    models: ModelArguments,
    /// Run in floating point, as training does, and not in int8
    #[arg(long, global = true)]
    float: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Network {
    /// Rank-1, 5 and 10 and mAP, looking for each query in the gallery
    Embedder {
        queries: PathBuf,
        /// [default: the other queries]
        gallery: Option<PathBuf>,
    },
    /// AP50 on photos with YOLO labels
    Detector { photos: PathBuf },
}

pub fn run(Arguments { network, models, float, json }: Arguments, device: DeviceChoice) -> Result<()> {
    let runtime = if float { Runtime::Float(device.device()?) } else { device.runtime()? };
    match network {
        Network::Embedder { queries, gallery } => {
            let embedder = load_embedder(&models.models(), &runtime)?;
            let (queries, gallery) = (people::read(&queries)?, gallery.as_deref().map(people::read).transpose()?);
            let queries = retrieval::embed_all(&embedder, &queries)?;
            let gallery = gallery.as_ref().map(|gallery| retrieval::embed_all(&embedder, gallery)).transpose()?;
            print(&retrieval::score(&queries, gallery.as_ref().unwrap_or(&queries))?, json)
        }
        Network::Detector { photos } => {
            print(&detection::score(&load_detector(&models.models(), &runtime)?, &scenes::read(&photos)?)?, json)
        }
    }
}

fn print(figures: &(impl Serialize + Display), json: bool) -> Result<()> {
    let line = if json { serde_json::to_string(figures)? } else { figures.to_string() };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
