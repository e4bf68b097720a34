//! What is done as time passes, and the long work that is done a step at a time between commands.

use super::Writer;
use crate::clock::utc_now;
use crate::store::{Change, Span, Store};
use crate::{Clock, Privacy, Timing};
use anyhow::{Context, Result};
use log::{Level, log, warn};
use reidd_core::domain::{Descriptor, TrackId};
use reidd_core::link::Rebuild;
use std::collections::HashSet;

/// Expiring in rounds saves the disk a checkpoint every second.
const ROUND_SECONDS: f32 = 60.0;
const DAY_SECONDS: f32 = 24.0 * 3600.0;

/// How much of the time that reidd seems to have been stopped counts towards retention. A stop so long that everything
/// would expire cannot be told from a clock that was set forward, so it counts for little.
pub fn counted_stop_seconds(stop_seconds: f32, retention_seconds: f32) -> f32 {
    if stop_seconds <= retention_seconds.max(DAY_SECONDS) {
        stop_seconds.max(0.0)
    } else {
        DAY_SECONDS.min(retention_seconds / 3.0)
    }
}

pub(super) fn resume_retention(store: &Store, privacy: Privacy) -> Result<Clock> {
    let saved = store.checkpoint;
    let stop = utc_now().seconds_since(saved.utc);
    let counted = counted_stop_seconds(stop, privacy.retention_seconds);
    if counted < stop && store.reader().has_tracks()? {
        warn!(
            "by the host's clock reidd was stopped for {:.1} days; in case the clock has jumped, only {:.1} hours of \
             that count towards retention",
            stop / DAY_SECONDS,
            counted / 3600.0
        );
    }
    Ok(Clock::start_at(saved.retention_now.plus(counted)))
}

impl Writer {
    /// Called about once a second.
    pub(super) fn tick(&mut self) -> Result<()> {
        if self.timing == Timing::Stopped {
            return Ok(());
        }
        if self.timing == Timing::Live {
            self.linker.expire(self.clock.now());
        }
        self.expire_watches()?;
        let now = self.retention_clock.now();
        let interval = ROUND_SECONDS.min(self.privacy.retention_seconds / 10.0);
        if self.expiry.is_none() && self.last_expiry.is_none_or(|last| now.seconds_since(last) >= interval) {
            self.save_learned()?;
            self.begin_expiry()?;
        }
        self.commit()?;
        if self.store.needs_scrub() && self.expiry.is_none() && self.erasures.is_empty() {
            // If a reader is in the way, or the disk is full, the next tick tries again.
            let _ = self.store.scrub();
        }
        Ok(())
    }

    /// Files rebuild in step with their reports instead.
    pub(super) fn take_rebuild(&mut self) -> Option<Rebuild> {
        if self.timing == Timing::Live { self.linker.take_rebuild() } else { None }
    }

    /// Takes one step of an erasure, and one of expiry. False if there is nothing more to do before the next tick.
    pub(super) fn step_long_work(&mut self) -> bool {
        let more_erasing = self.step_erasure();
        let more_expiring = self.step_expiry().unwrap_or_else(|error| {
            // It is tried again in the next round; commits report the disk's health.
            warn!("cannot expire: {error:#}");
            self.expiry = None;
            false
        });
        more_erasing || more_expiring
    }

    pub fn can_do_long_work(&mut self) -> Result<bool> {
        Ok(self.store.failure().is_none() && self.store.has_room_in_log()?)
    }

    fn begin_expiry(&mut self) -> Result<()> {
        let now = self.retention_clock.now();
        self.last_expiry = Some(now);
        self.close_stray_tracks()?;
        self.expiry = Some(self.store.begin_expiry(now, self.privacy.retention_seconds)?);
        Ok(())
    }

    /// An open track never expires, and a full disk may have lost its end.
    fn close_stray_tracks(&mut self) -> Result<()> {
        self.commit()?;
        if self.store.failure().is_none() {
            let followed: HashSet<_> = self.linker.open_tracks().map(|(_, track, _)| track).collect();
            for track in self.store.reader().open_tracks_in(Span::ALWAYS)? {
                if !followed.contains(&track) {
                    self.shared.index.close(track);
                    self.changes.push(Change::CloseTrack(track));
                }
            }
        }
        self.commit()
    }

    fn step_expiry(&mut self) -> Result<bool> {
        let Some(round) = &mut self.expiry else { return Ok(false) };
        if !self.store.has_room_in_log()? {
            return Ok(false);
        }
        let removed_before = round.tracks + round.events;
        let expired = self.store.expire(round)?;
        if round.tracks + round.events > removed_before {
            self.shared.log.count_removal();
        }
        if round.is_done {
            // Heartbeats expire in every round, and are no news.
            let level = if round.tracks > 0 { Level::Info } else { Level::Debug };
            log!(level, "{} tracks and {} events have expired", round.tracks, round.events);
            self.expiry = None;
        }
        self.shared.index.remove(&expired);
        self.drop_stays(&expired);
        self.publish();
        Ok(self.expiry.is_some())
    }

    pub fn age_by(&mut self, seconds: f32) -> Result<()> {
        self.retention_clock = Clock::start_at(self.retention_clock.now().plus(seconds));
        self.begin_expiry()?;
        while self.step_expiry()? {}
        self.store.scrub()?;
        Ok(())
    }

    pub fn renew(&mut self, vectors: Vec<(TrackId, Descriptor)>) -> Result<()> {
        for (track, vector) in vectors {
            self.shared.index.renew(track, &vector);
            self.changes.push(Change::RenewTrack(track, vector));
        }
        self.commit()
    }

    /// Ends the writer's loop after the present command.
    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub fn close(&mut self) -> Result<()> {
        self.stop();
        self.save_learned()?;
        self.commit()?;
        if let Err(error) = self.expect_durable().and_then(|()| self.store.scrub().context("cannot empty the journal"))
        {
            warn!("{error:#}");
        }
        match self.mot.take() {
            Some(mot) => mot.finish(),
            None => Ok(()),
        }
    }
}
