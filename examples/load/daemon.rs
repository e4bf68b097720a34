//! Trials of a real `reidd link`, fed by simulated edges through a real broker.

use crate::{CAMERAS_PER_EDGE, TRACK_SECONDS, percentiles};
use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use parking_lot::Mutex;
use reidd_core::synthetic::Crowd;
use reidd_net::relay::simulation::SimulatedEdge;
use reidd_site::wire::{Body, Event};
use reidd_train::usage::{cpu_seconds, resident_megabytes};
use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// What the linker has printed.
#[derive(Default)]
struct Printed {
    /// Seconds from each track's end to its event.
    delays: Vec<f64>,
    /// From all edges, as of the last heartbeat.
    bytes_per_second: u64,
}

/// Dropping it stops the process.
struct Linker {
    process: Child,
    printed: Arc<Mutex<Printed>>,
}

impl Linker {
    fn start(reidd: &Path, state: &Path, nats: &str) -> Result<Self> {
        let since = Instant::now();
        let socket = state.join("control");
        let _ = std::fs::remove_file(&socket);
        let mut command = Command::new(reidd);
        command.args(["link", "--listen", "127.0.0.1:0", "--nats", nats, "--state"]).arg(state);
        let mut linker = Self { process: command.stdout(Stdio::piped()).spawn()?, printed: Arc::default() };
        while !socket.exists() {
            ensure!(linker.process.try_wait()?.is_none(), "the linker has exited");
            std::thread::sleep(Duration::from_millis(20));
        }
        println!("the linker started in {:.1} s", since.elapsed().as_secs_f32());
        let events = BufReader::new(linker.process.stdout.take().context("its output is piped")?);
        let printed = linker.printed.clone();
        std::thread::spawn(move || read_events(events, &printed));
        Ok(linker)
    }

    /// Of the events since the last call, once the latest have had time to come.
    fn take_delays(&self) -> String {
        std::thread::sleep(Duration::from_secs(3));
        percentiles(std::mem::take(&mut self.printed.lock().delays))
    }
}

impl Drop for Linker {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        let _ = self.process.wait();
    }
}

fn read_events(events: impl BufRead, printed: &Mutex<Printed>) -> Result<()> {
    let began = Timestamp::now();
    for line in events.lines() {
        let event: Event = serde_json::from_str(&line?)?;
        match event.body {
            // One that has not reached the right of the picture was cut short, and is announced later than it was seen.
            Body::TrackEnded { about, .. } if event.time.0 > began && about.rect.x > 0.8 => {
                printed.lock().delays.push(Timestamp::now().duration_since(event.time.0).as_secs_f64());
            }
            Body::Heartbeat(health) => {
                let bytes: u64 = health.edges.iter().map(|edge| edge.bytes).sum();
                let seconds = event.time.0.duration_since(began).as_secs().max(1);
                printed.lock().bytes_per_second = bytes / seconds.cast_unsigned();
            }
            _ => {}
        }
    }
    Ok(())
}

/// Simulated edges, each on a thread of its own.
struct Edges {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<Result<()>>>,
}

impl Edges {
    fn start(nats: &str, count: usize) -> Self {
        let stop = Arc::<AtomicBool>::default();
        let start = |number: usize| {
            let nats = nats.to_owned();
            let stop = stop.clone();
            std::thread::spawn(move || {
                let spool = tempfile::tempdir()?;
                let embedder = reidd_vision::Embedder::built_in_fingerprint()?;
                let mut edge =
                    SimulatedEdge::start(spool.path(), &nats, &number.to_string(), &embedder, CAMERAS_PER_EDGE, 0.0)?;
                let mut crowd = Crowd::new(rand::random(), CAMERAS_PER_EDGE, TRACK_SECONDS);
                while !stop.load(Ordering::Relaxed) {
                    edge.play(&mut crowd, 0.2)?;
                }
                edge.finish()
            })
        };
        let threads = (0..count).map(start).collect();
        Self { stop, threads }
    }

    fn finish(self) -> Result<()> {
        self.stop.store(true, Ordering::Relaxed);
        self.threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("an edge panicked"))?)
    }
}

pub fn edges(reidd: &Path, state: &Path, nats: &str, count: usize, seconds: f32) -> Result<()> {
    let linker = Linker::start(reidd, state, nats)?;
    let pid = linker.process.id().to_string();
    let cpu_before = cpu_seconds(&pid)?;
    let edges = Edges::start(nats, count);
    std::thread::sleep(Duration::from_secs_f32(seconds));
    edges.finish()?;
    println!("from a track's end to its event: {}", linker.take_delays());
    println!(
        "linker: {:.2} cores, {:.0} MB resident; {} bytes a second for each camera",
        (cpu_seconds(&pid)? - cpu_before) / f64::from(seconds),
        resident_megabytes(&pid)?,
        linker.printed.lock().bytes_per_second / (CAMERAS_PER_EDGE * count) as u64
    );
    Ok(())
}

/// `state` is from `history`.
pub fn forget(reidd: &Path, state: &Path, nats: &str) -> Result<()> {
    let linker = Linker::start(reidd, state, nats)?;
    let edges = Edges::start(nats, 1);
    std::thread::sleep(Duration::from_secs(20));
    println!("events with nothing else to do: {}", linker.take_delays());

    let url = std::fs::read_to_string(state.join("url"))?;
    let authorization = format!("Bearer {}", std::fs::read_to_string(state.join("token"))?.trim());
    for query in ["people?camera=1-0", "people?limit=1000", "search?track=1&limit=1000"] {
        let mut seconds = Vec::new();
        for _ in 0..10 {
            let since = Instant::now();
            let request = ureq::get(format!("{}api/v1/{query}", url.trim())).header("authorization", &authorization);
            request.call()?.body_mut().read_to_vec()?;
            seconds.push(since.elapsed().as_secs_f64());
        }
        println!("{query}: {}; events meanwhile: {}", percentiles(seconds), linker.take_delays());
    }

    for arguments in ["forget --all --dry-run", "forget --all"] {
        let since = Instant::now();
        let mut command = Command::new(reidd);
        let mut running = command.args(arguments.split(' ')).arg("--state").arg(state).stdout(Stdio::null()).spawn()?;
        let mut journal_bytes = 0;
        while running.try_wait()?.is_none() {
            journal_bytes = journal_bytes.max(state.join("site.sqlite-wal").metadata()?.len());
            std::thread::sleep(Duration::from_millis(50));
        }
        ensure!(running.wait()?.success(), "{arguments} failed");
        println!(
            "{arguments}: {:.0} s, with a journal of up to {} MB; events meanwhile: {}",
            since.elapsed().as_secs_f32(),
            journal_bytes / 1_000_000,
            linker.take_delays()
        );
    }
    edges.finish()
}
