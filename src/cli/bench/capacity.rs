//! How many cameras this machine can hold, from the CPU time of each stage.

use anyhow::{Context, Result, ensure};
use reidd_camera::ingest::{self, ANALYSIS_INTERVAL, Session, StopToken, Timeouts};
use reidd_camera::pipeline::{Options, Pipelines, TYPICAL_ROI};
use reidd_camera::settings::Camera;
use reidd_core::domain::{CameraId, Rect};
use reidd_site::Clock;
use reidd_train::usage::cpu_seconds;
use reidd_vision::{Detector, Embedder, Mask, MotionDetector};
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// The share of the cores that is counted on. The rest is for the network, linking, the store and busy moments.
const USABLE: f64 = 0.75;
/// Crops that somebody in view gives in a second, over the benchmark scenes.
const CROPS_A_SECOND: f64 = 1.2;
const CLIP_FRAMES: u32 = 30;

#[derive(clap::Args)]
pub struct Cameras {
    /// The cameras' picture
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "640x360", value_parser = size)]
    size: [usize; 2],
    /// Their frames a second
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u8).range(1..=120))]
    rate: u8,
    /// People in each one's view, on average
    #[arg(long, default_value_t = 1.0, value_parser = people)]
    people: f64,
    /// Follow the people in a recording from one of the cameras, and count by what that costs
    #[arg(long, value_name = "FILE", conflicts_with_all = ["size", "rate", "people"])]
    pub video: Option<PathBuf>,
}

fn size(text: &str) -> Result<[usize; 2]> {
    let side = |side: &str| side.trim().parse().ok().filter(|side| (64..=8192).contains(side));
    let sides = text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([side(height)?, side(width)?]));
    sides.context("expected a size such as 1920x1080, with sides from 64 to 8192")
}

fn people(text: &str) -> Result<f64> {
    text.parse().ok().filter(|people| (0.0..=100.0).contains(people)).context("expected a number from 0 to 100")
}

/// How many a second one core does.
#[derive(Serialize)]
struct Stages {
    decode: f64,
    motion: f64,
    detect: f64,
    embed: f64,
}

#[derive(Serialize)]
pub struct Capacity {
    cameras: u32,
    like: String,
    cores: usize,
    cores_for_each: f64,
    stages: Option<Stages>,
}

impl fmt::Display for Capacity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { cameras, like, cores, cores_for_each, stages } = self;
        if let Some(Stages { decode, motion, detect, embed }) = stages {
            writeln!(out, "one core, each second: decodes {decode:.0} frames, or checks {motion:.0} for motion,")?;
            writeln!(out, "  or finds {detect:.0} people, or describes {embed:.0}")?;
        }
        write!(out, "cameras: about {cameras} on {cores} cores ({like}; {cores_for_each:.3} of a core each)")
    }
}

/// Items for each second of CPU time, which other work on the machine changes little.
fn rate(seconds: u16, mut round: impl FnMut() -> Result<u32>) -> Result<f64> {
    round()?;
    let start = cpu_seconds("self")?;
    let mut items = 0;
    loop {
        items += round()?;
        let spent = cpu_seconds("self")? - start;
        if spent > (f64::from(seconds) / 3.0).max(0.1) {
            return Ok(f64::from(items) / spent);
        }
    }
}

pub fn measure(cameras: &Cameras, detector: Detector, embedder: Embedder, seconds: u16) -> Result<Capacity> {
    let Cameras { size: size @ [height, width], rate, people, ref video } = *cameras;
    let (cores_for_each, like, stages) = match video {
        Some(path) => (cost_of_video(path.clone(), detector, embedder)?, format!("like {}", path.display()), None),
        None => {
            let stages = stages(size, rate, &detector, &embedder, seconds)?;
            let frames = f64::from(rate);
            let searches = frames / (frames * f64::from(ANALYSIS_INTERVAL)).ceil();
            let rois = if detector.takes_any_size() { people } else { people.min(1.0) };
            let cost = frames / stages.decode
                + searches * (1.0 / stages.motion + rois / stages.detect)
                + people * CROPS_A_SECOND / stages.embed;
            (cost, format!("H.264, {width} x {height}, {rate} fps, {people} in view"), Some(stages))
        }
    };
    let cores = rayon::current_num_threads();
    Ok(Capacity { cameras: (cores as f64 * USABLE / cores_for_each) as u32, like, cores, cores_for_each, stages })
}

fn stages(size: [usize; 2], frame_rate: u8, detector: &Detector, embedder: &Embedder, seconds: u16) -> Result<Stages> {
    let clip = tempfile::NamedTempFile::new()?;
    ingest::write_test_clip(clip.path(), size, frame_rate, CLIP_FRAMES)
        .context("cannot make a clip; give one with --video")?;
    let camera = Camera::of_file(clip.path().to_owned());
    let open = || Session::open(&camera, false, Timeouts::default());
    let decode = rate(seconds, || {
        let mut session = open()?;
        Ok(std::iter::from_fn(|| session.next_frame(&StopToken::never()).ok()).count() as u32)
    })?;
    let frame = open()?.next_frame(&StopToken::never())?;
    let mut motion_detector = MotionDetector::default();
    let picture = frame.picture();
    let bounds = frame.picture().bounds();
    motion_detector.observe(picture, &Mask::default());
    motion_detector.update_background(&[], true);
    let motion = rate(seconds, || {
        motion_detector.observe(picture, &Mask::default());
        Ok(1 + motion_detector.moving_regions(&[]).len() as u32)
    })?;
    let [roi_height, roi_width] = TYPICAL_ROI;
    let scale = roi_height / (0.4 * bounds.h);
    let roi = Rect::around(bounds.centre(), roi_width / scale, roi_height / scale);
    let detect = rate(seconds, || detector.detect_region(picture, roi, scale).map(|_| 1))?;
    let embed = rate(seconds, || embedder.describe([(picture, roi)]).map(|_| 1))?;
    Ok(Stages { decode, motion, detect, embed })
}

/// CPU seconds for each second of it.
fn cost_of_video(path: PathBuf, detector: Detector, embedder: Embedder) -> Result<f64> {
    let camera = Camera::of_file(path);
    let options = Options { recorded: true, ..Options::live(Clock::start().reader()) };
    let start = cpu_seconds("self")?;
    let (_pipelines, reports) = Pipelines::start(detector, Arc::new(embedder), options, vec![(CameraId(0), camera)])?;
    let mut span = None;
    for report in reports {
        span = Some((span.map_or(report.time, |(first, _)| first), report.time));
        if let Some(failure) = report.message.broken_file() {
            return Err(failure.clone().into());
        }
    }
    let length = span.map_or(0.0, |(first, last)| last.seconds_since(first));
    ensure!(length >= 1.0, "the video is under a second long; a minute of a usual scene is best");
    Ok((cpu_seconds("self")? - start) / f64::from(length))
}
