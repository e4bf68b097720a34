//! New vectors, made from their thumbnails, for tracks and watchlist entries that another embedder described.
//!
//! It makes no difference which embedder that was. A track keeps the vector that its camera made beside the renewed
//! one, so going back to the earlier embedder loses nothing.

use crate::PhotoEmbedder;
use crate::store::{Change, Portrait, Reader, ReaderPool, Store};
use crate::writer::WriterHandle;
use anyhow::Result;
use log::{info, warn};
use reidd_core::domain::{Descriptor, Thumbnail, TrackId};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Renewed before the gallery is filled, so that they can be matched. The others can only be searched for.
pub const TRACKS_AT_START: usize = 2000;
/// Live cameras wait no longer than this for them.
pub const TIME_AT_START: Duration = Duration::from_secs(20);
const BATCH: usize = 32;
const DISK_RETRY: Duration = Duration::from_secs(1);

/// The tracks that are still to do, newest last.
#[derive(Default)]
pub struct Renewal(Vec<TrackId>);

impl Renewal {
    pub fn new(reader: Reader) -> Result<Self> {
        let tracks = reader.renewable_tracks()?;
        if !tracks.is_empty() {
            info!("making new vectors for {} stored tracks, from their thumbnails", tracks.len());
        }
        Ok(Self(tracks))
    }

    /// Renews the newest tracks, up to about `max_tracks` or until `max_time` has passed.
    pub fn run_now(
        &mut self,
        store: &mut Store,
        embedder: &dyn PhotoEmbedder,
        max_tracks: usize,
        max_time: Duration,
    ) -> Result<()> {
        let since = Instant::now();
        let left_for_later = self.0.len().saturating_sub(max_tracks);
        while self.0.len() > left_for_later && since.elapsed() < max_time {
            let vectors = embed(embedder, self.next_batch(store.reader())?)?;
            let changes = vectors.into_iter().map(|(track, vector)| Change::RenewTrack(track, vector));
            store.commit(changes.collect(), store.checkpoint)?;
        }
        Ok(())
    }

    /// Renews the rest on a thread of its own, which ends with the writer. The next start takes up what is left.
    pub fn run_in_background(
        mut self,
        readers: Arc<ReaderPool>,
        embedder: Arc<dyn PhotoEmbedder>,
        writer: WriterHandle,
    ) -> Result<()> {
        if !self.0.is_empty() {
            std::thread::Builder::new().name("renewal".to_owned()).spawn(move || {
                match self.run_through(&writer, &readers, &*embedder) {
                    Ok(()) => info!("every stored thumbnail has its new vector"),
                    Err(error) => warn!("stopped making new vectors, and will go on at the next start: {error:#}"),
                }
            })?;
        }
        Ok(())
    }

    fn run_through(&mut self, writer: &WriterHandle, readers: &ReaderPool, embedder: &dyn PhotoEmbedder) -> Result<()> {
        while !self.0.is_empty() {
            let since = Instant::now();
            let vectors = embed(embedder, readers.read(|reader| self.next_batch(reader))?)?;
            // The cameras need the processors more, so it rests for as long as it worked.
            std::thread::sleep(since.elapsed());
            while !writer.call(|writer| writer.can_do_long_work())? {
                std::thread::sleep(DISK_RETRY);
            }
            writer.call(|writer| writer.renew(vectors))?;
        }
        Ok(())
    }

    fn next_batch(&mut self, reader: Reader) -> Result<Vec<(TrackId, Thumbnail)>> {
        let mut batch = Vec::new();
        for id in self.0.split_off(self.0.len().saturating_sub(BATCH)) {
            // It may have expired or been erased meanwhile.
            if let Some(thumbnail) = reader.track(id)?.and_then(|track| track.thumbnail) {
                batch.push((id, thumbnail));
            }
        }
        Ok(batch)
    }
}

/// Renews every picture of the watchlist, since an entry without a vector would miss its person.
pub fn renew_watchlist(store: &mut Store, embedder: &dyn PhotoEmbedder) -> Result<()> {
    for pictures in store.reader().renewable_watch_pictures()?.chunks(BATCH) {
        let mut batch = Vec::new();
        for &picture in pictures {
            if let Some((_, portrait)) = store.reader().watch_portrait(picture)?
                && let Some(thumbnail) = portrait.thumbnail.clone()
            {
                batch.push(((picture, portrait), thumbnail));
            }
        }
        let renew = |((picture, portrait), vector)| {
            Change::RenewPicture(picture, Portrait { renewed: Some(vector), ..portrait })
        };
        store.commit(embed(embedder, batch)?.into_iter().map(renew).collect(), store.checkpoint)?;
    }
    Ok(())
}

fn embed<T>(embedder: &dyn PhotoEmbedder, batch: Vec<(T, Thumbnail)>) -> Result<Vec<(T, Descriptor)>> {
    let (subjects, thumbnails): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let vectors = embedder.embed_thumbnails(&thumbnails)?;
    Ok(subjects.into_iter().zip(vectors).filter_map(|(subject, vector)| Some((subject, vector?))).collect())
}
