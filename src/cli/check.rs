//! `reidd check`.

use crate::config::{Camera, Config, Source};
use crate::ingest::{Failure, Session, Stop};
use anyhow::{Result, ensure};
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
}

fn describe(camera: &Camera) -> Result<String, Failure> {
    let (mut session, never) = (Session::open(&camera.source, false)?, Stop::never());
    let first = session.next_frame(&never)?;
    let (since, mut frames, mut span) = (Instant::now(), 0u32, Duration::ZERO);
    // By the stream's own stamps: the first frames often come in a burst, and a stated rate is often wrong.
    while span < WATCH && since.elapsed() < 2 * WATCH {
        let frame = match session.next_frame(&never) {
            Err(_) if matches!(camera.source, Source::File { .. }) => break,
            frame => frame?,
        };
        let stamped = frame.stamp().zip(first.stamp()).and_then(|(last, first)| u64::try_from(last - first).ok());
        (frames, span) = (frames + 1, stamped.map_or(span, Duration::from_micros));
    }
    let rate = (!span.is_zero()).then(|| f64::from(frames) / span.as_secs_f64()).or(first.stated_rate());
    let ([height, width], rate) =
        (first.picture().size(), rate.map_or("unknown".to_owned(), |rate| format!("{rate:.1}")));
    Ok(format!("{}, {width} x {height}, {rate} fps", session.codec()))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (config, mut failures) = (Config::read(&arguments.cameras)?, 0);
    for cameras in config.cameras.chunks(AT_ONCE) {
        std::thread::scope(|scope| {
            let checks: Vec<_> = cameras.iter().map(|camera| scope.spawn(|| describe(camera))).collect();
            cameras.iter().zip(checks).try_for_each(|(camera, check)| {
                let outcome = check.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                failures += usize::from(outcome.is_err());
                let label = camera.label.as_ref().map_or(String::new(), |label| format!(" ({label})"));
                writeln!(
                    std::io::stdout(),
                    "{}{label}: {}",
                    camera.name,
                    outcome.unwrap_or_else(|failure| format!("cannot be read: {failure}"))
                )
            })
        })?;
    }
    ensure!(failures == 0, "{failures} of {} cameras cannot be read", config.cameras.len());
    Ok(())
}
