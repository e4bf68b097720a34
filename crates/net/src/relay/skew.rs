//! The difference between two clocks, from messages that take an unknown time between them.

use reidd_core::domain::Timestamp;

/// The quickest message of this many seconds, or up to twice as many, is taken to have had no delay.
const WINDOW: f32 = 15.0;
/// A smaller change is not followed, so that the network's jitter does not become a track's. In microseconds.
const STEP: i64 = 250_000;

#[derive(Clone, Default)]
pub struct Skew {
    /// The microseconds to add to the sender's clock.
    pub offset: i64,
    /// The least difference in the last window and in this one, and when this one began.
    least: Option<([i64; 2], Timestamp)>,
}

impl Skew {
    pub fn assuming(offset: i64) -> Self {
        Self { offset, least: None }
    }

    /// Each is by its own clock.
    pub fn observe(&mut self, sent: Timestamp, received: Timestamp) {
        let difference = received.0.saturating_sub(sent.0);
        let (least, since) = self.least.get_or_insert(([difference; 2], received));
        if received.seconds_since(*since).abs() > WINDOW {
            *least = [least[1], difference];
            *since = received;
        }
        least[1] = least[1].min(difference);
        let measured = least[0].min(least[1]);
        if measured.abs_diff(self.offset) > STEP as u64 {
            self.offset = measured;
        }
    }
}
