//! `reidd train`.

use super::device::{DeviceChoice, ModelArguments};
use anyhow::{Context, Result, ensure};
use clap::value_parser;
use reidd_train::data::people;
use reidd_train::data::vectors::Vectors;
use reidd_train::train::attributes::AttributeTask;
use reidd_train::train::detector::DetectorTask;
use reidd_train::train::distil::{Course, DistilTask};
use reidd_train::train::embedder::EmbedderTask;
use reidd_train::train::{Plan, Teacher, paper, train};
use reidd_vision::nn::Weights;
use reidd_vision::nn::mudeep::Layout;
use reidd_vision::nn::mudeep::paper::FEATURES;
use reidd_vision::{Detector, Embedder, Runtimes};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    network: Network,
}

#[derive(clap::Subcommand)]
enum Network {
    /// From crops named PERSON_ANYTHING (as Market-1501's are), or with a folder for each person; or, with
    /// --teacher, from any crops of people
    Embedder {
        #[command(flatten)]
        run: Run,
        #[command(flatten)]
        tuning: Tuning,
        #[command(flatten)]
        growth: Growth,
        /// A better embedder to copy, in place of labels: an .onnx or .xml model, or weights from `reidd train`
        #[arg(long, value_name = "FILE")]
        teacher: Option<PathBuf>,
        /// Views of the crops that the teacher is shown [default: a quarter of --steps times --batch]
        #[arg(long, requires = "teacher", value_parser = value_parser!(u32).range(1..))]
        views: Option<u32>,
        #[command(flatten)]
        runtimes: Runtimes,
    },
    /// From photos with YOLO labels
    Detector {
        #[command(flatten)]
        run: Run,
        #[command(flatten)]
        tuning: Tuning,
        /// People under this share of their photo's height count neither way. A teacher often guesses at them
        #[arg(long, default_value_t = 0.0, value_parser = fraction)]
        least_height: f32,
        /// A larger detector from `reidd train`, whose output is learned as well as the labels
        #[arg(long, value_name = "FILE")]
        teacher: Option<PathBuf>,
    },
    /// The head that describes people, from crops with an attributes.csv or PETA's Label.txt
    Attributes {
        #[command(flatten)]
        run: Run,
        /// Crops labelled only by person, for the second and third stages. May be repeated
        #[arg(long, value_name = "FOLDER")]
        people: Vec<PathBuf>,
        /// The embedder that the head is for: weights from `reidd train`, or an .onnx or .xml model [default: the built-in one]
        #[arg(long, value_name = "FILE")]
        weights: Option<PathBuf>,
        #[command(flatten)]
        runtimes: Runtimes,
        /// Share of the labels to keep out of training, for validation
        #[arg(long, default_value_t = 0.05, value_parser = fraction)]
        hold_out: f32,
    },
    /// MuDeep as published, from crops labelled as the embedder's. For study: the daemon cannot run it
    Mudeep {
        #[command(flatten)]
        run: Run,
        /// The width of the feature. The paper's needs about 8 GB of memory
        #[arg(long, default_value_t = FEATURES as u16, value_parser = value_parser!(u16).range(2..=FEATURES as i64))]
        features: u16,
    },
}

#[derive(clap::Args)]
struct Run {
    /// One folder for each data set
    #[arg(required = true, value_name = "FOLDER")]
    data: Vec<PathBuf>,
    /// Folder for the weights and the checkpoint. A run resumes from the checkpoint it finds there
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// [default: 4000; for attributes, 1000 in each stage]
    #[arg(long, value_parser = value_parser!(u32).range(1..=100_000_000))]
    steps: Option<u32>,
    /// Crops in each step [default: 64; 32 with a teacher, 24 for the detector, 256 for attributes]
    #[arg(long, value_parser = value_parser!(u16).range(2..=4096))]
    batch: Option<u16>,
    /// Peak learning rate [default: 0.0008; 0.001 for mudeep and attributes]
    #[arg(long, value_parser = fraction)]
    rate: Option<f32>,
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

#[derive(clap::Args)]
struct Tuning {
    /// Weights to start from: reidd's, or an ImageNet ResNet-18's in safetensors [default: the built-in ones]
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// Share of the people or photos to keep out of training, for validation
    #[arg(long, default_value_t = 0.03, value_parser = fraction)]
    hold_out: f32,
    /// Steps between writing and validating the weights
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    validate_every: u32,
}

/// Ways to make the embedder larger than the one that it starts from.
#[derive(clap::Args)]
struct Growth {
    /// The height to which crops are stretched; their width is half of it [default: that of --start]
    #[arg(long, value_name = "PIXELS")]
    crop_height: Option<usize>,
    /// Residual blocks before multi-scale A, and in the reduction [default: those of --start]
    #[arg(long, num_args = 2, value_names = ["EARLY", "LATE"], value_parser = value_parser!(u8).range(2..=16))]
    blocks: Vec<u8>,
}

impl Growth {
    fn applied_to(&self, start: &Weights) -> Result<Layout> {
        let mut layout = Layout::of(start)?;
        if let [early, late] = self.blocks[..] {
            layout.blocks = [early.into(), late.into()];
        }
        match self.crop_height {
            Some(height) => layout.with_crop_height(height),
            None => Ok(layout),
        }
    }
}

pub(super) fn fraction(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|value| (0.0..1.0).contains(value)).ok_or("expected a number from 0 to below 1")
}

impl Run {
    /// `steps` and `rate` are the defaults.
    fn plan(&self, steps: u32, rate: f32, device: DeviceChoice) -> Result<Plan> {
        let steps = self.steps.unwrap_or(steps);
        let rate = self.rate.unwrap_or(rate);
        let device = device.device()?;
        Ok(Plan { out: self.out.clone(), steps, rate, seed: self.seed, validate_every: u32::MAX, device })
    }

    fn batch(&self, default: u16) -> usize {
        self.batch.unwrap_or(default).into()
    }
}

impl Tuning {
    fn begin(&self, run: &Run, built_in: fn() -> Result<Weights>, device: DeviceChoice) -> Result<(Weights, Plan)> {
        let start = self.start.as_deref().map_or_else(built_in, Weights::read)?;
        Ok((start, Plan { validate_every: self.validate_every, ..run.plan(4000, 0.0008, device)? }))
    }
}

pub fn run(Arguments { network }: Arguments, device: DeviceChoice) -> Result<()> {
    let finished = match network {
        Network::Embedder { run, tuning, growth, teacher: None, .. } => {
            let (start, plan) = tuning.begin(&run, Embedder::built_in_weights, device)?;
            let layout = growth.applied_to(&start)?;
            let task = EmbedderTask::new(&run.data, layout, tuning.hold_out, run.batch(64), &plan.device)?;
            train(&task, &start, &plan, &*super::stop_flag()?)?
        }
        Network::Embedder { run, tuning, growth, teacher, views, runtimes } => {
            let (start, plan) = tuning.begin(&run, Embedder::built_in_weights, device)?;
            let teacher = ModelArguments::new(teacher, runtimes).embedder(&device.runtime()?)?;
            let batch = run.batch(32);
            let views = views.map_or((u64::from(plan.steps) * batch as u64).div_ceil(4), u64::from);
            let course = Course { folders: &run.data, hold_out: tuning.hold_out, batch, views };
            let task = DistilTask::new(&course, growth.applied_to(&start)?, teacher, &plan)?;
            train(&task, &task.layout().usable(start)?, &plan, &*super::stop_flag()?)?
        }
        Network::Detector { run, tuning, least_height, teacher } => {
            let (start, plan) = tuning.begin(&run, Detector::built_in_weights, device)?;
            let teacher = teacher.map(|path| {
                let teacher = Teacher::new(&Weights::read(&path)?, &device.runtime()?);
                teacher.with_context(|| format!("cannot use {}", path.display()))
            });
            let task =
                DetectorTask::new(&run.data, tuning.hold_out, run.batch(24), least_height, teacher.transpose()?)?;
            train(&task, &start, &plan, &*super::stop_flag()?)?
        }
        Network::Mudeep { run, features } => {
            let plan = run.plan(4000, 0.001, device)?;
            paper::train(&run.data, run.batch(64), features.into(), &plan, &*super::stop_flag()?)?
        }
        Network::Attributes { run, people, weights, runtimes, hold_out } => {
            let embedder = ModelArguments::new(weights, runtimes).embedder(&device.runtime()?)?;
            let vectors = Vectors { embedder: &embedder, cache: Some(&run.out.join("vectors")) };
            let people = people::vectors_by_person(&people, vectors)?;
            let task = AttributeTask::new(&run.data, people, hold_out, run.batch(256), vectors)?;
            return task.train(&run.plan(1000, 0.001, device)?);
        }
    };
    ensure!(finished, "stopped before the last step; run the same command to go on");
    Ok(())
}
