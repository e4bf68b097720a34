//! Puts frames on the site's timeline. A stream's own stamps are trusted for spacing only.

use reidd_core::domain::Timestamp;

/// How far a live frame may be placed before its arrival, in microseconds.
const MOST_LAG: i64 = 1_000_000;
/// For a file that gives neither stamps nor a rate.
const USUAL_RATE: f64 = 25.0;

#[derive(Default)]
pub struct Stamper {
    /// The last frame's own stamp, and the time that it was given.
    last: Option<(Option<i64>, Timestamp)>,
}

impl Stamper {
    fn following(&self, stamp: Option<i64>) -> Option<Timestamp> {
        let (last_stamp, last_time) = self.last?;
        Some(Timestamp(last_time.0.saturating_add(stamp?.checked_sub(last_stamp?).filter(|&step| step > 0)?)))
    }

    fn give(&mut self, stamp: Option<i64>, time: Timestamp) -> Timestamp {
        let time = self.last.map_or(time, |(_, last)| time.max(Timestamp(last.0 + 1)));
        self.last = Some((stamp, time));
        time
    }

    /// Frames that the network delivers in a burst keep their spacing, but never stray far from the host's clock.
    pub fn live(&mut self, stamp: Option<i64>, arrival: Timestamp) -> Timestamp {
        let spaced = self.following(stamp).filter(|time| (arrival.0 - MOST_LAG..arrival.0).contains(&time.0));
        self.give(stamp, spaced.unwrap_or(arrival))
    }

    pub fn recorded(&mut self, stamp: Option<i64>, rate: Option<f64>, start: Timestamp) -> Timestamp {
        let by_rate = self.last.map(|(_, last)| Timestamp(last.0 + (1e6 / rate.unwrap_or(USUAL_RATE)) as i64));
        self.give(stamp, self.following(stamp).or(by_rate).unwrap_or(start))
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
            let (mut stamper, mut arrival, mut last) = (Stamper::default(), Timestamp(0), Timestamp(0));
            for (stamp, wait) in frames {
                arrival.0 += wait;
                let time = stamper.live(stamp, arrival);
                prop_assert!(time > last && time <= arrival && time.0 >= arrival.0 - MOST_LAG);
                last = time;
            }
        }
    }

    #[test]
    fn a_burst_keeps_its_spacing() {
        let mut stamper = Stamper::default();
        let times = [(0, 0), (40, 300), (80, 301)]
            .map(|(stamp, arrival)| stamper.live(Some(stamp * 1000), Timestamp(arrival * 1000)).0);
        assert_eq!(times, [0, 40_000, 80_000]);
    }

    #[test]
    fn a_file_whose_stamps_restart_or_vanish_goes_on_at_its_rate() {
        let mut stamper = Stamper::default();
        let times = [Some(900_000), Some(950_000), Some(0), None]
            .map(|stamp| stamper.recorded(stamp, Some(10.0), Timestamp(7)).0);
        assert_eq!(times, [7, 50_007, 150_007, 250_007]);
    }
}
