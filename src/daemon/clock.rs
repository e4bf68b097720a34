//! The site's timeline: UTC at the start, and the monotonic clock from then on.

use crate::domain::Timestamp;
use std::time::Instant;

/// Less drift than this, in microseconds, is ignored, so that one moment is always printed the same way.
const STEP: i64 = 1_000_000;

#[derive(Clone, Copy)]
pub struct Clock {
    origin: (Instant, Timestamp),
    to_utc: i64,
}

impl Clock {
    pub fn start() -> Self {
        Self { origin: (Instant::now(), Timestamp(jiff::Timestamp::now().as_microsecond())), to_utc: 0 }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp(self.origin.1.0 + self.origin.0.elapsed().as_micros() as i64)
    }

    /// The microseconds to add to get UTC. It changes when the host's clock is set.
    pub fn offset_to_utc(&mut self) -> i64 {
        let measured = jiff::Timestamp::now().as_microsecond() - self.now().0;
        if (measured - self.to_utc).abs() > STEP {
            self.to_utc = measured;
        }
        self.to_utc
    }
}
