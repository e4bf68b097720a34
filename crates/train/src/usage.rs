//! What a process has used, from Linux. `process` is its id, or `self`.

use anyhow::{Context, Result};

pub fn cpu_seconds(process: &str) -> Result<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let status = std::fs::read_to_string(format!("/proc/{process}/stat")).context("cannot read /proc")?;
    let after_name = status.rsplit(')').next().unwrap_or_default();
    let user_and_system = after_name.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
    Ok(user_and_system.sum::<Result<f64, _>>()? / TICKS_A_SECOND)
}

pub fn resident_megabytes(process: &str) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).context("cannot read /proc")?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    Ok(kilobytes.unwrap_or_default().parse::<u64>()? / 1024)
}
