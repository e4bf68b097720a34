//! The command line.

mod adapt;
mod bench;
mod check;
mod device;
mod eval;
mod follow;
mod images;
mod manage;
mod manual;
mod people;
mod photos;
mod probe;
mod replay;
mod state;
mod train;

use crate::config::ConfigError;
use crate::daemon::signals::Signals;
use crate::site::Refusal;
use anyhow::Result;
use clap::{Parser, Subcommand};
use device::DeviceChoice;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[derive(Parser)]
#[command(version, about, subcommand_negates_reqs = true, arg_required_else_help = true)]
struct Call {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    follow: follow::Arguments,
    /// Where the networks run: auto, cpu or cuda:N
    #[arg(long, global = true, default_value = "auto")]
    device: DeviceChoice,
}

#[derive(Subcommand)]
enum Command {
    /// Watch this machine's cameras, and send sightings to a linker through NATS
    Edge(follow::EdgeArguments),
    /// Follow people across the cameras of all edges, printing events as JSON lines
    Link(follow::LinkArguments),
    /// Print the people who fit a photo, a track or a description, best first, as JSON lines
    Search(people::SearchArguments),
    /// Erase a person, a time range or everybody
    Forget(people::ForgetArguments),
    /// Copy the site's state, whether or not reidd is running
    Backup(manage::Backup),
    /// Make, list and revoke the API's tokens
    Token(manage::Token),
    /// Print who searched, viewed, corrected and erased, as JSON lines
    Audit(manage::Audit),
    /// Print what was learned of the cameras and the ways between them
    Learned(manage::Learned),
    /// Print each camera's codec, size and rate, or why it cannot be read
    Check(check::Arguments),
    /// Print the people in each image, as a line of JSON
    Detect(images::Arguments),
    /// Print the appearance vector of each crop, as a line of JSON
    Embed(images::Arguments),
    /// Train a network, or resume its training
    Train(train::Arguments),
    /// Fit the comparison of people to this site, and adopt the result if it is better
    Adapt(adapt::Arguments),
    /// Score a network on labelled images
    Eval(eval::Arguments),
    /// Measure the linker, with no video
    #[command(subcommand)]
    Replay(replay::Benchmark),
    /// Time each stage, and say how many cameras this machine can hold
    Bench(bench::Arguments),
    /// Compare a device's outputs and gradients with the CPU's, and time it at each size of batch
    Probe(probe::Arguments),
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
            ExitCode::from(if error.is::<ConfigError>() || matches!(error.downcast_ref(), Some(Refusal::Invalid(_))) {
                2
            } else {
                1
            })
        }
    }
}

fn run(Call { command, follow, device }: Call) -> Result<()> {
    let Some(command) = command else { return follow::run(follow, device) };
    match command {
        Command::Edge(arguments) => follow::edge(arguments, device),
        Command::Link(arguments) => follow::link(arguments, device),
        Command::Search(arguments) => people::search(arguments),
        Command::Forget(arguments) => people::forget(arguments),
        Command::Backup(arguments) => manage::backup(arguments),
        Command::Token(arguments) => manage::token(arguments),
        Command::Audit(arguments) => manage::audit(arguments),
        Command::Learned(arguments) => manage::learned(arguments),
        Command::Probe(arguments) => probe::run(&arguments, device),
        Command::Manual { folder } => manual::pages(&folder),
        Command::Completions { shell } => manual::completions(shell),
        Command::Check(arguments) => check::run(&arguments, device),
        Command::Detect(arguments) => images::detect(&arguments, device),
        Command::Embed(arguments) => images::embed(&arguments, device),
        Command::Train(arguments) => train::run(arguments, device),
        Command::Adapt(arguments) => adapt::run(arguments, device),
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
