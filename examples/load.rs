//! Measures the store and the linker under made-up crowds. docs/state.md and docs/many-machines.md give the results.

use anyhow::{Context, Result};
use clap::Parser;
use reidd_core::domain::{Appearance, CameraId, Detection, Presence, Rect, Timestamp};
use reidd_core::report::{News, Report};
use reidd_core::track::Tracker;
use reidd_net::relay::simulation::{Crowd, SimulatedEdge, look};
use reidd_site::Clock;
use reidd_site::Privacy;
use reidd_site::store::Store;
use reidd_site::wire::{Body, Caller, Event, Likeness, Right, Search};
use reidd_site::{Settings, Setup, Site, Timing};
use reidd_train::usage::{cpu_seconds, resident_megabytes};
use reidd_vision::Embedder;
use reidd_vision::nn::Runtime;
use std::convert::Infallible;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Trial {
    /// Play days of a busy site through tracker, linker and store, printing memory and disk after each
    Soak { state: PathBuf, days: u32 },
    /// Fill a site with people seen in the last minutes, and time searches over them
    Fill { state: PathBuf, people: usize },
    /// Run `reidd link` under edges of 50 cameras, each camera ending a track every 5 seconds
    Edges { reidd: PathBuf, state: PathBuf, nats: String, edges: usize, seconds: f32 },
}

fn open(state: &Path, cameras: usize) -> Result<Site> {
    let cameras = (0..cameras).map(|camera| (format!("{}-{}", camera / 50, camera % 50), None)).collect();
    let setup = Setup {
        timing: Timing::Recorded,
        embedder: Some(Embedder::new(&Embedder::built_in_weights()?, &Runtime::Int8)?.fingerprint()),
        photos: Box::new(|_, _| Ok(look(rand::random(), 0))),
        mot: None,
        settings: Settings { cameras, walks: Vec::new(), privacy: Privacy::default() },
        resumes: Some(false),
    };
    Site::open(Store::open(state)?, setup)
}

fn percentiles(mut seconds: Vec<f64>) -> String {
    seconds.sort_by(f64::total_cmp);
    let at = |share: f64| seconds.get(((seconds.len() as f64 - 1.0) * share) as usize).map_or(f64::NAN, |at| at * 1e3);
    format!("median {:.0} ms, p99 {:.0} ms, worst {:.0} ms, of {}", at(0.5), at(0.99), at(1.0), seconds.len())
}

/// For ten hours a day, somebody new walks past four cameras in a row every 24 seconds.
fn soak(state: &Path, days: u32) -> Result<()> {
    let (site, start) = (open(state, 4)?, Clock::start().now());
    let mut trackers = [0, 1, 2, 3].map(|camera| Tracker::new(CameraId(camera)));
    for day in 0..u64::from(days) {
        for minute in 0..600 {
            let mut reports = Vec::new();
            for (passage, camera) in
                (minute * 5 / 2..(minute + 1) * 5 / 2).flat_map(|passage| [0, 1, 2, 3].map(|camera| (passage, camera)))
            {
                let (person, seconds) = (day * 10_000 + passage + 3 - camera, day * 86_400 + passage * 24 + camera * 6);
                for frame in 0..16 {
                    let time = Timestamp(start.0 + seconds as i64 * 1_000_000).plus(frame as f32 / 3.0);
                    let seen = Detection { rect: Rect::new(0.1 + 0.03 * frame as f32, 0.3, 0.1, 0.4), score: 0.8 };
                    let crop = || Appearance::new(look(person, seconds + frame), 1);
                    let describe = |rects: &[Rect]| Ok::<_, Infallible>(rects.iter().map(|_| crop()).collect());
                    let step = trackers[camera as usize].step(
                        time,
                        [360, 640],
                        &[seen][..usize::from(frame < 6)],
                        describe,
                    )?;
                    let thumbnails = step
                        .sightings
                        .iter()
                        .map(|seen| (seen.key, reidd_core::domain::Thumbnail([7; 2000].into())))
                        .collect();
                    reports.push(Report {
                        camera: CameraId(camera as usize),
                        time,
                        news: News::Tracks { frame, size: [360, 640], step, thumbnails },
                    });
                }
            }
            site.record(reports, Vec::new())?;
            while minute % 10 == 9 && site.keep_up()? {}
        }
        let disk: u64 = std::fs::read_dir(state)?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum();
        let (counts, memory) = (site.counts(), resident_megabytes("self")?);
        let (tracks, people, stored) = (counts.given_out.track, counts.given_out.person, counts.stored_tracks);
        println!(
            "day {}: {tracks} tracks, {people} people, {stored} tracks stored, {memory:.0} MB resident, {} MB on disk",
            day + 1,
            disk / 1_000_000
        );
    }
    site.close()
}

fn fill(state: &Path, people: usize) -> Result<()> {
    let (site, mut crowd, now) = (open(state, 1000)?, Crowd::new(0, 1000, 5.0), Clock::start().now());
    crowd.report(now.plus(-3600.0));
    while site.counts().gallery_people < people {
        let reports = std::iter::from_fn(|| crowd.report(now)).filter(
            |report| matches!(&report.news, News::Tracks { step, .. } if step.sightings[0].presence == Presence::Ended),
        );
        site.record(reports.take(1000), Vec::new())?;
    }
    let (caller, counts) = (Caller { name: "load".to_owned(), rights: Right::ALL.into() }, site.counts());
    let search = Search { likeness: Some(Likeness::Photo(Vec::new())), limit: 20, ..Search::default() };
    let timed = |_| {
        let since = Instant::now();
        site.search(&caller, &search).map(|_| since.elapsed().as_secs_f64())
    };
    let seconds = percentiles((0..100).map(timed).collect::<Result<_>>()?);
    println!("search over {} people and {} tracks: {seconds}", counts.gallery_people, counts.stored_tracks);
    site.close()
}

fn edges(reidd: &Path, state: &Path, nats: &str, edges: usize, seconds: f32) -> Result<()> {
    let (since, spools) = (Instant::now(), tempfile::tempdir()?);
    let mut command = Command::new(reidd);
    let mut linker = command.args(["link", "--nats", nats, "--state"]).arg(state).stdout(Stdio::piped()).spawn()?;
    let (events, pid) = (BufReader::new(linker.stdout.take().context("piped")?), linker.id().to_string());
    let _ = std::fs::remove_file(state.join("control"));
    while !state.join("control").exists() {
        std::thread::sleep(Duration::from_millis(20));
    }
    println!("the linker started in {:.1} s", since.elapsed().as_secs_f32());
    let (cpu_before, began, written) = (cpu_seconds(&pid)?, jiff::Timestamp::now(), std::sync::Mutex::new(0));
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut delays = Vec::new();
            for line in events.lines() {
                let event: Event = serde_json::from_str(&line?)?;
                match event.body {
                    Body::TrackEnded { about, .. } if event.time.0 > began && about.rect.x > 0.8 => {
                        delays.push(jiff::Timestamp::now().duration_since(event.time.0).as_secs_f64());
                    }
                    Body::Heartbeat(health) => {
                        let bytes: u64 = health.edges.iter().map(|edge| edge.bytes).sum();
                        let (span, mut written) =
                            (event.time.0.duration_since(began).as_secs(), written.lock().expect("no panic"));
                        *written = bytes / span.max(1).cast_unsigned() / (50 * edges as u64);
                    }
                    _ => {}
                }
            }
            anyhow::Ok(delays)
        });
        let play = |edge: usize| {
            let mut simulated = SimulatedEdge::start(
                &spools.path().join(edge.to_string()),
                nats,
                &edge.to_string(),
                &reidd_vision::Embedder::built_in_fingerprint()?,
                50,
                0.0,
            )?;
            simulated.play(&mut Crowd::new(rand::random(), 50, 5.0), seconds).and_then(|()| simulated.finish())
        };
        let playing: Vec<_> = (0..edges).map(|edge| scope.spawn(move || play(edge))).collect();
        let played = playing.into_iter().try_for_each(|edge| edge.join().expect("no panic"));
        std::thread::sleep(Duration::from_secs(3));
        let used = resident_megabytes(&pid).and_then(|memory| Ok((memory, cpu_seconds(&pid)?)));
        rustix::process::kill_process(rustix::process::Pid::from_child(&linker), rustix::process::Signal::TERM)?;
        let ((memory, cpu), delays) = (used?, reader.join().expect("no panic")?);
        println!("from a track's end to its event: {}", percentiles(delays));
        let (cores, bytes) = ((cpu - cpu_before) / f64::from(seconds), written.lock().expect("no panic"));
        println!("linker: {cores:.2} cores, {memory:.0} MB resident; {bytes} bytes a second for each camera");
        played.and(linker.wait().map(drop).map_err(Into::into))
    })
}

fn main() -> Result<()> {
    match Trial::parse() {
        Trial::Soak { state, days } => soak(&state, days),
        Trial::Fill { state, people } => fill(&state, people),
        Trial::Edges { reidd, state, nats, edges: count, seconds } => edges(&reidd, &state, &nats, count, seconds),
    }
}
