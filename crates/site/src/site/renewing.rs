//! New vectors, made from their thumbnails, for tracks that an earlier release's built-in embedder described.

use super::recorder::Recorder;
use super::{PhotoReader, Site, Timing};
use crate::store::{Change, Portrait, Store, StoredTrack};
use anyhow::Result;
use log::info;
use reidd_core::domain::{Appearance, TrackId};

/// The fingerprints of embedders that were once built in: that of 0.1.0 and 0.2.0, and that of 0.3.0.
pub const RETIRED: [&str; 2] = ["2a26199954cea8db", "c380f48f4ee73d68"];
/// Renewed before the gallery is filled, so that they can be matched. It takes a few seconds.
pub const AT_START: usize = 2000;
/// The others can only be searched for. Linking waits for each batch of them.
const BATCH: usize = 8;

/// The tracks that are still to do, newest last, and whether each is grey.
#[derive(Default)]
pub struct Renewal(Vec<(TrackId, bool)>);

impl Renewal {
    pub fn new(store: &Store) -> Result<Self> {
        let mut tracks = Vec::new();
        for embedder in RETIRED {
            tracks.extend(store.outdated_with_thumbnails(embedder)?);
        }
        if !tracks.is_empty() {
            info!("making new vectors for {} stored tracks, from their thumbnails", tracks.len());
        }
        tracks.sort_unstable();
        Ok(Self(tracks))
    }

    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    /// Renews the newest tracks. A command is about to search and has no later chance, so it renews them all.
    pub fn begin(&mut self, store: &mut Store, photos: &PhotoReader, embedder: &str, timing: Timing) -> Result<()> {
        let left_for_later = if timing == Timing::Stopped { 0 } else { self.0.len().saturating_sub(AT_START) };
        while self.0.len() > left_for_later {
            store.commit(self.take(AT_START, store, photos, embedder)?, store.mark)?;
        }
        Ok(())
    }

    /// The changes that renew the newest `count`.
    fn take(&mut self, count: usize, store: &Store, photos: &PhotoReader, embedder: &str) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (id, grey) in self.0.drain(self.0.len().saturating_sub(count)..) {
            // It may have expired or been erased meanwhile.
            let Some(StoredTrack { mut sighting, description, thumbnail, .. }) = store.track(id)? else { continue };
            let Some(Ok(descriptor)) = thumbnail.as_ref().map(|jpeg| photos(&jpeg.0, embedder)) else { continue };
            sighting.appearance = Some(Appearance { description, grey, ..Appearance::new(descriptor.clone(), 1) });
            changes.push(Change::Track(id, sighting, Some(Portrait { descriptor: Some(descriptor), thumbnail })));
        }
        Ok(changes)
    }
}

impl Site {
    pub(super) fn renew_some(&self, recorder: &mut Recorder) -> Result<()> {
        if !recorder.upkeep.renewal.is_done() {
            let embedder = self.embedder();
            let renewed = recorder.upkeep.renewal.take(BATCH, &self.store(), &self.0.photos, &embedder)?;
            recorder.changes.extend(renewed);
        }
        Ok(())
    }
}
