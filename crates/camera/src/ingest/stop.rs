//! Tells a camera's threads to end, waking those that wait.

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, never};
use std::convert::Infallible;
use std::time::Duration;

/// Its `Stop` is set when it is dropped.
pub struct KeepGoing(#[expect(dead_code, reason = "it is held only to be dropped")] Sender<Infallible>);

/// The channel never carries anything: it closes.
#[derive(Clone)]
pub struct Stop(pub Receiver<Infallible>);

impl Stop {
    pub fn new() -> (KeepGoing, Self) {
        let (sender, receiver) = bounded(1);
        (KeepGoing(sender), Self(receiver))
    }

    pub fn never() -> Self {
        Self(never())
    }

    pub fn is_set(&self) -> bool {
        self.0.try_recv().is_err_and(|error| error.is_disconnected())
    }

    pub fn comes_within(&self, wait: Duration) -> bool {
        self.0.recv_timeout(wait) == Err(RecvTimeoutError::Disconnected)
    }
}
