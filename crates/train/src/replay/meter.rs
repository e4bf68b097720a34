//! Times work, less its waits for a core.

use anyhow::{Context, Result};
use std::time::Instant;

/// The seconds that this thread has spent waiting for a core.
fn waited() -> Result<f64> {
    let text = std::fs::read_to_string("/proc/thread-self/schedstat").context("cannot read this thread's times")?;
    Ok(text.split(' ').nth(1).unwrap_or_default().parse::<f64>()? / 1e9)
}

/// Adds the seconds that `work` takes to `total`, less those in which other programs had the core.
pub fn timed<T>(total: &mut f64, work: impl FnOnce() -> T) -> Result<T> {
    let began = Instant::now();
    let before = waited()?;
    let result = work();
    *total += -(waited()? - before) + began.elapsed().as_secs_f64();
    Ok(result)
}
