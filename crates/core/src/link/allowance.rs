//! A token bucket, for work that may take only so much of each second.

use crate::domain::Timestamp;
use std::cell::Cell;

/// Sightings come somewhat out of order, which earns nothing. A step back of more seconds than this is a new timeline,
/// as when other files begin.
const MAX_LATENESS: f32 = 600.0;

pub struct Allowance {
    per_second: f32,
    /// The most that can be saved up.
    most: f32,
    left: Cell<f32>,
    /// The time up to which it has been earned.
    earned_until: Option<Timestamp>,
}

impl Allowance {
    /// It starts full.
    pub fn new(per_second: f32, most: f32) -> Self {
        Self { per_second, most, left: Cell::new(most), earned_until: None }
    }

    pub fn earn(&mut self, now: Timestamp) {
        let seconds = now.seconds_since(*self.earned_until.get_or_insert(now));
        self.left.update(|left| (left + seconds.max(0.0) * self.per_second).min(self.most));
        if !(-MAX_LATENESS..0.0).contains(&seconds) {
            self.earned_until = Some(now);
        }
    }

    /// Takes `amount`, unless less than that is left.
    pub fn spend(&self, amount: f32) -> bool {
        let is_enough = amount <= self.left.get();
        if is_enough {
            self.left.update(|left| left - amount);
        }
        is_enough
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_sightings_earn_nothing_but_another_timeline_does() {
        let mut allowance = Allowance::new(1.0, 5.0);
        let mut spent_at = |seconds| {
            allowance.earn(Timestamp(0).plus(seconds));
            (0..10).filter(|_| allowance.spend(1.0)).count()
        };
        assert_eq!([1000.0, 1002.0, 990.0, 1003.0, 0.0, 2.0, 100.0].map(&mut spent_at), [5, 2, 0, 1, 0, 2, 5]);
    }
}
