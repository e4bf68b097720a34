//! Spreads out frames that come in bursts, as each segment of HLS does. Otherwise analysis would see only the last.

use std::time::{Duration, Instant};

/// Frames are spaced by this share of their own spacing, so that a backlog shrinks.
const CATCHING_UP: f64 = 0.9;
/// A longer step between time stamps is a jump, and is not waited for.
const MAX_STEP: Duration = Duration::from_secs(1);
/// How late a frame may be with those after it still on their schedule.
const SLACK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Pacer {
    /// The last frame's time stamp in microseconds, and when it was due.
    last: Option<(i64, Instant)>,
}

impl Pacer {
    /// How long to hold a frame that has come `now`.
    pub fn delay(&mut self, pts: i64, now: Instant) -> Duration {
        let scheduled = self.last.and_then(|(last_pts, last_due)| {
            let step = Duration::from_micros(pts.checked_sub(last_pts)?.try_into().ok()?);
            (step <= MAX_STEP).then(|| last_due + step.mul_f64(CATCHING_UP))
        });
        let due = scheduled.filter(|&due| now < due + SLACK).unwrap_or(now);
        self.last = Some((pts, due));
        due.saturating_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes each frame's time stamp and arrival, and gives when it is passed on, all in milliseconds.
    fn paced<const N: usize>(frames: [(i64, u64); N]) -> [u128; N] {
        let start = Instant::now();
        let mut pacer = Pacer::default();
        let mut now = start;
        frames.map(|(pts, arrival)| {
            now = now.max(start + Duration::from_millis(arrival));
            now += pacer.delay(pts * 1000, now);
            ((now - start).as_micros() + 500) / 1000
        })
    }

    #[test]
    fn a_burst_is_spread_out_but_steady_frames_and_jumps_are_not_held() {
        assert_eq!(paced([(0, 0), (100, 0), (200, 0), (300, 900), (400, 900)]), [0, 90, 180, 900, 990]);
        assert_eq!(paced([(0, 0), (100, 100), (200, 200), (9000, 300), (0, 400)]), [0, 100, 200, 300, 400]);
    }
}
