//! Puts frames on the site's timeline. A stream's own time stamps are trusted for spacing only.

use reidd_core::domain::Timestamp;

/// How far a live frame may be placed before its arrival, in microseconds.
const MAX_LAG: i64 = 1_000_000;
/// For a file that gives neither time stamps nor a rate.
const DEFAULT_RATE: f64 = 25.0;

#[derive(Default)]
pub struct Timestamper {
    /// The last frame's own time stamp, and the time that it was given.
    last: Option<(Option<i64>, Timestamp)>,
}

impl Timestamper {
    fn spaced_from_last(&self, pts: Option<i64>) -> Option<Timestamp> {
        let (last_pts, last_time) = self.last?;
        Some(Timestamp(last_time.0.saturating_add(pts?.checked_sub(last_pts?).filter(|&step| step > 0)?)))
    }

    fn assign(&mut self, pts: Option<i64>, time: Timestamp) -> Timestamp {
        let time = self.last.map_or(time, |(_, last)| time.max(Timestamp(last.0 + 1)));
        self.last = Some((pts, time));
        time
    }

    /// Frames that the network delivers in a burst keep their spacing, but never stray far from the host's clock.
    pub fn live(&mut self, pts: Option<i64>, arrival: Timestamp) -> Timestamp {
        let spaced = self.spaced_from_last(pts).filter(|time| (arrival.0 - MAX_LAG..arrival.0).contains(&time.0));
        self.assign(pts, spaced.unwrap_or(arrival))
    }

    pub fn recorded(&mut self, pts: Option<i64>, rate: Option<f64>, start: Timestamp) -> Timestamp {
        let by_rate = self.last.map(|(_, last)| Timestamp(last.0 + (1e6 / rate.unwrap_or(DEFAULT_RATE)) as i64));
        self.assign(pts, self.spaced_from_last(pts).or(by_rate).unwrap_or(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    proptest! {
            #![proptest_config(seeded(200))]

            #[test]
            fn live_times_rise_and_follow_the_host_whatever_the_camera_stamps(
                frames in prop::collection::vec((prop::option::of(0..10_000_000_000i64), 1..3_000_000i64), 1..50),
            ) {
    let mut timestamper = Timestamper::default();
    let mut arrival = Timestamp(0);
    let mut last = Timestamp(0);
                for (pts, wait) in frames {
                    arrival.0 += wait;
                    let time = timestamper.live(pts, arrival);
                    prop_assert!(time > last && time <= arrival && time.0 >= arrival.0 - MAX_LAG);
                    last = time;
                }
            }
        }

    #[test]
    fn a_burst_keeps_its_spacing() {
        let mut timestamper = Timestamper::default();
        let times = [(0, 0), (40, 300), (80, 301)]
            .map(|(pts, arrival)| timestamper.live(Some(pts * 1000), Timestamp(arrival * 1000)).0);
        assert_eq!(times, [0, 40_000, 80_000]);
    }

    #[test]
    fn a_file_whose_stamps_restart_or_vanish_goes_on_at_its_rate() {
        let mut timestamper = Timestamper::default();
        let times = [Some(900_000), Some(950_000), Some(0), None]
            .map(|pts| timestamper.recorded(pts, Some(10.0), Timestamp(7)).0);
        assert_eq!(times, [7, 50_007, 150_007, 250_007]);
    }
}
