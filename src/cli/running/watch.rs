//! `reidd watch`.

use super::people::read_photo;
use super::state::State;
use super::times;
use crate::cli::print_json;
use anyhow::Result;
use clap::ArgGroup;
use reidd_core::domain::PersonId;
use reidd_site::control::Request;
use reidd_site::wire::{Enrolment, PhotoBox, PhotoFile, Time, Watch};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Enrol somebody, and print their entry
    Add(Add),
    /// Print each entry, as a line of JSON
    List,
    /// Remove an entry, with its pictures and alerts
    Remove { name: String },
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("from").required(true)))]
struct Add {
    /// What alerts will call them
    name: String,
    /// A crop of them, or a scene in which they are the most prominent. Give up to 8, all in the same clothes
    #[arg(long, value_name = "FILE", group = "from")]
    photo: Vec<PathBuf>,
    /// Where they are in the photo, in fractions of it [default: the most prominent person]
    #[arg(long = "box", value_name = "X,Y,W,H", conflicts_with = "person")]
    photo_box: Option<PhotoBox>,
    /// Somebody whom the cameras have seen
    #[arg(long, value_name = "ID", group = "from")]
    person: Option<u64>,
    /// Why they are on the list
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// When the entry ends: 2027-01-04T18:00:00Z, or a span from now such as 8h [default: 1d]
    #[arg(long, value_name = "TIME", value_parser = times::future)]
    until: Option<Time>,
    /// Leave them out of the totals, and raise no alert
    #[arg(long)]
    staff: bool,
    /// The least confidence that is a match. Lower finds them more often, and others too [default: 0.9, or 0.5 for staff]
    #[arg(long, value_name = "PROBABILITY")]
    min_confidence: Option<f32>,
    /// The configuration, whose models then read the photos if no daemon runs
    #[arg(long, value_name = "FILE")]
    cameras: Option<PathBuf>,
}

fn add(arguments: Add, state: &State) -> Result<Watch> {
    let Add { name, photo, photo_box, person, reason, until, staff, min_confidence, cameras } = arguments;
    let photos = photo.iter().map(|path| read_photo(path).map(PhotoFile)).collect::<Result<_>>()?;
    let enrolment = Enrolment {
        name,
        staff,
        min_confidence,
        reason,
        until,
        photos,
        photo_box,
        person: person.map(PersonId),
        version: None,
    };
    state.ask_with(cameras.as_deref(), Request::Enrol(enrolment))
}

pub fn run(Arguments { action, state }: Arguments) -> Result<()> {
    match action {
        Action::Add(arguments) => print_json(&add(arguments, &state)?),
        Action::List => state.ask::<Vec<Watch>>(Request::Watches)?.iter().try_for_each(print_json),
        Action::Remove { name } => state.ask(Request::RemoveWatch(name)),
    }
}
