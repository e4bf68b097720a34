//! Standard output as one more reader of the event log, so that it can hold nothing else up.

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, bounded};
use log::warn;
use reidd_site::{EventLog, Log, Site};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

/// Holds the last `seq` printed. It is rewritten after every line, which is too often for the database.
const CURSOR_FILE: &str = "printed";
const BATCH: usize = 256;
const POLL: Duration = Duration::from_millis(100);
/// What a live daemon gives a slow reader on stopping. The rest is printed at the next start.
const LAST_WAIT: Duration = Duration::from_secs(1);
const FAR_BEHIND: u64 = 10_000;

#[derive(Default)]
struct Progress {
    printed: AtomicU64,
    ending: AtomicBool,
}

pub struct Printer {
    log: Arc<EventLog>,
    progress: Arc<Progress>,
    outcome: Receiver<Result<()>>,
}

impl Printer {
    pub fn start(site: &Site, out: File) -> Result<Self> {
        let cursor = site.folder().map(|folder| folder.file(CURSOR_FILE)).transpose()?;
        let stored = cursor.as_ref().and_then(|file| std::io::read_to_string(file).ok()?.trim().parse().ok());
        let log = site.log().clone();
        let printed = stored.filter(|&seq| seq <= log.last_seq()).unwrap_or(log.opened_at_seq());
        let progress = Arc::new(Progress { printed: printed.into(), ..Default::default() });
        let (done, outcome) = bounded(1);
        let own_log = log.clone();
        let shared = progress.clone();
        std::thread::Builder::new().name("stdout".to_owned()).spawn(move || {
            let printed = print(&own_log, out, cursor, &shared).context("cannot write events to standard output");
            done.send(printed.inspect_err(|error| warn!("{error:#}")))
        })?;
        Ok(Self { log, progress, outcome })
    }

    pub fn is_closed(&self) -> bool {
        !self.outcome.is_empty()
    }

    pub fn problem(&self) -> Option<String> {
        let behind = self.log.last_seq().saturating_sub(self.progress.printed.load(Ordering::Relaxed));
        let state = if self.is_closed() { Some("closed") } else { (behind > FAR_BEHIND).then_some("far behind") };
        state.map(|state| format!("standard output is {state}"))
    }

    /// Prints what is left: all of it with `drain`, else what the reader takes in a moment.
    pub fn finish(self, drain: bool) -> Result<()> {
        self.progress.ending.store(true, Ordering::SeqCst);
        let outcome = if drain { self.outcome.recv().ok() } else { self.outcome.recv_timeout(LAST_WAIT).ok() };
        outcome.unwrap_or(Ok(()))
    }
}

fn print(log: &EventLog, mut out: File, cursor: Option<File>, progress: &Progress) -> Result<()> {
    let advance = |seq: u64| {
        progress.printed.store(seq, Ordering::Relaxed);
        // On a full disk this may fail, and then some events are printed twice.
        if let Some(file) = &cursor {
            let _ = file.write_all_at(format!("{seq:020}\n").as_bytes(), 0);
        }
    };
    advance(progress.printed.load(Ordering::Relaxed));
    loop {
        let ending = progress.ending.load(Ordering::SeqCst);
        let removals = log.removals();
        let timeout = if ending { Duration::ZERO } else { POLL };
        let events = log.after(progress.printed.load(Ordering::Relaxed), BATCH, timeout)?;
        if events.is_empty() && ending {
            return Ok(());
        }
        for event in events.iter().take_while(|_| log.removals() == removals) {
            let mut line = serde_json::to_vec(event)?;
            line.push(b'\n');
            out.write_all(&line)?;
            advance(event.seq);
        }
    }
}
