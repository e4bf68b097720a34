//! One sink's thread: reads the log from its cursor, filters, delivers and retries.

use super::destination::{self, Destination, Failure, Memo, Outcome};
use super::facts::Facts;
use crate::sink::{Filter, Sink};
use log::{info, warn};
use reidd_site::Log;
use reidd_site::wire::{Body, Event, SinkHealth};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const EVENTS_A_READ: usize = 512;
/// How long a quiet log keeps a courier from noticing that it should stop.
const PATIENCE: Duration = Duration::from_millis(250);
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A receiver may refuse thousands of events a second.
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

/// Outlives a courier whose configuration changes.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Standing>>);

pub struct Standing {
    /// The last `seq` dealt with.
    pub cursor: u64,
    pub health: SinkHealth,
    warned: Option<Instant>,
}

impl Progress {
    /// A sink that the log has no note of starts at its end.
    pub fn resume(name: &str, log: &dyn Log) -> Self {
        let (key, end) = (cursor_key(name), log.last_seq());
        let cursor = log.note(&key).and_then(|note| note.parse().ok()).map_or(end, |cursor: u64| cursor.min(end));
        log.set_note(&key, cursor.to_string());
        let health = SinkHealth { name: name.to_owned(), up: true, ..SinkHealth::default() };
        Self(Arc::new(Mutex::new(Standing { cursor, health, warned: None })))
    }

    pub fn get(&self) -> MutexGuard<'_, Standing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Standing {
    fn report(&mut self, detail: String) {
        if self.warned.is_none_or(|warned| warned.elapsed() > BETWEEN_WARNINGS) {
            warn!("sink {:?}: {detail}", self.health.name);
            self.warned = Some(Instant::now());
        }
        self.health.detail = Some(detail);
    }

    fn recover(&mut self) {
        if !std::mem::replace(&mut self.health.up, true) {
            info!("sink {:?} works again", self.health.name);
        }
    }
}

fn cursor_key(name: &str) -> String {
    format!("sink/cursor/{name}")
}

#[derive(Clone)]
pub struct Courier {
    pub sink: Sink,
    pub site: String,
    pub cameras: Vec<String>,
    pub log: Arc<dyn Log>,
    pub progress: Progress,
    /// Unpark the thread after setting it. Unparking alone cuts a wait short.
    pub stop: Arc<AtomicBool>,
}

impl Courier {
    pub fn run(&self) {
        let (mut destination, mut wait) = (None, FIRST_WAIT);
        while !self.stop.load(Relaxed) {
            let before = self.progress.get().cursor;
            let outcome = match &mut destination {
                Some(destination) => self.catch_up(Box::as_mut(destination)),
                None => destination::open(&self.sink, &self.site, &self.cameras)
                    .map(|opened| destination = Some(opened))
                    .map_err(|error| Failure::Passing(format!("{error:#}"))),
            };
            let mut standing = self.progress.get();
            if outcome.is_ok() || standing.cursor > before {
                wait = FIRST_WAIT;
            }
            if let Err(Failure::Passing(why) | Failure::Refused(why)) = outcome {
                if std::mem::take(&mut standing.health.up) || standing.health.detail.as_ref() != Some(&why) {
                    standing.report(why);
                }
                drop(standing);
                std::thread::park_timeout(wait);
                wait = LONGEST_WAIT.min(wait * 2);
            }
        }
        if let Some(mut destination) = destination {
            // Whatever it cannot finish is in its memo for the next start.
            let _ = destination.close(self);
        }
    }

    /// Holds no event over a failure, so that one erased in the meantime is never sent.
    fn catch_up(&self, destination: &mut dyn Destination) -> Outcome {
        destination.prepare(self)?;
        let (removals, cursor) = (self.log.removals(), self.progress.get().cursor);
        let events = (self.log.after(cursor, EVENTS_A_READ, PATIENCE))
            .map_err(|error| Failure::Passing(format!("cannot read the event log: {error:#}")))?;
        for batch in events.chunks(destination.batch()) {
            if self.stop.load(Relaxed) || self.log.removals() != removals {
                return Ok(());
            }
            self.hand_over(batch, destination)?;
        }
        self.progress.get().recover();
        Ok(())
    }

    fn hand_over(&self, batch: &[Event], destination: &mut dyn Destination) -> Outcome {
        let (filter, now, seq) = (&self.sink.filter, jiff::Timestamp::now(), batch[batch.len() - 1].seq);
        let (stale, fresh): (Vec<_>, Vec<_>) =
            batch.iter().filter(|event| selects(filter, event)).partition(|event| is_stale(filter, event, now));
        let observed = batch.iter().try_for_each(|event| destination.observe(event, self));
        let outcome = observed.and_then(|()| if fresh.is_empty() { Ok(()) } else { destination.deliver(&fresh, self) });
        let mut standing = self.progress.get();
        match outcome {
            Err(Failure::Passing(_)) => return outcome,
            Err(Failure::Refused(why)) => {
                standing.health.refused += 1;
                standing.report(format!("event {seq} was refused: {why}"));
            }
            Ok(()) => standing.health.delivered += fresh.len() as u64,
        }
        if let Some(Event { seq, .. }) = stale.last() {
            standing.report(format!("skipped events up to {seq}, which were older than max_age_seconds"));
        }
        if !fresh.is_empty() {
            standing.recover();
        }
        standing.cursor = seq;
        drop(standing);
        self.log.set_note(&cursor_key(&self.sink.name), seq.to_string());
        Ok(())
    }

    fn memo_key(&self) -> String {
        format!("sink/memo/{}", self.sink.name)
    }
}

impl Memo for Courier {
    fn read(&self) -> Option<String> {
        self.log.note(&self.memo_key())
    }

    fn write(&self, text: String) {
        self.log.set_note(&self.memo_key(), text);
    }
}

fn selects(filter: &Filter, event: &Event) -> bool {
    let facts = Facts::of(event);
    filter.types.contains(&event.body.kind())
        && facts.camera.is_none_or(|camera| filter.has_camera(camera))
        && facts.confidence.is_none_or(|confidence| confidence >= filter.min_confidence)
}

/// It is never too late to pass on an erasure.
fn is_stale(filter: &Filter, event: &Event, now: jiff::Timestamp) -> bool {
    !matches!(event.body, Body::PersonErased { .. })
        && now.duration_since(event.time.0).as_secs_f64() > filter.max_age_seconds
}
