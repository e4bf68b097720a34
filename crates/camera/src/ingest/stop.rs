//! Tells a camera's threads to end, waking those that wait.

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, never};
use std::convert::Infallible;
use std::time::Duration;

/// Its `StopToken` is set when it is dropped.
pub struct StopGuard(#[expect(dead_code, reason = "it is held only to be dropped")] Sender<Infallible>);

/// The channel never carries anything: it closes.
#[derive(Clone)]
pub struct StopToken(pub Receiver<Infallible>);

impl StopToken {
    pub fn new() -> (StopGuard, Self) {
        let (sender, receiver) = bounded(1);
        (StopGuard(sender), Self(receiver))
    }

    pub fn never() -> Self {
        Self(never())
    }

    pub fn is_set(&self) -> bool {
        self.0.try_recv().is_err_and(|error| error.is_disconnected())
    }

    /// Whether it is set within `timeout`.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.0.recv_timeout(timeout) == Err(RecvTimeoutError::Disconnected)
    }
}
