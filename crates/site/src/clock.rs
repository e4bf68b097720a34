//! Clocks that never step: a given time at the start, and the monotonic clock from then on.

use reidd_core::domain::Timestamp;
use std::sync::Arc;
use std::time::Instant;

/// What the host's clock says.
pub fn utc_now() -> Timestamp {
    Timestamp(jiff::Timestamp::now().as_microsecond())
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: (Instant, Timestamp),
}

impl Clock {
    pub fn start_at(now: Timestamp) -> Self {
        Self { origin: (Instant::now(), now) }
    }

    /// Starts at the host's UTC.
    pub fn start() -> Self {
        Self::start_at(utc_now())
    }

    /// For code that only asks the time.
    pub fn reader(self) -> Arc<dyn Fn() -> Timestamp + Send + Sync> {
        Arc::new(move || self.now())
    }

    pub fn now(&self) -> Timestamp {
        Timestamp(self.origin.1.0 + self.origin.0.elapsed().as_micros() as i64)
    }
}
