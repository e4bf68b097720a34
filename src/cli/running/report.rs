//! `reidd report`.

use super::state::State;
use super::times;
use anyhow::Result;
use reidd_site::wire::{Moment, Period, TotalKind, TotalsQuery};
use std::io::{ErrorKind, Write};

#[derive(clap::Args)]
pub struct Arguments {
    /// From this date in the site's time zone, this time, or this span before now: 2027-01-04, 2027-01-04T08:00:00Z or 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    from: Option<Moment>,
    /// Up to this time, or to the end of this date
    #[arg(long, value_name = "TIME", value_parser = moment)]
    to: Option<Moment>,
    /// The period of each row
    #[arg(long, default_value = "hour", ignore_case = true)]
    by: Period,
    /// Only rows of this kind
    #[arg(long, ignore_case = true)]
    kind: Option<TotalKind>,
    /// Only rows about this camera, or its zones and lines
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    #[command(flatten)]
    state: State,
}

fn moment(text: &str) -> Result<Moment, &'static str> {
    let remedy = "write a date, as in 2027-01-04; a time, as in 2027-01-04T08:00:00Z; or a span before now, as in 7d";
    text.parse().or_else(|_| times::past(text).map(Moment::Time)).map_err(|_| remedy)
}

pub fn run(Arguments { from, to, by, kind, camera, state }: Arguments) -> Result<()> {
    let query = TotalsQuery { from, to, by, kind, camera };
    match std::io::stdout().write_all(&reidd_site::store::report(&state.folder()?, &query)?) {
        // As when it is piped to `head`.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome?),
    }
}
