//! How long a camera is waited for, and how soon it is tried again.

use reidd_core::domain::DownReason;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// Some cameras send a key frame only every 20 seconds, and nothing can be decoded before one.
    pub first_frame: Duration,
    /// A camera that gives no more than a trickle of frames in this time is down.
    pub stall: Duration,
    pub first_retry: Duration,
    pub longest_retry: Duration,
    /// Cameras lock an account after a few wrong passwords. This wait doubles too, to six times as long.
    pub login_retry: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            first_frame: Duration::from_secs(45),
            stall: Duration::from_secs(10),
            first_retry: Duration::from_secs(1),
            longest_retry: Duration::from_secs(15),
            login_retry: Duration::from_secs(300),
        }
    }
}

impl Timeouts {
    /// The wait after a connection that failed for `reason`, having given frames for `worked`.
    pub(crate) fn back_off(&self, last_wait: Duration, reason: DownReason, worked: Duration) -> Duration {
        match reason {
            DownReason::Unauthorized => (last_wait * 2).clamp(self.login_retry, self.login_retry * 6),
            _ if worked > self.longest_retry => self.first_retry,
            _ => (last_wait * 2).clamp(self.first_retry, self.longest_retry),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_back_off_until_a_connection_lasts_and_are_slow_after_a_refused_login() {
        let mut wait = Duration::ZERO;
        let lost = DownReason::Unreachable;
        let refused = DownReason::Unauthorized;
        let failures = [
            (lost, 0),
            (lost, 0),
            (lost, 2),
            (lost, 0),
            (lost, 0),
            (lost, 0),
            (lost, 60),
            (refused, 0),
            (refused, 0),
            (lost, 0),
        ];
        let waits = failures.map(|(reason, worked)| {
            wait = Timeouts::default().back_off(wait, reason, Duration::from_secs(worked));
            wait.as_secs()
        });
        assert_eq!(waits, [1, 2, 4, 8, 15, 15, 1, 300, 600, 15]);
    }
}
