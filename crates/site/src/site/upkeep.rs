//! What is done as time passes: expiry, saving what was learned, rebuilding the index and renewing vectors.

use super::renewing::Renewal;
use super::{POISONED, Site, Timing};
use crate::MotFiles;
use anyhow::Result;
use log::warn;
use reidd_core::domain::Timestamp;
use std::sync::atomic::Ordering;

/// Expiring in rounds saves the disk a checkpoint every second.
const ROUND_SECONDS: f32 = 60.0;

#[derive(Default)]
pub(super) struct Rounds {
    last: Option<Timestamp>,
    expiring: bool,
    pub renewal: Renewal,
}

impl Site {
    /// Call it about once a second, and again at once for as long as it returns true.
    pub fn keep_up(&self) -> Result<bool> {
        let mut recorder = self.recorder();
        let (Some(now), retention) = (recorder.known_time(), recorder.privacy.retention_seconds) else {
            return Ok(false);
        };
        let due = |last| now.seconds_since(last).abs() >= ROUND_SECONDS.min(retention / 10.0);
        if recorder.upkeep.last.is_none_or(due) {
            (recorder.upkeep.last, recorder.upkeep.expiring) = (Some(now), true);
            self.save_learned(&recorder)?;
        }
        if recorder.timing == Timing::Live {
            recorder.linker.expire(now);
            if let Some(rebuild) = recorder.linker.take_rebuild() {
                let site = self.clone();
                std::thread::Builder::new().name("index".to_owned()).spawn(move || {
                    let rebuilt = rebuild.run();
                    site.recorder().linker.finish_rebuild(rebuilt);
                })?;
            }
        }
        if std::mem::take(&mut recorder.upkeep.expiring) {
            let expired = self.store().expire(now.plus(-retention));
            // It is tried again in the next round; commits report the disk's health.
            if let Some(tracks) = expired.inspect_err(|error| warn!("cannot expire: {error:#}")).unwrap_or_default() {
                self.0.catalogue.write().expect(POISONED).remove(&tracks);
                self.0.removals.fetch_add(1, Ordering::SeqCst);
                recorder.upkeep.expiring = true;
            }
        }
        self.renew_some(&mut recorder)?;
        self.commit(&mut recorder)?;
        let mut store = self.store();
        if store.needs_scrubbing() && !recorder.upkeep.expiring {
            let _ = store.scrub();
        }
        Ok(recorder.upkeep.expiring || !recorder.upkeep.renewal.is_done())
    }

    /// Saves all that is not yet saved.
    pub fn close(&self) -> Result<()> {
        let mut recorder = self.recorder();
        self.save_learned(&recorder)?;
        self.commit(&mut recorder)?;
        let mut store = self.store();
        if let Err(error) = store.settle().and_then(|()| store.scrub()) {
            warn!("{error:#}");
        }
        recorder.mot.take().map_or(Ok(()), MotFiles::finish)
    }
}
