//! Measures the store and the linker under made-up crowds. docs/state.md and docs/many-machines.md give the results.

mod daemon;
mod library;

use anyhow::Result;
use clap::Parser;
use std::path::PathBuf;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Of each simulated edge. Each of them ends a track every `TRACK_SECONDS`, on average.
const CAMERAS_PER_EDGE: usize = 50;
const TRACK_SECONDS: f32 = 5.0;

#[derive(Parser)]
enum Trial {
    /// Play days of a busy site through tracker, linker and store, printing memory and disk after each
    Soak { state: PathBuf, days: u32 },
    /// Fill a site with people seen in the last minutes, and time searches over them
    Fill { state: PathBuf, people: usize },
    /// Fill a site with the tracks of the last 60 hours, each of somebody new
    History { state: PathBuf, tracks: usize },
    /// Run `reidd link` under edges of 50 cameras, each camera ending a track every 5 seconds
    Edges { reidd: PathBuf, state: PathBuf, nats: String, edges: usize, seconds: f32 },
    /// Time the events of one such edge during the slowest queries, and then during `forget --all`
    Forget { reidd: PathBuf, state: PathBuf, nats: String },
}

fn percentiles(mut seconds: Vec<f64>) -> String {
    seconds.sort_by(f64::total_cmp);
    let at = |share: f64| seconds.get(((seconds.len() as f64 - 1.0) * share) as usize).map_or(f64::NAN, |at| at * 1e3);
    format!("median {:.0} ms, p99 {:.0} ms, worst {:.0} ms, of {}", at(0.5), at(0.99), at(1.0), seconds.len())
}

fn main() -> Result<()> {
    match Trial::parse() {
        Trial::Soak { state, days } => library::soak(&state, days),
        Trial::Fill { state, people } => library::fill(&state, people),
        Trial::History { state, tracks } => library::history(&state, tracks),
        Trial::Edges { reidd, state, nats, edges, seconds } => daemon::edges(&reidd, &state, &nats, edges, seconds),
        Trial::Forget { reidd, state, nats } => daemon::forget(&reidd, &state, &nats),
    }
}
