//! The loop that takes reports into the site, and all that runs beside it: standard output, sinks, the API, systemd.

#[cfg(feature = "cameras")]
mod cameras;
#[cfg(feature = "cameras")]
mod edge;
mod edges;
mod printer;

#[cfg(feature = "cameras")]
pub use cameras::Cameras;
#[cfg(feature = "cameras")]
pub use edge::Edge;
pub use edges::Relayed;

use crate::config::Config;
use crate::signals::{self, Signals};
use anyhow::Result;
use log::{error, info};
use printer::Printer;
use reidd_net::http::Server;
use reidd_net::sink::Sinks;
use reidd_site::{Outlook, Site};
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(250);
const TICK: Duration = Duration::from_secs(1);

/// Where reports come from: this process's cameras, or edges.
pub trait Source {
    /// Records what has come, waiting up to `patience` for it. False once no more will.
    fn pump(&mut self, site: &Site, patience: Duration) -> Result<bool>;

    /// `pump` must still be called until it is false.
    fn stop(&mut self);

    /// Reads the configuration again and applies its own part, or changes nothing.
    fn reload(&mut self, site: &Site) -> Result<Config>;

    fn outlook(&mut self, site: &Site) -> Outlook;

    fn is_progressing(&self) -> bool;
}

pub struct Daemon {
    pub site: Site,
    pub config: Config,
    pub signals: Signals,
    pub events: File,
    pub server: Option<Server>,
    /// The source is files: they end, and every output is waited for.
    pub recorded: bool,
    /// Something besides standard output takes the results.
    pub has_other_output: bool,
}

fn camera_names(site: &Site) -> Vec<String> {
    site.cameras().into_iter().map(|camera| camera.name).collect()
}

impl Daemon {
    /// Runs until the source ends or a signal stops it.
    pub fn run(self, source: &mut impl Source) -> Result<()> {
        let Self { site, mut config, signals, events, server, recorded, has_other_output } = self;
        site.serve_commands()?;
        let (printer, mut names) = (Printer::start(&site, events)?, camera_names(&site));
        let sinks = Sinks::start(&config.sinks, site.id(), &names, Arc::new(site.clone()));
        signals::say_ready();

        let (mut next_tick, mut stopping, mut stale_config) = (Instant::now(), false, None);
        let mut work = || {
            while source.pump(&site, POLL.min(next_tick.saturating_duration_since(Instant::now())))? {
                if !stopping && (signals.must_stop() || recorded && !has_other_output && printer.is_closed()) {
                    stopping = true;
                    signals::say_stopping();
                    source.stop();
                }
                let mut sinks_changed = false;
                if !stopping && signals.must_reload() {
                    stale_config = signals::reloading(|| source.reload(&site)).map_or_else(
                        |error| {
                            error!("the configuration was not reloaded: {error:#}");
                            Some("the configuration file is wrong, so the one before it is still in use".to_owned())
                        },
                        |new| {
                            info!("reloaded the configuration");
                            let problem = new
                                .restart_needed(&config)
                                .or(server.as_ref().and_then(|server| server.renew(&new.http)));
                            (config.sinks, sinks_changed) = (new.sinks, true);
                            problem
                        },
                    );
                }
                if sinks_changed || Instant::now() >= next_tick {
                    if std::mem::replace(&mut names, camera_names(&site)) != names || sinks_changed {
                        sinks.apply(&config.sinks, &names);
                    }
                    next_tick = Instant::now() + if site.keep_up()? { Duration::ZERO } else { TICK };
                    let mut outlook = Outlook { sinks: sinks.health(), ..source.outlook(&site) };
                    outlook.problems.extend(stale_config.clone().into_iter().chain(printer.problem()));
                    if !stopping {
                        site.assess(outlook)?;
                    }
                    signals::say_alive(source.is_progressing());
                }
            }
            anyhow::Ok(())
        };
        let worked = work();
        let drain = recorded && worked.is_ok() && !signals.must_stop();
        let printed = printer.finish(drain);
        let delivered = sinks.finish(drain);
        drop(server);
        worked.and(site.close()).and(delivered).and(if recorded { printed } else { Ok(()) })
    }
}
