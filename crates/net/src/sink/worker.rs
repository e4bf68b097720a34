//! One sink's thread: reads the log from its cursor, filters, delivers and retries.

use super::destination::{self, Destination, Failure, Outcome, SiteAccess};
use super::payload::Facts;
use super::progress::Progress;
use super::settings::{Filter, Sink};
use parking_lot::Mutex;
use reidd_site::wire::{Body, Event, Today};
use reidd_site::{Log, Lookup, SinkNote};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const EVENTS_PER_READ: usize = 512;
/// How long a quiet log keeps a worker from noticing that it should stop.
const READ_TIMEOUT: Duration = Duration::from_millis(250);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Worker {
    pub sink: Sink,
    pub site: String,
    pub cameras: Vec<String>,
    pub log: Arc<dyn Log>,
    pub lookup: Arc<dyn Lookup>,
    pub progress: Arc<Mutex<Progress>>,
    /// Unpark the thread after setting it. Unparking alone cuts a back-off short.
    pub stop: Arc<AtomicBool>,
}

/// Later events that were sent ahead of a refused one, to see whether the receiver refuses everything.
#[derive(Default)]
struct Probes {
    /// The last `seq` that was tried, so that each attempt tries another.
    last_tried: u64,
    /// Those that were taken, until the cursor passes them.
    taken: BTreeSet<u64>,
}

impl Worker {
    pub fn run(&self) {
        let mut destination = None;
        let mut probes = Probes::default();
        let mut backoff = FIRST_BACKOFF;
        while !self.must_stop() {
            let cursor_before = self.cursor();
            let outcome = match &mut destination {
                Some(destination) => self.catch_up(Box::as_mut(destination), &mut probes),
                None => destination::open(&self.sink, &self.site, &self.cameras)
                    .map(|opened| destination = Some(opened))
                    .map_err(|error| Failure::Transient(format!("{error:#}"))),
            };
            if outcome.is_ok() || self.cursor() > cursor_before {
                backoff = FIRST_BACKOFF;
            }
            if let Err(Failure::Transient(why) | Failure::Refused(why)) = outcome {
                self.progress.lock().go_down(why);
                std::thread::park_timeout(backoff);
                backoff = MAX_BACKOFF.min(backoff * 2);
            }
        }
        if let Some(mut destination) = destination {
            // Whatever it cannot finish is in its saved state for the next start.
            let _ = destination.close(self);
        }
    }

    fn must_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn cursor(&self) -> u64 {
        self.progress.lock().cursor()
    }

    fn read(&self, after: u64, limit: usize, timeout: Duration) -> Outcome<Vec<Event>> {
        let events = self.log.after(after, limit, timeout).and_then(|mut events| {
            if self.sink.names {
                self.lookup.add_names(&mut events)?;
            }
            Ok(events)
        });
        events.map_err(|error| Failure::Transient(format!("cannot read the event log: {error:#}")))
    }

    /// Holds no event over a failure, so that one erased in the meantime is never sent.
    fn catch_up(&self, destination: &mut dyn Destination, probes: &mut Probes) -> Outcome {
        destination.prepare(self)?;
        self.review_set_aside(destination)?;
        let removals = self.log.removals();
        let events = self.read(self.cursor(), EVENTS_PER_READ, READ_TIMEOUT)?;
        for batch in events.chunks(destination.batch()) {
            if self.must_stop() || self.log.removals() != removals {
                return Ok(());
            }
            let seq = batch[batch.len() - 1].seq;
            match self.hand_over(batch, destination, probes) {
                // The receiver is known to have worked since, so the fault is this event's.
                Err(Failure::Refused(why)) if probes.taken.last().is_some_and(|&taken| taken >= seq) => {
                    self.progress.lock().set_aside(seq, &why);
                }
                Err(Failure::Refused(why)) => {
                    let is_working = self.probe(seq, destination, probes)?;
                    return if is_working {
                        Ok(())
                    } else {
                        Err(Failure::Refused(format!("event {seq} waits: {why}")))
                    };
                }
                outcome => outcome?,
            }
            probes.taken.retain(|&taken| taken > seq);
            self.progress.lock().advance(seq);
        }
        self.progress.lock().recover();
        Ok(())
    }

    fn hand_over(&self, batch: &[Event], destination: &mut dyn Destination, probes: &Probes) -> Outcome {
        let filter = &self.sink.filter;
        let wanted = batch.iter().filter(|event| selects(filter, event) && !probes.taken.contains(&event.seq));
        let (stale, fresh): (Vec<_>, Vec<_>) = wanted.partition(|event| is_stale(filter, event));
        for event in batch {
            destination.observe(event, self)?;
        }
        if !fresh.is_empty() {
            destination.deliver(&fresh, self)?;
            let mut progress = self.progress.lock();
            progress.count_delivered(fresh.len());
            progress.recover();
        }
        if let Some(Event { seq, .. }) = stale.last() {
            self.progress.lock().report(format!("skipped events up to {seq}, which were older than max_age_seconds"));
        }
        Ok(())
    }

    /// Sends one event that follows `refused`: first the next, and from then on the newest, so that a run of bad events
    /// does not hold up good ones for long. True if it was taken.
    fn probe(&self, refused: u64, destination: &mut dyn Destination, probes: &mut Probes) -> Outcome<bool> {
        let filter = &self.sink.filter;
        let is_first = probes.last_tried <= refused;
        let near_end = self.log.last_seq().saturating_sub(EVENTS_PER_READ as u64);
        let from = if is_first { refused } else { refused.max(near_end) };
        let mut later = self.read(from, EVENTS_PER_READ, Duration::ZERO)?;
        later.retain(|event| selects(filter, event) && !is_stale(filter, event));
        let chosen = match later.last() {
            _ if is_first => later.first(),
            // With nothing newer to try, it goes back through the others.
            Some(newest) if newest.seq == probes.last_tried => later.get(rand::random_range(0..later.len())),
            newest => newest,
        };
        let Some(event) = chosen else {
            // There may be one further on.
            probes.last_tried = probes.last_tried.max(near_end);
            return Ok(false);
        };
        probes.last_tried = probes.last_tried.max(event.seq);
        match destination.deliver(&[event], self) {
            Ok(()) => {
                probes.taken.insert(event.seq);
                self.progress.lock().count_delivered(1);
                Ok(true)
            }
            Err(Failure::Refused(_)) => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// Sends the events that were set aside if an operator has asked for that, and drops those that have expired.
    fn review_set_aside(&self, destination: &mut dyn Destination) -> Outcome {
        let request = SinkNote::Resend.key(&self.sink.name);
        let must_resend = self.log.note(&request).is_some();
        let mut reached = 0;
        while !self.must_stop() {
            let Some(seq) = self.progress.lock().next_set_aside(reached) else {
                if must_resend {
                    self.log.set_note(&request, String::new());
                }
                break;
            };
            reached = seq;
            let stored = self.read(seq - 1, 1, Duration::ZERO)?.pop();
            if let Some(event) = stored.filter(|event| !matches!(event.body, Body::StreamGap { .. })) {
                if !must_resend {
                    break;
                }
                match destination.resend(&event, self) {
                    Ok(()) => self.progress.lock().count_delivered(1),
                    Err(Failure::Refused(why)) => {
                        self.progress.lock().report(format!("event {seq} was refused again: {why}"));
                        continue;
                    }
                    Err(failure) => return Err(failure),
                }
            }
            self.progress.lock().clear_set_aside(seq);
        }
        Ok(())
    }
}

impl SiteAccess for Worker {
    fn saved(&self) -> Option<String> {
        self.log.note(&SinkNote::State.key(&self.sink.name))
    }

    fn save(&self, text: String) {
        self.log.set_note(&SinkNote::State.key(&self.sink.name), text);
    }

    fn today(&self) -> Outcome<Today> {
        self.lookup.today().map_err(|error| Failure::Transient(format!("cannot read the totals: {error:#}")))
    }
}

fn selects(filter: &Filter, event: &Event) -> bool {
    let facts = Facts::of(event);
    filter.types.contains(&event.body.kind())
        && facts.camera.is_none_or(|camera| filter.has_camera(camera))
        && facts.confidence.is_none_or(|confidence| confidence >= filter.min_confidence)
}

/// It is never too late to pass on an erasure.
fn is_stale(filter: &Filter, event: &Event) -> bool {
    !matches!(event.body, Body::PersonErased { .. })
        && jiff::Timestamp::now().duration_since(event.time.0).as_secs_f64() > filter.max_age_seconds
}
