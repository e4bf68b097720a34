//! Signals in, and word to systemd out. Without systemd the word goes nowhere.

use anyhow::Result;
use sd_notify::{NotifyState, notify};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct Signals {
    pub stop: Arc<AtomicBool>,
    reload: Arc<AtomicBool>,
}

impl Signals {
    /// SIGTERM and SIGINT ask to stop, and a second one ends the process at once.
    pub fn listen() -> Result<Self> {
        let signals = Self::default();
        for signal in [SIGTERM, SIGINT] {
            flag::register_conditional_shutdown(signal, 1, signals.stop.clone())?;
            flag::register(signal, signals.stop.clone())?;
        }
        // A limit on the size of files is then a full disk like any other.
        flag::register(SIGXFSZ, Arc::default())?;
        Ok(signals)
    }

    /// Until this is called, SIGHUP ends the process.
    pub fn listen_for_reload(&self) -> Result<()> {
        Ok(flag::register(SIGHUP, self.reload.clone()).map(drop)?)
    }

    pub fn must_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn must_reload(&self) -> bool {
        self.reload.swap(false, Ordering::Relaxed)
    }
}

pub fn say_ready() {
    let _ = notify(&[NotifyState::Ready]);
}

pub fn say_stopping() {
    let _ = notify(&[NotifyState::Stopping]);
}

/// Keeps the watchdog away only while work gets done.
pub fn say_alive(progressing: bool) {
    if progressing {
        let _ = notify(&[NotifyState::Watchdog]);
    }
}

pub fn reloading<T>(reload: impl FnOnce() -> T) -> T {
    let _ = NotifyState::monotonic_usec_now().and_then(|now| notify(&[NotifyState::Reloading, now]));
    let outcome = reload();
    say_ready();
    outcome
}
