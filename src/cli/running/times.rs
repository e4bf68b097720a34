//! Times on the command line.

use jiff::{SignedDuration, SpanRelativeTo, Timestamp};
use reidd_site::wire::Time;

/// A time with its zone, or a span that `apply` takes from now.
fn time(text: &str, apply: impl Fn(SignedDuration) -> SignedDuration) -> Option<Time> {
    let from_now = || {
        let span = text.parse::<jiff::Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_add(apply(span.abs())).ok()
    };
    text.parse().ok().or_else(from_now).map(Time)
}

pub fn past(text: &str) -> Result<Time, &'static str> {
    let remedy = "write a date, time and zone, as in 2027-01-04T08:00:00Z, or a span before now, as in 2h";
    time(text, |span| -span).ok_or(remedy)
}

pub fn future(text: &str) -> Result<Time, &'static str> {
    let remedy = "write a date, time and zone, as in 2027-01-04T18:00:00Z, or a span from now, as in 8h or 7d";
    time(text, |span| span).ok_or(remedy)
}
