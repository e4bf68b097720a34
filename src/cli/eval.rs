//! `reidd eval`.

use super::device::{DeviceChoice, ModelArguments};
use super::train::fraction;
use anyhow::{Context, Result};
use log::info;
use reidd_train::data::vectors::Vectors;
use reidd_train::data::{people, scenes};
use reidd_train::eval::protocol::{Benchmark, Protocol};
use reidd_train::eval::table::ResultsTable;
use reidd_train::eval::{attributes, detection, pictures, retrieval, tracks};
use reidd_train::train::attributes::{predictions, read_examples};
use reidd_vision::find_photos;
use reidd_vision::nn::mudeep::paper::PaperNetwork;
use reidd_vision::nn::{Runtime, Weights};
use serde::Serialize;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    target: Target,
    #[command(flatten)]
    models: ModelArguments,
    /// Run in floating point, as training does, and not in int8
    #[arg(long, global = true)]
    float: bool,
    /// Keep the crops' vectors in this folder, and use those that are there
    #[arg(long, global = true, value_name = "FOLDER", conflicts_with = "float")]
    cache: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Target {
    /// Rank-1, 5 and 10 and mAP, looking for each query in the gallery
    Embedder {
        #[command(flatten)]
        search: RetrievalArguments,
        /// Also match whole tracks (a person's crops in one camera), with max and with mean pooling
        #[arg(long)]
        video: bool,
    },
    /// The same, by descriptions alone
    Attributes {
        #[command(flatten)]
        search: RetrievalArguments,
        /// Also match under an XQDA metric, fitted on these crops of other people. May be repeated
        #[arg(long, value_name = "FOLDER")]
        xqda: Vec<PathBuf>,
    },
    /// The same, for the --weights of `reidd train mudeep`, by their verification subnet
    Mudeep {
        #[command(flatten)]
        search: RetrievalArguments,
    },
    /// The accuracy of descriptions, on crops with an attributes.csv or PETA's Label.txt
    Descriptions { crops: PathBuf },
    /// Average precision on photos with YOLO labels
    Detector {
        photos: PathBuf,
        /// Also count the false people in these photos of nobody
        #[arg(long, value_name = "FOLDER")]
        nobody: Option<PathBuf>,
        /// Count them from the score that finds this share of the labelled people
        #[arg(long, default_value_t = 0.7, value_parser = fraction, requires = "nobody")]
        recall: f32,
    },
}

#[derive(clap::Args)]
struct RetrievalArguments {
    /// Crops labelled by person, or a data set's own folder
    queries: PathBuf,
    /// [default: the other queries, or the data set's own]
    gallery: Option<PathBuf>,
    /// [default: by the folder's layout, which does not tell cuhk03]
    #[arg(long)]
    protocol: Option<Protocol>,
    /// Draw the CMC curves in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Show the worst mistakes in this PNG or JPEG file. A row is a query, its best right crop, then its best wrong ones
    #[arg(long, value_name = "FILE", value_parser = image_file)]
    mistakes: Option<PathBuf>,
}

fn image_file(text: &str) -> Result<PathBuf, &'static str> {
    let known = image::ImageFormat::from_path(text).is_ok_and(|format| format.writing_enabled());
    known.then(|| text.into()).ok_or("expected a name that ends in .png or .jpg")
}

impl RetrievalArguments {
    fn run(&self, json: bool, table: impl FnOnce(&Benchmark) -> Result<ResultsTable>) -> Result<()> {
        let benchmark = Benchmark::read(&self.queries, self.gallery.as_deref(), self.protocol)?;
        let table = table(&benchmark)?;
        print(&table, json)?;
        let cannot_write = |path: &Path| format!("cannot write {}", path.display());
        if let Some(path) = &self.plot {
            std::fs::write(path, pictures::cmc_plot(&table)?).with_context(|| cannot_write(path))?;
        }
        if let Some(path) = &self.mistakes {
            match pictures::contact_sheet(&benchmark.crops, &table.rows[0].1)? {
                Some(sheet) => sheet.save(path).with_context(|| cannot_write(path))?,
                None => info!("there are no mistakes to show in {}", path.display()),
            }
        }
        Ok(())
    }
}

const NO_HEAD: &str = "this embedder has no attribute head; name one with --attributes";

pub fn run(Arguments { target, models, float, cache, json }: Arguments, device: DeviceChoice) -> Result<()> {
    let runtime = if float { Runtime::Float(device.device()?) } else { device.runtime()? };
    let embedder = || models.embedder(&runtime);
    let cache = cache.as_deref();
    match target {
        Target::Embedder { search, video } => search.run(json, |benchmark| {
            let Benchmark { protocol, crops, trials } = benchmark;
            let vectors = Vectors { embedder: &embedder()?, cache }.of(crops)?;
            let mut rows = vec![("single_query", retrieval::score(crops, trials, &vectors)?)];
            if *protocol == Protocol::Market1501 {
                rows.push(("multiple_query", tracks::multiple_query(benchmark, &vectors)?));
            }
            if video {
                rows.push(("tracks_max_pooled", tracks::video(benchmark, &vectors, tracks::max)?));
                rows.push(("tracks_mean_pooled", tracks::video(benchmark, &vectors, tracks::mean)?));
            }
            Ok(ResultsTable { protocol: *protocol, rows })
        }),
        Target::Attributes { search, xqda } => search.run(json, |benchmark| {
            let vectors = Vectors { embedder: &embedder()?, cache };
            let head = vectors.embedder.head().context(NO_HEAD)?;
            let people = people::vectors_by_person(&xqda, vectors)?;
            attributes::identify(head, benchmark, &vectors.of(&benchmark.crops)?, &people)
        }),
        Target::Mudeep { search } => search.run(json, |Benchmark { protocol, crops, trials }| {
            let path = models.weights.as_deref().context("name the mudeep.safetensors to score with --weights")?;
            let network = PaperNetwork::new(&Weights::read(path)?, &device.device()?)
                .with_context(|| format!("cannot use {}", path.display()))?;
            let found = retrieval::score_with(crops, trials, network.comparer(crops)?)?;
            Ok(ResultsTable { protocol: *protocol, rows: vec![("single_query", found)] })
        }),
        Target::Descriptions { crops } => {
            let vectors = Vectors { embedder: &embedder()?, cache };
            let head = vectors.embedder.head().context(NO_HEAD)?;
            print(&attributes::accuracy(predictions(head, &read_examples(&crops, vectors)?)?)?, json)
        }
        Target::Detector { photos, nobody, recall } => {
            let scenes = scenes::read(&photos)?;
            let nobody = nobody.as_deref().map(find_photos).transpose()?;
            let detector = models.detector(&runtime)?;
            let mut precision = detection::score(&detector, &scenes)?;
            if let Some(nobody) = nobody {
                precision.count_false_people(&detector, &nobody, recall)?;
            }
            print(&precision, json)
        }
    }
}

fn print(figures: &(impl Serialize + Display), json: bool) -> Result<()> {
    let line = if json { serde_json::to_string(figures)? } else { figures.to_string() };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
