//! What a feed has taken in, for metrics and health.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The share of frames dropped is averaged over about this many.
const RECENT_FRAMES: f32 = 60.0;
/// The shares at which overload begins and ends. They differ, so that health does not flap.
const OVERLOAD: [f32; 2] = [0.3, 0.1];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intake {
    pub decoded: u64,
    /// Frames that were due for analysis but gave way to a newer one.
    pub dropped: u64,
    /// Attempts to connect, after the first.
    pub reconnects: u64,
    /// `None` before the first frame.
    pub codec: Option<String>,
    /// `[height, width]` of the latest frame.
    pub size: Option<[usize; 2]>,
    /// It is analysed less often than it needs.
    pub overloaded: bool,
    dropped_share: f32,
}

impl Intake {
    pub(super) fn count_offer(&mut self, dropped: bool) {
        self.dropped += u64::from(dropped);
        self.dropped_share += (f32::from(u8::from(dropped)) - self.dropped_share) / RECENT_FRAMES;
        self.overloaded = self.dropped_share > OVERLOAD[usize::from(self.overloaded)];
    }

    pub(super) fn go_down(&mut self) {
        (self.overloaded, self.dropped_share) = (false, 0.0);
    }
}

/// Figures that one thread writes and others read. They stay readable if the writer panics.
#[derive(Default)]
pub struct Gauge<T>(Mutex<T>);

impl<T> Gauge<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overload_follows_lasting_drops_and_not_a_hiccup() {
        let mut intake = Intake::default();
        let mut after = |frames, dropped| {
            (0..frames).for_each(|_| intake.count_offer(dropped));
            intake.overloaded
        };
        assert_eq!([after(10, true), after(30, true), after(50, false), after(100, false)], [false, true, true, false]);
    }
}
