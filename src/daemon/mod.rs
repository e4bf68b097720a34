//! The run loop, which is the same for the three roles: one machine, an edge and a linker.

#[cfg(feature = "cameras")]
mod cameras;
#[cfg(feature = "cameras")]
mod edge;
mod linker;
#[cfg(feature = "cameras")]
mod local;
mod printer;
mod site;
#[cfg(feature = "cameras")]
mod zones;

#[cfg(feature = "cameras")]
pub use cameras::Networks;
#[cfg(feature = "cameras")]
pub use edge::{Edge, EdgeOptions};
pub use linker::RemoteEdges;
#[cfg(feature = "cameras")]
pub use local::LocalCameras;
pub use site::{Outputs, SiteRole};

use crate::signals::{self, Signals};
use anyhow::Result;
use log::{error, info, warn};
use std::time::{Duration, Instant};

/// The longest that a signal waits to be noticed.
const POLL: Duration = Duration::from_millis(250);
const TICK: Duration = Duration::from_secs(1);

/// Where reports come from, and where they go.
pub trait Role {
    /// Passes on the reports that have come, waiting up to `timeout` for the first. False once no more will come.
    fn pump(&mut self, timeout: Duration) -> Result<bool>;

    /// Nothing takes the results any more, so there is no point in going on.
    fn has_lost_output(&self) -> bool;

    /// Ends the input. `pump` must still be called until it is false.
    fn stop(&mut self);

    /// Reads the configuration again and applies it, or changes nothing. Returns why a part could not be applied.
    fn reload(&mut self) -> Result<Option<String>>;

    /// Upkeep, once a second and after a reload.
    fn tick(&mut self, status: &Status) -> Result<()>;

    /// Whether systemd's watchdog should be fed.
    fn is_progressing(&self) -> bool;

    /// Delivers what is left, and closes. `may_wait` is true until an error or a signal asks for haste.
    fn finish(self, may_wait: &dyn Fn() -> bool) -> Result<()>;
}

/// What the loop knows and the role does not.
#[derive(Default)]
pub struct Status {
    pub stopping: bool,
    /// Why the configuration in use is not what the file says.
    pub config_problem: Option<String>,
}

/// Runs until the input ends or a signal stops it.
pub fn run(mut role: impl Role, signals: &Signals) -> Result<()> {
    signals::say_ready();
    let outcome = pump_until_done(&mut role, signals);
    let finished = role.finish(&|| outcome.is_ok() && !signals.must_stop());
    outcome.and(finished)
}

fn pump_until_done(role: &mut impl Role, signals: &Signals) -> Result<()> {
    let mut status = Status::default();
    let mut next_tick = Instant::now();
    while role.pump(POLL.min(next_tick.saturating_duration_since(Instant::now())))? {
        if !status.stopping && (signals.must_stop() || role.has_lost_output()) {
            status.stopping = true;
            signals::say_stopping();
            role.stop();
        }
        if !status.stopping && signals.must_reload() {
            status.config_problem = reload(role);
            next_tick = Instant::now();
        }
        if Instant::now() >= next_tick {
            next_tick = Instant::now() + TICK;
            role.tick(&status)?;
            signals::say_alive(role.is_progressing());
        }
    }
    Ok(())
}

/// Returns why the configuration in use differs from the file, if it does.
fn reload(role: &mut impl Role) -> Option<String> {
    match signals::reloading(|| role.reload()) {
        Ok(problem) => {
            info!("reloaded the configuration");
            problem.inspect(|problem| warn!("{problem}"))
        }
        Err(error) => {
            error!("the configuration was not reloaded: {error:#}");
            Some("the configuration file is wrong, so the one before it is still in use".to_owned())
        }
    }
}
