//! Keeps the linker's watchlist in step with the stored one.

use super::Writer;
use crate::clock::utc_now;
use crate::store::{AuditEntry, Change, Ending, PictureSource, WatchRow};
use crate::wire::{Alert, Time, Watch};
use crate::{Refusal, queries};
use anyhow::{Result, ensure};
use log::{info, warn};
use reidd_core::domain::{TrackId, WatchId};

const MAX_ENTRIES: usize = 10_000;

impl Writer {
    pub(super) fn restore_watchlist(&mut self) -> Result<()> {
        let reader = self.store.reader();
        for id in reader.watches_after(utc_now())? {
            let watch = reader.watch(id)?;
            if watch.pictures.is_empty() {
                warn!("watchlist entry {} has no picture for this embedder, so it matches nobody", id.0);
            }
            self.linker.watch(watch);
        }
        for (track, watch) in reader.matched_tracks()? {
            self.linker.note_match(track, watch);
        }
        Ok(())
    }

    /// A person in `source` must be resolved.
    pub fn enrol(&mut self, row: &WatchRow, source: &PictureSource) -> Result<Watch> {
        self.expect_durable()?;
        self.expire_watches()?;
        self.commit_durably()?;
        let reader = self.store.reader();
        let taken = format!("the watchlist has an entry {:?} already; remove it, or choose another name", row.name);
        ensure!(reader.watch_named(&row.name)?.is_none(), Refusal::Conflict(taken));
        let full = format!("the limit is {MAX_ENTRIES} entries; remove one");
        ensure!(reader.watches_after(utc_now())?.len() < MAX_ENTRIES, Refusal::Conflict(full));
        let (from, their_tracks) = match source {
            PictureSource::Photos { crops, .. } => (format!("{} photos", crops.len()), Vec::new()),
            PictureSource::Person(person) => {
                let blank = format!("person {} never gave a usable crop, so there is nothing to match", person.0);
                ensure!(reader.has_portrait(*person)?, Refusal::Conflict(blank));
                (format!("person {}", person.0), reader.tracks_of(*person)?)
            }
        };

        let action = if row.is_staff { "add staff" } else { "add watch" };
        let until = Time::new(row.until, 0);
        let audit =
            |id: WatchId| AuditEntry::new(&row.who, action, format!("entry {}, from {from}, until {until}", id.0));
        let id = self.store.add_watch(row, source, audit)?;
        self.linker.watch(self.store.reader().watch(id)?);
        for track in their_tracks {
            self.linker.note_match(track, id);
            self.changes.extend(row.is_staff.then_some(Change::MarkStaff(track, id)));
        }
        self.commit_durably()?;
        queries::watch(self.store.reader(), id)
    }

    pub fn remove_watch(&mut self, who: &str, id: WatchId) -> Result<()> {
        self.expect_durable()?;
        queries::watch(self.store.reader(), id)?;
        self.end_watch(id, Ending::Removed);
        self.audit(AuditEntry::new(who, "remove watch", format!("entry {}", id.0)))
    }

    pub(super) fn end_watch(&mut self, id: WatchId, ending: Ending) {
        self.linker.unwatch(id);
        self.changes.push(Change::EndWatch(id, ending));
    }

    /// An end date is a date, so this follows the host's clock and not the retention clock.
    pub(super) fn expire_watches(&mut self) -> Result<()> {
        for id in self.store.reader().watches_ended_by(utc_now())? {
            if self.store.failure().is_some() {
                // It is deleted once the disk has room.
                self.linker.unwatch(id);
            } else {
                info!("watchlist entry {} has ended", id.0);
                self.end_watch(id, Ending::Expired);
            }
        }
        Ok(())
    }

    pub fn review_alert(&mut self, who: &str, track: TrackId, confirmed: bool) -> Result<Alert> {
        self.expect_durable()?;
        let watch = queries::alert_row(self.store.reader(), track)?.watch;
        self.changes.push(Change::ReviewAlert { track, confirmed });
        let action = if confirmed { "confirm alert" } else { "dismiss alert" };
        self.audit(AuditEntry::new(who, action, format!("track {}, as entry {}", track.0, watch.0)))?;
        let reader = self.store.reader();
        queries::alert(reader, queries::alert_row(reader, track)?)
    }
}
