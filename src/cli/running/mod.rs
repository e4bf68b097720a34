//! The commands that run a site or work on one. A build without GStreamer lacks those that open cameras.

mod adapt;
#[cfg(feature = "cameras")]
mod cameras;
#[cfg(feature = "cameras")]
mod check;
mod manage;
mod people;
mod photos;
mod report;
mod site;
mod state;
mod times;
mod watch;

#[cfg(feature = "cameras")]
pub use cameras::{Arguments, follow};

use super::device::DeviceChoice;
use crate::config::ConfigError;
use anyhow::Result;
use reidd_site::Refusal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch this machine's cameras, and send sightings to a linker through NATS
    #[cfg(feature = "cameras")]
    Edge(cameras::EdgeArguments),
    /// Follow people across the cameras of all edges, printing events as JSON lines
    Link(site::LinkArguments),
    /// Print the people who fit a photo, a track or a description, best first, as JSON lines
    Search(people::SearchArguments),
    /// Erase a person, a time range or everybody
    Forget(people::ForgetArguments),
    /// Keep the watchlist: people who raise an alert, and staff
    Watch(watch::Arguments),
    /// Print visitors, visits and crossings by the hour or the day, as CSV
    Report(report::Arguments),
    /// Copy the site's state, whether or not reidd is running
    Backup(manage::Backup),
    /// Make, list and revoke the API's tokens
    Token(manage::Token),
    /// Print who searched, viewed, corrected and erased, as JSON lines
    Audit(manage::Audit),
    /// Print what was learned of the cameras and the ways between them
    Learned(manage::Learned),
    /// Send the events that a sink's receiver refused again
    Resend(manage::Resend),
    /// Print each camera's codec, size and rate, or why it cannot be read
    #[cfg(feature = "cameras")]
    Check(check::Arguments),
    /// Fit the comparison of people to this site, and adopt the result if it is better
    Adapt(adapt::Arguments),
}

pub fn run(command: Command, device: DeviceChoice) -> Result<()> {
    let outcome = match command {
        #[cfg(feature = "cameras")]
        Command::Edge(arguments) => cameras::edge(arguments, device),
        Command::Link(arguments) => site::link(arguments, device),
        Command::Search(arguments) => people::search(arguments),
        Command::Forget(arguments) => people::forget(arguments),
        Command::Watch(arguments) => watch::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Backup(arguments) => manage::backup(arguments),
        Command::Token(arguments) => manage::token(arguments),
        Command::Audit(arguments) => manage::audit(arguments),
        Command::Resend(arguments) => manage::resend(arguments),
        Command::Learned(arguments) => manage::learned(arguments),
        #[cfg(feature = "cameras")]
        Command::Check(arguments) => check::run(&arguments, device),
        Command::Adapt(arguments) => adapt::run(arguments, device),
    };
    // What the site finds invalid is a wrong call.
    outcome.map_err(|error| match error.downcast_ref() {
        Some(Refusal::Invalid(why)) => ConfigError::new(why).into(),
        _ => error,
    })
}
