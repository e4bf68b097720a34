//! Tries each sink.

use crate::config::Config;
use anyhow::{Result, ensure};
use reidd_net::sink;
use std::io::Write;

pub fn run(config: &Config) -> Result<()> {
    let (cameras, mut failures): (Vec<_>, _) = (config.cameras.iter().map(|camera| camera.name.clone()).collect(), 0);
    std::thread::scope(|scope| {
        let checks: Vec<_> = config.sinks.iter().map(|sink| scope.spawn(|| sink::check(sink, &cameras))).collect();
        config.sinks.iter().zip(checks).try_for_each(|(sink, check)| {
            let outcome = check.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            failures += usize::from(outcome.is_err());
            writeln!(std::io::stdout(), "sink {}: {}", sink.name, outcome.unwrap_or_else(|error| format!("{error:#}")))
        })
    })?;
    ensure!(failures == 0, "{failures} of {} sinks cannot be used", config.sinks.len());
    Ok(())
}
