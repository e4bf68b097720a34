//! Erasure on request. It is stored as a job, and carried out a step at a time, so that linking goes on meanwhile and a
//! restart finishes it.

use super::Writer;
use crate::store::{AuditEntry, Change, Ending, ErasePlan, ErasureJob, Reader, Selection, Span};
use crate::wire::{Erased, Erasure};
use crate::{EventLog, Log, queries};
use anyhow::{Result, anyhow};
use log::{info, warn};
use reidd_core::domain::{EventKind, TrackId};
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

const STEP_TRACKS: usize = 500;
/// How long a backup may keep the erased bytes in the write-ahead log before the caller is told.
const SCRUB_TIMEOUT: Duration = Duration::from_secs(20);
/// The latest time ranges that were erased, for sightings that were still on their way.
const SPANS_NOTE: &str = "erased";
const MAX_SPANS: usize = 100;

pub fn erased_spans(log: &EventLog) -> Result<Vec<Span>> {
    Ok(serde_json::from_str(log.note(SPANS_NOTE).as_deref().unwrap_or("[]"))?)
}

/// What the erasure takes as things are now, and that in words for the audit record.
pub fn select(reader: Reader, erasure: &Erasure) -> Result<(Selection, String)> {
    let counters = reader.checkpoint()?.counters;
    let last_track = TrackId(counters.track);
    let of_span = |span, last_seq| {
        let mut tracks = reader.open_tracks_in(span)?;
        tracks.sort_unstable();
        anyhow::Ok(Selection { tracks, span: Some(span), last_track, last_seq })
    };
    Ok(match erasure {
        Erasure::Person(person) => {
            let tracks = reader.tracks_of(queries::resolve(reader, *person)?)?;
            (Selection { tracks, span: None, last_track, last_seq: None }, format!("person {}", person.id.0))
        }
        Erasure::Tracks(scope) => (of_span(queries::span(reader, scope)?, None)?, serde_json::to_string(scope)?),
        Erasure::Everything => (of_span(Span::ALWAYS, Some(counters.seq))?, "everything".to_owned()),
    })
}

/// What an erasure does next. After a restart it begins again, and passes quickly over what has gone.
#[derive(Clone, Copy)]
enum Phase {
    /// From this place in the selection's list of tracks.
    Listed(usize),
    /// The span's tracks after this one.
    Span(TrackId),
    /// The events after this one.
    Events(u64),
    /// All is removed, since then, but the write-ahead log may still hold it.
    Scrub(Instant),
}

pub(super) struct RunningErasure {
    id: i64,
    job: ErasureJob,
    phase: Phase,
    erased: Erased,
    /// Whoever asked for it, if they are still waiting.
    caller: Option<Sender<Result<Erased>>>,
}

impl RunningErasure {
    pub fn resume_all(reader: Reader) -> Result<VecDeque<Self>> {
        let resume = |(id, job, tracks): (i64, ErasureJob, u64)| {
            info!("going on with the erasure of {}", job.detail);
            Self { id, job, phase: Phase::Listed(0), erased: Erased { tracks, ..Erased::default() }, caller: None }
        };
        Ok(reader.unfinished_erasures()?.into_iter().map(resume).collect())
    }

    pub fn selection(&self) -> &Selection {
        &self.job.selection
    }

    /// What the next step removes, and the phase that follows it.
    fn plan(&self, reader: Reader) -> Result<(ErasePlan, Phase)> {
        let Selection { tracks, span, last_track, last_seq } = self.selection();
        let next_phase = |phase| (ErasePlan::default(), phase);
        Ok(match (self.phase, *span, *last_seq) {
            (Phase::Listed(from), ..) if from < tracks.len() => {
                let to = tracks.len().min(from + STEP_TRACKS);
                (reader.plan_erasure(&tracks[from..to])?, Phase::Listed(to))
            }
            (Phase::Listed(_), ..) => next_phase(Phase::Span(TrackId(0))),
            (Phase::Span(after), Some(span), _) if after < *last_track => {
                let (tracks, reached) = reader.scan_span(span, after, *last_track, STEP_TRACKS)?;
                (reader.plan_erasure(&tracks)?, Phase::Span(reached))
            }
            (Phase::Span(_), ..) => next_phase(Phase::Events(0)),
            (Phase::Events(after), _, Some(last)) if after < last => {
                let (plan, reached) = reader.scan_events(after, last)?;
                (plan, Phase::Events(reached))
            }
            (Phase::Events(_) | Phase::Scrub(_), ..) => next_phase(Phase::Scrub(Instant::now())),
        })
    }

    /// The erasure itself goes on.
    fn tell_caller(&mut self, outcome: Result<Erased>) {
        if let Some(caller) = self.caller.take() {
            let _ = caller.send(outcome);
        }
    }
}

impl Writer {
    /// The outcome comes once the bytes are gone from the state folder.
    pub fn begin_erasure(&mut self, who: String, erasure: &Erasure) -> Result<Receiver<Result<Erased>>> {
        self.expect_durable()?;
        let (selection, detail) = select(self.store.reader(), erasure)?;
        if let Some(span) = selection.span {
            let mut spans = erased_spans(&self.shared.log)?;
            spans.push(Span { to: span.to.min(self.now()), ..span });
            self.store.notes.set(SPANS_NOTE, &serde_json::to_string(&spans[spans.len().saturating_sub(MAX_SPANS)..])?);
        }
        let watches = self.store.reader().watches_erased_with(&selection)?;
        for &watch in &watches {
            self.end_watch(watch, Ending::Erased);
        }
        self.forget(&selection.tracks);
        if *erasure == Erasure::Everything {
            let old_linker = self.linker.start_afresh();
            // Freeing a full gallery takes seconds.
            std::thread::Builder::new().name("forget".to_owned()).spawn(move || drop(old_linker))?;
            self.use_metric(None)?;
        }
        self.save_learned()?;

        let id = self.erasures.iter().map(|running| running.id).max().unwrap_or(0) + 1;
        // A time range may take minutes, and the record should show it meanwhile.
        if selection.span.is_some() {
            self.changes.push(Change::Audit(AuditEntry::new(&who, "begin erasure", &detail)));
        }
        let job = ErasureJob { who, detail, selection };
        self.changes.push(Change::BeginErasure(id, job.clone()));
        let (caller, outcome) = channel();
        let erased = Erased { watches: watches.len() as u64, ..Erased::default() };
        self.erasures.push_back(RunningErasure { id, job, phase: Phase::Listed(0), erased, caller: Some(caller) });
        let committed = self.commit_durably();
        self.shared.log.count_removal();
        committed.map(|()| outcome)
    }

    /// Takes tracks out of memory. One that is still open is ignored from now until it ends.
    fn forget(&mut self, tracks: &[TrackId]) {
        self.linker.erase(tracks);
        self.shared.index.remove(tracks);
        self.drop_stays(tracks);
        for track in tracks {
            self.thumbnails.remove(track);
        }
    }

    /// Gives the next erasure its turn. False if there is none, or it has to wait.
    pub(super) fn step_erasure(&mut self) -> bool {
        let Some(mut erasure) = self.erasures.pop_front() else { return false };
        let progress = match erasure.phase {
            Phase::Scrub(since) => self.finish_erasure(&mut erasure, since),
            _ => self.erase_some(&mut erasure),
        };
        match progress {
            Ok(Progress::Finished) => return !self.erasures.is_empty(),
            Ok(Progress::Advanced | Progress::Blocked) => {}
            // A full disk has been logged already.
            Err(ref error) if self.store.failure().is_some() => erasure.tell_caller(Err(unfinished(error))),
            Err(ref error) => {
                warn!("cannot erase {}: {error:#}", erasure.job.detail);
                erasure.tell_caller(Err(unfinished(error)));
            }
        }
        self.erasures.push_back(erasure);
        matches!(progress, Ok(Progress::Advanced))
    }

    fn erase_some(&mut self, erasure: &mut RunningErasure) -> Result<Progress> {
        self.expect_durable()?;
        if !self.store.has_room_in_log()? {
            return Ok(Progress::Blocked);
        }
        let (plan, next_phase) = erasure.plan(self.store.reader())?;
        if !plan.tracks.is_empty() || !plan.events.is_empty() {
            self.forget(&plan.tracks);
            for &person in &plan.people {
                self.announce(EventKind::PersonErased(person));
            }
            erasure.erased.tracks += plan.tracks.len() as u64;
            erasure.erased.held_tracks += plan.held_tracks;
            erasure.erased.events += plan.events.len() as u64;
            erasure.erased.people.extend(&plan.people);
            self.changes.push(Change::Erase(erasure.id, plan));
            let committed = self.commit_durably();
            self.shared.log.count_removal();
            committed?;
        }
        erasure.phase = next_phase;
        if matches!(next_phase, Phase::Scrub(_)) {
            self.shared.status.lock().health.erasures += 1;
            self.save_learned()?;
            self.commit()?;
        }
        Ok(Progress::Advanced)
    }

    fn finish_erasure(&mut self, erasure: &mut RunningErasure, since: Instant) -> Result<Progress> {
        self.expect_durable()?;
        if !self.store.scrub()? {
            if since.elapsed() > SCRUB_TIMEOUT {
                erasure.tell_caller(Err(unfinished(&anyhow!("a backup or a query keeps the old bytes in the files"))));
            }
            return Ok(Progress::Blocked);
        }
        let detail = format!("{}: {} tracks", erasure.job.detail, erasure.erased.tracks);
        info!("erased {detail}");
        self.changes.push(Change::Audit(AuditEntry::new(&erasure.job.who, "erase", detail)));
        self.changes.push(Change::FinishErasure(erasure.id));
        let mut erased = std::mem::take(&mut erasure.erased);
        erased.people.sort_unstable();
        erasure.tell_caller(self.commit_durably().map(|()| erased));
        Ok(Progress::Finished)
    }
}

enum Progress {
    Advanced,
    /// By a reader of the write-ahead log.
    Blocked,
    Finished,
}

fn unfinished(why: &anyhow::Error) -> anyhow::Error {
    anyhow!("the erasure is not finished, and reidd will go on with it: {why:#}")
}
