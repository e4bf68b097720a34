//! Measures reidd on live RTSP cameras of 640 x 360 at 15 frames a second. `scripts/live-load` builds and runs it.

#[allow(dead_code, reason = "it needs no faults")]
#[path = "../tests/end_to_end/field/camera.rs"]
mod camera;
#[allow(dead_code, reason = "it needs no real server")]
#[path = "../tests/support/mod.rs"]
mod support;

use anyhow::{Context, Result};
use camera::{Clip, Script, ScriptedCamera};
use clap::Parser;
use reidd_train::usage::cpu_seconds;
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use support::footage;
use support::process::Running;

const KEY_EVERY: usize = 30;
/// Seconds that are left out, while every camera connects and searches its whole picture.
const SETTLING: f64 = 10.0;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 24)]
    cameras: usize,
    #[arg(long, default_value_t = 60.0)]
    seconds: f64,
    /// Film a lawn that nobody crosses, and compare with GStreamer only decoding it
    #[arg(long)]
    empty: bool,
    /// Pixels of the footage to cut off above, to the left, below and to the right
    #[arg(long, num_args = 4, default_values = ["108", "128", "108", "0"])]
    cut: Vec<u32>,
}

fn film(Arguments { empty, cut, .. }: &Arguments) -> Clip {
    let [top, left, bottom, right] = if *empty { [468, 0, 0, 576] } else { [cut[0], cut[1], cut[2], cut[3]] };
    // Each frame of the footage is used once, so people walk half as fast again as they did.
    Clip::film(&format!(
        "{} ! identity eos-after=451 ! videocrop top={top} left={left} bottom={bottom} right={right} ! videoscale \
         ! video/x-raw,width=640,height=360 ! x264enc speed-preset=veryfast tune=zerolatency key-int-max={KEY_EVERY} \
         option-string=scenecut=0 bitrate=400 threads=1 ! rtph264pay config-interval=-1",
        footage::source()
    ))
}

/// The cores that a process uses over `seconds`, after it has settled.
fn load(process: &str, seconds: f64) -> Result<f64> {
    std::thread::sleep(Duration::from_secs_f64(SETTLING));
    let before = cpu_seconds(process)?;
    std::thread::sleep(Duration::from_secs_f64(seconds));
    Ok((cpu_seconds(process)? - before) / seconds)
}

fn load_of_decoding(servers: &[ScriptedCamera], seconds: f64) -> Result<f64> {
    let pipelines = servers.iter().map(|server| {
        let source = format!("rtspsrc location=rtsp://{}/stream protocols=tcp", server.host);
        format!("{source} ! rtph264depay ! h264parse ! avdec_h264 max-threads=1 ! fakesink ")
    });
    let words: String = pipelines.collect();
    let mut decoder = Command::new("gst-launch-1.0").arg("--quiet").args(words.split_whitespace()).spawn()?;
    let cores = load(&decoder.id().to_string(), seconds);
    decoder.kill()?;
    decoder.wait()?;
    cores
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let clip = film(&arguments);
    let folder = tempfile::tempdir()?;
    let seconds = arguments.seconds;
    let servers = Vec::from_iter((0..arguments.cameras).map(|index| {
        let mut frames = clip.0.to_vec();
        frames.rotate_left(index * KEY_EVERY % clip.0.len());
        ScriptedCamera::start(Script { rate: 15.0, ..Script::playing(&Clip(Arc::new(frames))) })
    }));
    let config: String = servers.iter().enumerate().map(|(index, server)| server.config(&index.to_string())).collect();
    std::fs::write(folder.path().join("cams.toml"), config)?;
    let reidd = std::env::current_exe()?.ancestors().nth(2).context("it is not in a build folder")?.join("reidd");
    let mut command = Command::new(reidd);
    command.args(["--cameras", "cams.toml", "--state", "state"]).current_dir(&folder).env("REIDD_LOG", "reidd=warn");

    let began = Instant::now();
    let mut running = Running::start(&mut command);
    running.until(|event| event["type"] == "camera.up");
    println!("start to first analysed frame: {:.2} s", began.elapsed().as_secs_f64());
    let process = running.pid().as_raw_nonzero().to_string();
    let mut delays = Vec::new();
    let mut tracks = BTreeMap::<String, u32>::new();
    let cores = std::thread::scope(|scope| {
        let measuring = scope.spawn(|| load(&process, seconds));
        while !arguments.empty && !measuring.is_finished() {
            running.until(|event| {
                let seen = event["time"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
                let decided = event["type"].as_str().is_some_and(|kind| kind.starts_with("person."));
                if let Some(seen) = seen.filter(|_| decided && began.elapsed().as_secs_f64() > SETTLING) {
                    delays.push(jiff::Timestamp::now().duration_since(seen).as_millis());
                }
                if event["type"] == "track.started" {
                    *tracks.entry(event["camera"].to_string()).or_default() += 1;
                }
                true
            });
        }
        measuring.join().expect("it only sleeps and reads")
    })?;
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?.trim();
    running.stop();

    let downs = running.events.iter().filter(|event| event["type"] == "camera.down" && event["reason"] != "stopped");
    println!("{} cameras: {cores:.3} cores, at most {peak} resident, {} went down", servers.len(), downs.count());
    if arguments.empty {
        let decoding = load_of_decoding(&servers, seconds)?;
        println!("decoding alone: {decoding:.3} cores; reidd takes {:.2} times that", cores / decoding);
    } else {
        delays.sort_unstable();
        let [median, p99] = [50, 99].map(|share| delays.get(delays.len() * share / 100).copied().unwrap_or_default());
        println!("frame to person event: median {median} ms, p99 {p99} ms, of {}", delays.len());
        let least = tracks.values().min().unwrap_or(&0);
        let most = tracks.values().max().unwrap_or(&0);
        println!("{} cameras started tracks, {least} to {most} each", tracks.len());
    }
    Ok(())
}
