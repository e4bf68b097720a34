//! Hours and days in the site's time zone.

use crate::wire::{Moment, Period, Time};
use anyhow::Result;
use jiff::tz::TimeZone;
use reidd_core::domain::Timestamp;
use std::cell::Cell;

/// The zone's name. Without it the zone is the host's.
pub const TIME_ZONE_NOTE: &str = "time zone";
const HOUR_SECONDS: i64 = 3600;
/// Every zone's hours begin on a quarter of an hour of UTC.
const QUARTER_MICROSECONDS: i64 = 900_000_000;
/// Somebody who stays in view for longer than a month counts in no further hours.
const MAX_HOURS: usize = 31 * 24;

/// The start of a period is given in seconds of UTC.
pub struct Calendar {
    zone: TimeZone,
    /// The microseconds to add to the site's timeline to get UTC.
    to_utc: i64,
    /// The quarter of an hour that was last asked about, with the starts of its hour and its day.
    last_quarter: Cell<Option<(i64, [i64; 2])>>,
}

impl Calendar {
    pub fn new(zone: Option<&str>, to_utc: i64) -> Self {
        let zone = zone.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system);
        Self { zone, to_utc, last_quarter: Cell::new(None) }
    }

    pub fn zone_name(&self) -> Option<&str> {
        self.zone.iana_name()
    }

    /// Of the period that holds `time`.
    pub fn start_of(&self, period: Period, time: Timestamp) -> i64 {
        let quarter = time.0.saturating_add(self.to_utc).div_euclid(QUARTER_MICROSECONDS);
        let known = self.last_quarter.get().filter(|&(last, _)| last == quarter);
        let starts = known.map_or_else(|| self.hour_and_day(quarter), |(_, starts)| starts);
        self.last_quarter.set(Some((quarter, starts)));
        starts[period as usize]
    }

    fn hour_and_day(&self, quarter: i64) -> [i64; 2] {
        let Time(utc) = Time::new(Timestamp(quarter.saturating_mul(QUARTER_MICROSECONDS)), 0);
        let local = utc.to_zoned_datetime(self.zone.clone());
        let second = utc.as_second();
        let hour = second - (second + i64::from(local.offset().seconds())).rem_euclid(HOUR_SECONDS);
        [hour, local.start_of_day().map_or(hour, |midnight| midnight.timestamp().as_second())]
    }

    /// The start of each period that overlaps the time from `from` to `to`. Some come more than once.
    pub fn starts(&self, period: Period, from: Timestamp, to: Timestamp) -> impl Iterator<Item = i64> {
        let hourly = std::iter::successors(Some(from), |time| Some(time.plus(HOUR_SECONDS as f32)));
        let times = hourly.take(MAX_HOURS).take_while(move |&time| time < to).chain([to]);
        times.map(move |time| self.start_of(period, time))
    }

    /// The starts of the periods that overlap a range. A date that ends it is included.
    pub fn range(&self, period: Period, from: Option<Moment>, to: Option<Moment>) -> Result<std::ops::Range<i64>> {
        let midnight =
            |date: jiff::civil::Date| anyhow::Ok(date.to_zoned_datetime(self.zone.clone())?.timestamp().as_second());
        let first = match from {
            None => i64::MIN,
            Some(Moment::Time(time)) => self.start_of(period, time.on_timeline(self.to_utc)),
            Some(Moment::Date(date)) => midnight(date)?,
        };
        let end = match to {
            None => i64::MAX,
            Some(Moment::Time(Time(time))) => time.as_second() + i64::from(time.subsec_nanosecond() > 0),
            Some(Moment::Date(date)) => midnight(date.tomorrow()?)?,
        };
        Ok(first..end)
    }

    /// A period's start in UTC, and as the site's clocks showed it.
    pub fn describe(&self, period: Period, start: i64) -> Result<(Time, String)> {
        let utc = jiff::Timestamp::from_second(start)?;
        let format = if period == Period::Day { "%Y-%m-%d" } else { "%Y-%m-%d %H:%M" };
        Ok((Time(utc), self.zone.to_datetime(utc).strftime(format).to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn hours_of(zone: &str, date: &str) -> Vec<String> {
        let calendar = Calendar::new(Some(zone), 0);
        let date = Some(Moment::Date(date.parse().unwrap()));
        let day = calendar.range(Period::Hour, date, date).unwrap();
        let [from, to] = [day.start, day.end - 1].map(|second| Timestamp(second * 1_000_000));
        assert_eq!(BTreeSet::from_iter(calendar.starts(Period::Day, from, to)), [day.start].into());
        let starts = BTreeSet::from_iter(calendar.starts(Period::Hour, from, to));
        starts.into_iter().map(|start| calendar.describe(Period::Hour, start).unwrap().1).collect()
    }

    #[test]
    fn hours_are_those_of_the_sites_clocks_when_they_change_and_where_they_are_off_by_minutes() {
        assert_eq!(hours_of("Europe/Paris", "2027-03-28")[1..3], ["2027-03-28 01:00", "2027-03-28 03:00"]);
        assert_eq!(hours_of("Europe/Paris", "2027-10-31")[2..4], ["2027-10-31 02:00"; 2]);
        let hours = hours_of("Asia/Kathmandu", "2027-01-04");
        assert_eq!((hours.len(), &hours[0][..], &hours[23][..]), (24, "2027-01-04 00:00", "2027-01-04 23:00"));
    }
}
