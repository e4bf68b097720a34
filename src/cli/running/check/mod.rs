//! `reidd check`.

mod sinks;
mod tally;
mod walk_test;

use crate::cli::device::{DeviceChoice, load_detector, load_embedder_for_cameras};
use crate::config::Config;
use anyhow::{Result, ensure};
use reidd_camera::ingest::{Session, StopToken, Timeouts};
use reidd_camera::settings::Camera;
use reidd_core::report::Failure;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long each camera is watched to measure its rate, and how many are watched at once.
const WATCH: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_name = "FILE")]
    cameras: PathBuf,
    /// Then watch while somebody walks past, and say whether people are large and clear enough to link
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, default_missing_value = "60", value_parser = clap::value_parser!(u64).range(1..=3600))]
    watch: Option<u64>,
    /// Where --watch saves a picture from each camera
    #[arg(long, value_name = "DIR", default_value = "reidd-check", requires = "watch")]
    snapshots: PathBuf,
}

fn describe(camera: &Camera) -> Result<String, Failure> {
    let mut session = Session::open(camera, false, Timeouts::default())?;
    let never = StopToken::never();
    let first = session.next_frame(&never)?;
    let since = Instant::now();
    let mut frames = 0u32;
    let mut span = Duration::ZERO;
    // By the stream's own stamps: the first frames often come in a burst, and a stated rate is often wrong.
    while span < WATCH && since.elapsed() < 2 * WATCH {
        let frame = match session.next_frame(&never) {
            Err(_) if camera.source.is_file() => break,
            frame => frame?,
        };
        let stamped = frame.pts().zip(first.pts()).and_then(|(last, first)| u64::try_from(last - first).ok());
        frames = frames + 1 + frame.skipped as u32;
        span = stamped.map_or(span, Duration::from_micros);
    }
    let rate = (!span.is_zero()).then(|| f64::from(frames) / span.as_secs_f64()).or(first.stated_rate());
    let [height, width] = first.picture().size();
    let rate = rate.map_or("unknown".to_owned(), |rate| format!("{rate:.1}"));
    Ok(format!("{}, {width} x {height}, {rate} fps", session.codec()))
}

fn title(camera: &Camera) -> String {
    camera.label.as_ref().map_or(camera.name.clone(), |label| format!("{} ({label})", camera.name))
}

pub fn run(arguments: &Arguments, device: DeviceChoice) -> Result<()> {
    let config = Config::read(&arguments.cameras)?;
    let mut readable = Vec::new();
    for cameras in config.cameras.chunks(AT_ONCE) {
        std::thread::scope(|scope| {
            let checks: Vec<_> = cameras.iter().map(|camera| scope.spawn(|| describe(camera))).collect();
            cameras.iter().zip(checks).try_for_each(|(camera, check)| {
                let outcome = check.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                if outcome.is_ok() {
                    readable.push(camera);
                }
                let outcome = outcome.unwrap_or_else(|failure| format!("cannot be read: {failure}"));
                writeln!(std::io::stdout(), "{}: {outcome}", title(camera))
            })
        })?;
    }
    let sinks = sinks::run(&config);
    if let Some(seconds) = arguments.watch.filter(|_| !readable.is_empty()) {
        let runtime = device.runtime()?;
        let detector = load_detector(&config.models, &runtime)?;
        let embedder = load_embedder_for_cameras(&config.models, &runtime)?;
        walk_test::run(&readable, detector, embedder, Duration::from_secs(seconds), &arguments.snapshots)?;
    }
    let all = config.cameras.len();
    let failures = config.cameras.len() - readable.len();
    ensure!(failures == 0, "{failures} of {all} cameras cannot be read");
    sinks
}
