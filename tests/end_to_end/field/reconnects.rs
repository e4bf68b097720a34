//! Cameras that fail again and again cost nothing that lasts.

use super::camera::{Fate, Script, ScriptedCamera};
use super::{H264, cameras};
use parking_lot::Mutex;
use reidd_camera::ingest::{Playback, Reader, StopToken, Timeouts};
use reidd_core::domain::Timestamp;
use reidd_core::status::IngestStats;
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

const NAME: &str = "field::reconnects::threads_descriptors_and_memory_stay_flat";
const ROUNDS: usize = 5;

/// Threads, descriptors and resident KiB.
fn usage() -> [usize; 3] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| status.split(name).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    [field("Threads:"), std::fs::read_dir("/proc/self/fd").unwrap().count(), field("VmRSS:")]
}

/// Runs one camera until `enough`, with its frames thrown away.
fn feed(config: &str, timeouts: Timeouts, ingest_stats: &Mutex<IngestStats>, enough: impl Fn() -> bool) {
    let camera = &cameras(config)[0];
    let (going, stop) = StopToken::new();
    let (queue, inputs) = crossbeam_channel::bounded(1);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            Reader::new(camera, Playback::Recorded { start: Timestamp(0) }, queue, &stop, ingest_stats).run(timeouts)
        });
        while !enough() {
            let _ = inputs.recv_timeout(Duration::from_millis(10));
        }
        drop(going);
    });
}

/// `REIDD_RECONNECTS=1000 MALLOC_ARENA_MAX=1` makes it longer.
#[test]
fn threads_descriptors_and_memory_stay_flat() {
    // It counts what the whole process holds, so it needs one to itself. glibc's many heaps would hide a leak, since
    // each grows to its own peak over hundreds of reconnects.
    let Ok(count) = std::env::var("REIDD_RECONNECTS").map(|count| count.parse::<u64>().unwrap()) else {
        let alone = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", NAME])
            .envs([("REIDD_RECONNECTS", "80"), ("MALLOC_ARENA_MAX", "1")])
            .output();
        let said = String::from_utf8(alone.unwrap().stdout).unwrap();
        return assert!(said.contains("ok. 1 passed"), "{said}");
    };
    let script = || Script::playing(&H264);
    let servers = [
        Script { fate: |frame| if frame < 3 { Fate::Sent } else { Fate::Unplugged }, ..script() },
        Script { fate: |frame| if frame < 3 { Fate::Sent } else { Fate::Cut }, ..script() },
        Script { challenges: vec!["Basic realm=\"cam\""], admits: |_, _| false, ..script() },
    ]
    .map(ScriptedCamera::start);
    // A connected socket keeps its port from other tests, and refuses callers.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let refusing = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut configs =
        servers.each_ref().map(|server| server.config("cam") + "user = \"me\"\npassword = \"x\"").to_vec();
    configs.push(configs[0].replace(&servers[0].host, &refusing.local_addr().unwrap().to_string()));
    let soon = Duration::from_millis(10);
    let stall = Duration::from_millis(200);
    let hasty = Timeouts { stall, first_retry: soon, longest_retry: soon, login_retry: soon, ..Timeouts::default() };
    let reconnect = |times: u64| {
        std::thread::scope(|scope| {
            for config in &configs {
                scope.spawn(move || {
                    let ingest_stats = Mutex::default();
                    feed(config, hasty, &ingest_stats, || ingest_stats.lock().reconnects >= times / 4 / ROUNDS as u64);
                });
            }
        });
        // Threads that have been told to end take a moment.
        std::thread::sleep(Duration::from_secs(1));
        usage()
    };

    let healthy = ScriptedCamera::start(script());
    let ingest_stats = Mutex::default();
    let began = Instant::now();
    let rounds = std::thread::scope(|scope| {
        let failing = scope.spawn(|| [count; ROUNDS].map(&reconnect));
        feed(&healthy.config("cam"), Timeouts::default(), &ingest_stats, || failing.is_finished());
        failing.join().unwrap()
    });
    let IngestStats { decoded, reconnects, .. } = ingest_stats.lock().clone();
    let sent = began.elapsed().as_secs_f64() * script().rate;
    println!("threads, descriptors, KiB, after each fifth of {count} reconnects: {rounds:?}");
    println!("the healthy camera: {decoded} frames in the time of {sent:.0}, {reconnects} reconnects");
    // The allocator's pools fill at first, and GLib keeps a few idle threads for a while.
    let [_, _, before, _, after] = rounds;
    assert!(after[0] <= before[0] + 6 && after[1] <= before[1] + 2 && after[2] < before[2] + 4096);
    assert!(reconnects == 0 && decoded as f64 > sent - 30.0);
}
