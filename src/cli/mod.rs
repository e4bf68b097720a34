//! The command line.

mod bench;
mod check;
mod device;
mod eval;
mod follow;
mod images;
mod train;

use crate::config::ConfigError;
use anyhow::Result;
use clap::{Parser, Subcommand};
use device::DeviceChoice;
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
    /// Print each camera's codec, size and rate, or why it cannot be read
    Check(check::Arguments),
    /// Print the people in each image, as a line of JSON
    Detect(images::Arguments),
    /// Print the appearance vector of each crop, as a line of JSON
    Embed(images::Arguments),
    /// Train a network, or resume its training
    Train(train::Arguments),
    /// Score a network on labelled images
    Eval(eval::Arguments),
    /// Time the networks on this machine
    Bench(bench::Arguments),
}

pub fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("REIDD_LOG", "reidd=info"))
        .format_target(false)
        .init();
    match run(Call::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("reidd: {error:#}");
            ExitCode::from(if error.is::<ConfigError>() { 2 } else { 1 })
        }
    }
}

fn run(Call { command, follow, device }: Call) -> Result<()> {
    let Some(command) = command else { return follow::run(follow, device) };
    match command {
        Command::Check(arguments) => check::run(&arguments),
        Command::Detect(arguments) => images::detect(&arguments, device),
        Command::Embed(arguments) => images::embed(&arguments, device),
        Command::Train(arguments) => train::run(arguments, device),
        Command::Eval(arguments) => eval::run(arguments, device),
        Command::Bench(arguments) => bench::run(&arguments),
    }
}

/// Becomes true on SIGTERM or SIGINT. A second signal ends the process at once.
fn stop_flag() -> Result<Arc<AtomicBool>> {
    let stop = Arc::<AtomicBool>::default();
    for signal in [signal_hook::consts::SIGTERM, signal_hook::consts::SIGINT] {
        signal_hook::flag::register_conditional_shutdown(signal, 1, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}
