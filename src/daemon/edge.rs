//! `reidd edge`: cameras in, spool out.

use crate::config::Config;
use crate::signals::{self, Signals};
use anyhow::{Context, Result, ensure};
use crossbeam_channel::RecvTimeoutError;
use log::{error, info, warn};
use reidd_camera::settings::Camera;
use reidd_camera::watch::{Options, Watch};
use reidd_core::domain::CameraId;
use reidd_core::report::Report;
use reidd_core::status::CameraStatus;
use reidd_net::relay::{Broker, EdgeSettings, Sender};
use reidd_site::Clock;
use reidd_site::store::Folder;
use reidd_vision::{Detector, Embedder};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(250);
/// What a stopping edge gives the broker. The rest stays in the spool.
const LAST_WAIT: Duration = Duration::from_millis(1500);

pub struct Edge {
    pub config_file: PathBuf,
    pub config: Config,
    pub broker: Broker,
    pub folder: Folder,
    pub name: String,
    pub spool_bytes: u64,
    pub signals: Signals,
}

/// Applies the edge's own part of a configuration. A name keeps its number in `names` through reloads.
fn configure(sender: &Sender, names: &mut Vec<String>, config: &Config) -> Vec<(CameraId, Camera)> {
    sender.configure(config.names.clone(), config.privacy);
    let mut number = |name: &String| {
        names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.clone());
            names.len() - 1
        })
    };
    config.cameras.iter().map(|camera| (CameraId(number(&camera.name)), camera.clone())).collect()
}

impl Edge {
    pub fn run(self, detector: Detector, embedder: Arc<Embedder>) -> Result<()> {
        let Self { config_file, config, broker, folder, name, spool_bytes, signals } = self;
        let (recorded, clock) = (config.is_all_files(), Clock::start());
        let settings = EdgeSettings {
            name,
            embedder: embedder.fingerprint(),
            embedder_is_built_in: embedder.fingerprint() == Embedder::built_in_fingerprint()?,
            cameras: config.names.clone(),
            recorded,
            spool_bytes,
        };
        let mut sender = Sender::start(&folder, broker, settings, clock)
            .with_context(|| format!("cannot use the state folder {}", folder.path.display()))?;
        let (options, mut names) =
            (Options { now: clock.reader(), recorded, thumbnails: config.privacy.thumbnails }, Vec::new());
        let (watch, reports) = Watch::start(detector, embedder, options, configure(&sender, &mut names, &config))?;
        signals::say_ready();

        let (mut failures, mut polled) = (Vec::new(), Instant::now());
        loop {
            // Files can wait for room; live cameras cannot.
            let waiting = recorded && !signals.must_stop() && !sender.has_failed() && sender.is_full();
            match if waiting { crossbeam_channel::never().recv_timeout(POLL) } else { reports.recv_timeout(POLL) } {
                Ok(Report { camera, time, news }) => {
                    failures.extend(
                        news.broken_file()
                            .filter(|_| recorded)
                            .map(|failure| format!("camera {:?}: {failure}", names[camera.0])),
                    );
                    sender.report(&names[camera.0], time, news)?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if polled.elapsed() < POLL {
                continue;
            }
            polled = Instant::now();
            if signals.must_stop() || sender.has_failed() {
                signals::say_stopping();
                watch.stop();
            } else if signals.must_reload() {
                signals::reloading(|| {
                    let new = Config::read(&config_file)?;
                    watch.apply(configure(&sender, &mut names, &new))?;
                    watch.set_thumbnails(new.privacy.thumbnails);
                    info!("reloaded the configuration");
                    new.restart_needed(&config);
                    anyhow::Ok(())
                })
                .unwrap_or_else(|error| error!("the configuration was not reloaded: {error:#}"));
            }
            let views = watch.views();
            sender.keep_up(views.is_overloaded());
            signals::say_alive(views.is_progressing());
        }
        let since = Instant::now();
        if !sender.finish(|| recorded && !signals.must_stop() || since.elapsed() < LAST_WAIT)? {
            warn!("the broker is away, so some sightings stay in the spool");
        }
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        Ok(())
    }
}
