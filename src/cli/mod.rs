//! The command line.

mod bench;
mod commissioning;
mod device;
mod eval;
mod graph;
mod images;
mod manual;
mod models;
mod probe;
mod replay;
mod running;
mod train;

use crate::config::ConfigError;
use crate::signals::Signals;
use anyhow::Result;
use clap::{Parser, Subcommand};
use device::DeviceChoice;
use reidd_net::relay::JoinRefused;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[derive(Parser)]
#[command(version, about, subcommand_negates_reqs = true, arg_required_else_help = true)]
struct Call {
    #[command(subcommand)]
    command: Option<Command>,
    #[cfg(feature = "cameras")]
    #[command(flatten)]
    follow: running::Arguments,
    /// Where the networks run: auto, cpu or cuda:N
    #[arg(long, global = true, default_value = "auto")]
    device: DeviceChoice,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Running(running::Command),
    /// Print the people in each image, as a line of JSON
    Detect(images::Arguments),
    /// Print the appearance vector of each crop, as a line of JSON
    Embed(images::Arguments),
    /// Find ONVIF cameras on the network, and print a [[camera]] entry for each
    Discover(commissioning::discover::Arguments),
    /// Print [[camera]] entries for the cameras of another program
    #[command(subcommand)]
    Import(commissioning::frigate::Import),
    /// Install and list publishers' models
    #[command(subcommand)]
    Models(models::Command),
    /// Train a network, or resume its training
    Train(train::Arguments),
    /// Score a network on labelled images
    Eval(eval::Arguments),
    /// Measure the linker, with no video
    #[command(subcommand)]
    Replay(replay::Benchmark),
    /// Time each stage, and say how many cameras this machine can hold
    Bench(bench::Arguments),
    /// Compare a device's outputs and gradients with the CPU's, and time it at each size of batch
    Probe(probe::Arguments),
    /// Print the layers of a detector or an embedder, as JSON
    Graph(graph::Arguments),
    /// Write the man pages into a folder
    Manual { folder: std::path::PathBuf },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("REIDD_LOG", "reidd=info"))
        .format_target(false)
        .init();
    match run(Call::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("reidd: {error:#}");
            ExitCode::from(if error.is::<ConfigError>() || error.is::<JoinRefused>() { 2 } else { 1 })
        }
    }
}

fn run(call: Call) -> Result<()> {
    let device = call.device;
    let Some(command) = call.command else {
        #[cfg(feature = "cameras")]
        return running::follow(call.follow, device);
        #[cfg(not(feature = "cameras"))]
        return Err(ConfigError::new("name a command; this build has no GStreamer, so it follows no cameras").into());
    };
    match command {
        Command::Running(command) => running::run(command, device),
        Command::Probe(arguments) => probe::run(&arguments, device),
        Command::Graph(arguments) => graph::run(&arguments),
        Command::Manual { folder } => manual::pages(&folder),
        Command::Completions { shell } => manual::completions(shell),
        Command::Detect(arguments) => images::detect(&arguments, device),
        Command::Embed(arguments) => images::embed(&arguments, device),
        Command::Discover(arguments) => commissioning::discover::run(arguments),
        Command::Import(import) => commissioning::frigate::run(import),
        Command::Models(command) => models::run(command),
        Command::Train(arguments) => train::run(arguments, device),
        Command::Eval(arguments) => eval::run(arguments, device),
        Command::Bench(arguments) => bench::run(&arguments, device),
        Command::Replay(benchmark) => replay::run(benchmark, device),
    }
}

/// Becomes true on SIGTERM or SIGINT. A second signal ends the process at once.
fn stop_flag() -> Result<Arc<AtomicBool>> {
    Ok(Signals::listen()?.stop)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(value)?)?)
}
