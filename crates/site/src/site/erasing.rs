//! Erasure on request.

use super::people::{resolve, span};
use super::{POISONED, Site, require};
use crate::store::{Span, Store};
use crate::wire::{Caller, Erased, Erasure, Right};
use anyhow::{Result, ensure};
use reidd_core::domain::Happening;
use reidd_core::link::Learned;
use reidd_core::report::{News, Report};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// How long a backup may keep the erased bytes in the write-ahead log before the caller is told.
const SCRUB_WAIT: Duration = Duration::from_secs(20);

/// The latest time ranges that were erased, for sightings that were still on their way.
const ERASED_SPANS: &str = "erased";
const MAX_SPANS: usize = 100;

fn erased_spans(store: &Store) -> Result<Vec<Span>> {
    Ok(serde_json::from_str(store.note(ERASED_SPANS).unwrap_or("[]"))?)
}

impl Site {
    /// Takes out the sightings that an erasure would have reached if they had come in time.
    pub fn drop_erased(&self, reports: &mut [Report]) -> Result<()> {
        let spans = erased_spans(&self.store())?;
        for report in reports {
            if let News::Tracks { step, .. } = &mut report.news {
                step.sightings.retain(|seen| {
                    !spans.iter().any(|span| span.holds(seen.key.camera, seen.first.time, seen.last.time))
                });
            }
        }
        Ok(())
    }

    /// When it returns, the bytes are gone from the state folder. A hold does not stop it.
    pub fn erase(&self, caller: &Caller, erasure: &Erasure, dry_run: bool) -> Result<Erased> {
        require(caller, &[Right::Erase])?;
        let mut recorder = self.recorder();
        let (mut catalogue, mut store) = (self.0.catalogue.write().expect(POISONED), self.store());
        store.settle()?;
        let (doomed, detail, span) = match erasure {
            Erasure::Person(id) => (store.doom_person(resolve(&store, *id)?)?, format!("person {}", id.0), None),
            Erasure::Tracks(scope) => {
                let span = span(&store, scope)?;
                (store.doom_span(span)?, serde_json::to_string(scope)?, Some(span))
            }
            Erasure::Everything => (store.doom_everything()?, "everything".to_owned(), Some(Span::ALWAYS)),
        };
        let (tracks, events) = (doomed.tracks.len() as u64, doomed.events.len() as u64);
        let erased = Erased { dry_run, people: doomed.people.clone(), tracks, held_tracks: doomed.held_tracks, events };
        if dry_run {
            return Ok(erased);
        }
        store.audit(&caller.name, "erase", &format!("{detail}: {tracks} tracks"))?;
        if let Some(span) = span {
            let mut spans = erased_spans(&store)?;
            spans.push(Span { to: span.to.min(recorder.now()), ..span });
            store.set_note(ERASED_SPANS, serde_json::to_string(&spans[spans.len().saturating_sub(MAX_SPANS)..])?);
        }
        doomed.people.iter().for_each(|&person| recorder.announce(Happening::PersonErased(person)));
        let (announcements, mark) = recorder.drain(&store);
        store.erase(&doomed, announcements, mark)?;
        self.0.removals.fetch_add(1, Ordering::SeqCst);
        self.0.logged.notify_all();
        catalogue.remove(&doomed.tracks);
        drop((catalogue, store));
        recorder.health.erasures += 1;
        recorder.linker.erase(&doomed.tracks);
        recorder.thumbnails.retain(|track, _| doomed.tracks.binary_search(track).is_err());
        if *erasure == Erasure::Everything {
            let now = recorder.now();
            recorder.linker.restore(now, Some(Learned::default()), std::iter::empty());
            self.adopt(&mut recorder, None)?;
        }
        drop(recorder);

        let since = Instant::now();
        while !self.store().scrub()? {
            ensure!(
                since.elapsed() < SCRUB_WAIT,
                "erased, but a backup or another reader keeps the old bytes in the files; they go once it ends and reidd runs"
            );
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(erased)
    }
}
