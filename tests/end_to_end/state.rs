//! The daemon's state through crashes, erasure, reloads, a full disk and readers that do not read.

use crate::counting::layout;
use crate::fixtures::{Folder, assert_well_formed};
use crate::peers::eventually;
use crate::support::footage::{EAST, H264, WEST};
use crate::support::process::{links_cameras, parse};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use serde_json::Value;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

const DAEMON: &str = "--cameras cams.toml --state state";
/// Nothing listens on port 1. It makes the files beside it play live, and keeps the daemon running.
pub const ABSENT: &str = "[[camera]]\nname = \"absent\"\nurl = \"rtsp://127.0.0.1:1/\"\n";

impl Folder {
    /// Saves `west.mp4` and `east.mp4`, and returns a camera for each.
    pub fn two_views(&self, frames: u32) -> [String; 2] {
        [("west", WEST), ("east", EAST)].map(|(name, view)| {
            self.record(&format!("{name}.mp4"), frames, &format!("{view} ! {H264} ! mp4mux"));
            format!("[[camera]]\nname = \"{name}\"\nurl = \"{name}.mp4\"\n")
        })
    }

    fn query<T: rusqlite::types::FromSql>(&self, query: &str) -> Vec<T> {
        let database = rusqlite::Connection::open(self.path("state/site.sqlite")).unwrap();
        database.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub fn logged(&self) -> Vec<Value> {
        self.query::<String>("SELECT json FROM event ORDER BY seq").iter().map(|json| parse(json)).collect()
    }

    pub fn holds(&self, folder: &str, bytes: &[u8]) -> bool {
        let files =
            walkdir::WalkDir::new(self.path(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files
            .filter_map(|file| std::fs::read(file.path()).ok())
            .any(|file| file.windows(bytes.len()).any(|part| part == bytes))
    }

    /// The first track that has a thumbnail: its person, the start of its vector, and the thumbnail.
    pub fn portrait(&self) -> (i64, Vec<u8>, Vec<u8>) {
        let from = "FROM track JOIN portrait ON track = id WHERE has_thumbnail AND NOT open ORDER BY id";
        let portrait =
            reidd_site::store::Portrait::from_bytes(&self.query::<Vec<u8>>(&format!("SELECT bytes {from}"))[0])
                .unwrap();
        let blob = &self.query::<Vec<u8>>(&format!("SELECT substr(bytes, 494, 32) {from}"))[0];
        (self.query(&format!("SELECT person {from}"))[0], blob.clone(), portrait.thumbnail.unwrap().0.to_vec())
    }
}

fn says(event: &Value, problem: &str) -> bool {
    event["type"] == "health.changed" && event["problems"].to_string().contains(problem)
}

/// `REIDD_KILLS=100` makes it the long trial.
#[test]
fn kills_at_random_moments_lose_nothing_and_reuse_nothing() {
    let folder = Folder::new();
    let mut random = StdRng::seed_from_u64(1);
    let mut printed = Vec::new();
    folder.write("cams.toml", folder.two_views(100).concat() + &layout("west") + &layout("east"));
    for _ in 0..std::env::var("REIDD_KILLS").map_or(6, |kills| kills.parse().unwrap()) {
        let mut running = folder.start(DAEMON);
        let mut wanted = random.random_range(0..25);
        if wanted > 0 {
            running.until(|_| {
                wanted -= 1;
                wanted == 0
            });
        }
        std::thread::sleep(Duration::from_micros(random.random_range(0..150_000)));
        running.end(Signal::KILL);
        printed.append(&mut running.events);
    }
    printed.extend(folder.run(DAEMON).lines());
    let logged = folder.logged();
    assert_well_formed(&logged);
    folder.assert_report_counts(&logged);
    // A kill between printing a line and noting it repeats that line.
    printed.dedup();
    assert!(printed == logged, "{} printed, {} logged", printed.len(), logged.len());
}

#[test]
fn with_the_daemon_stopped_only_a_search_reads_the_tracks() {
    let folder = Folder::new();
    folder.write("cams.toml", &folder.two_views(30)[0]);
    folder.run(DAEMON).lines();
    // Whatever reads a track now fails, however few there are.
    assert!(!folder.query::<i64>("UPDATE track SET path = x'00' RETURNING id").is_empty());
    for command in ["token list", "audit", "learned --json"] {
        folder.run(&format!("{command} --state state")).lines();
    }
    assert_eq!(folder.run("search --description hat --state state").code, Some(1));
}

#[test]
fn people_are_searched_backed_up_and_forgotten_with_the_daemon_running_or_not() {
    let folder = Folder::new();
    let files = folder.two_views(100).concat();
    folder.write("cams.toml", &files);
    folder.run("forget --all --state state").assert_fails(1, "holds no site");
    let events = folder.run(DAEMON).lines();
    assert!(events.iter().any(links_cameras));
    let routes = &folder.run("learned --json --state state").lines()[0]["routes"];
    assert!(routes.as_array().unwrap().iter().any(|route| route["from"] != route["to"]), "{routes}");

    folder.write("cams.toml", ABSENT);
    for live in [true, false] {
        let mut running = live.then(|| folder.start(DAEMON));
        for running in running.iter_mut() {
            running.until(|event| event["type"] == "camera.down");
        }
        let (person, vector, jpeg) = folder.portrait();
        let is_stored = || [&vector[..], &jpeg[jpeg.len() - 40..]].map(|bytes| folder.holds("state", bytes));
        folder.write("them.jpg", &jpeg);
        assert_eq!(folder.run("search --photo them.jpg --state state").lines()[0]["person"], person);
        assert_eq!(folder.run("forget --photo them.jpg --dry-run --state state").lines()[0]["people"][0], person);
        folder.run(&format!("backup copy-{live} --state state")).lines();
        assert_eq!(is_stored(), [true; 2]);
        folder.run(&format!("forget --person {person} --state state")).lines();
        assert_eq!(is_stored(), [false; 2]);
        folder.run(&format!("forget --person {person} --state state")).assert_fails(1, "there is no person");
        assert_eq!(folder.run(&format!("search --photo them.jpg --state copy-{live}")).lines()[0]["person"], person);

        let mut running = running.unwrap_or_else(|| folder.start(DAEMON));
        running.until(|event| event["type"] == "person.erased" && event["person"] == person);
        folder.run(DAEMON).assert_fails(1, "another reidd");
        assert!(running.stop().success());
    }
    let actions: Vec<_> =
        folder.run("audit --state state").lines().iter().map(|record| record["action"].clone()).collect();
    assert_eq!(actions, ["search", "search", "erase"].repeat(2));
    folder.run("resend nowhere --state state").assert_fails(1, "there is no sink");
    folder.run("forget --state state").assert_fails(2, "required");
    folder.run("forget --from 2027-01-04 --state state").assert_fails(2, "date, time and zone");

    folder.write("cams.toml", files + "[privacy]\nthumbnails = false\n");
    folder.run("forget --all --state state").lines();
    folder.run(DAEMON).lines();
    assert_eq!(folder.query::<i64>("SELECT DISTINCT has_thumbnail FROM track"), [0]);
}

#[test]
fn a_backup_that_is_killed_leaves_nothing_and_expiry_says_what_it_took() {
    let folder = Folder::new();
    folder.write("cams.toml", &folder.two_views(30)[0]);
    folder.run(DAEMON).lines();
    // The kernel kills it once it has written 40 kB.
    let mut backup = std::process::Command::new("prlimit");
    backup.args(["--fsize=40000", "--core=0", env!("CARGO_BIN_EXE_reidd"), "backup", "copy", "--state", "state"]);
    let status = backup.current_dir(folder.path(".")).status().unwrap();
    assert_eq!(status.signal(), Some(Signal::XFSZ.as_raw()));
    let left: Vec<_> =
        std::fs::read_dir(folder.path("copy")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["lock"]);

    let tracks = folder.query::<i64>("SELECT count(*) FROM track")[0];
    folder.write("cams.toml", format!("{ABSENT}[privacy]\nretention_hours = 0.0001\n"));
    std::thread::sleep(Duration::from_secs(1));
    let _running = folder.start(DAEMON);
    eventually("it is logged", || folder.read("log").contains(&format!("{tracks} tracks and ")));
    assert!(tracks > 0);
}

#[test]
fn a_reload_changes_only_what_changed_and_systemd_hears_of_it() {
    let folder = Folder::new();
    let systemd = UnixDatagram::bind(folder.path("notify")).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let hear = |word: &str| {
        let mut message = [0; 200];
        while !systemd.recv(&mut message).map(|length| message[..length].starts_with(word.as_bytes())).unwrap() {}
    };
    folder.write("cams.toml", ABSENT);
    let mut running = folder.start_command(folder.reidd(DAEMON).env("NOTIFY_SOCKET", folder.path("notify")));
    hear("READY=1");
    hear("WATCHDOG=1");
    running.until(|event| event["camera"] == "absent");

    folder.write("cams.toml", ABSENT.replace("url", "urk"));
    running.signal(Signal::HUP);
    hear("RELOADING=1");
    hear("READY=1");
    drop(systemd);
    running.until(|event| says(event, "configuration file is wrong"));
    assert!(folder.read("log").contains("did you mean url?"));
    folder.write("cams.toml", ABSENT.replace("absent", "added") + ABSENT);
    running.signal(Signal::HUP);
    running.until(|event| says(event, "added") && !says(event, "configuration"));
    assert!(running.stop().success());
    assert_eq!(running.events.iter().filter(|event| event["camera"] == "absent").count(), 1);
}

#[test]
fn on_a_full_disk_tracking_goes_on_and_no_id_is_used_again() {
    let folder = Folder::new();
    folder.write("cams.toml", folder.two_views(200).concat() + ABSENT);
    let mut command = folder.reidd(DAEMON);
    let mut running = crate::support::process::Running::start(command.stderr(Stdio::null()));
    running.until(|event| event["type"] == "camera.up");
    prlimit(Some(running.pid()), Resource::Fsize, Rlimit { current: Some(1000), maximum: None }).unwrap();
    running.until(|event| says(event, "not durable") && event["disk"]["durable"] == false);
    running.until(|event| event["type"] == "person.new");
    running.end(Signal::KILL);

    let mut again = folder.start(DAEMON);
    again.until(|event| event["type"] == "person.new");
    assert!(again.events.iter().any(|event| event["type"] == "stream.gap" && event["reason"] == "lost"));
    for field in ["seq", "track", "person"] {
        let before = running.events.iter().filter_map(|event| event[field].as_u64()).max();
        assert!(again.events.last().unwrap()[field].as_u64() > before, "{field}");
    }
}

#[test]
fn a_reader_that_is_stuck_or_gone_holds_up_no_camera() {
    let folder = Folder::new();
    folder.write("cams.toml", folder.two_views(60).concat() + ABSENT);
    for closed in [false, true] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        // Filled beforehand, so that the first event blocks.
        std::io::Write::write_all(&mut writer, &[b'\n'; 65_536]).unwrap();
        let mut child = folder.reidd(DAEMON).stdout(writer).stderr(Stdio::null()).spawn().unwrap();
        let _stuck = (!closed).then_some(reader);
        eventually("reidd has started", || folder.path("state/control").exists());
        eventually("every camera is done", || {
            folder.logged().iter().filter(|event| event["reason"] == "ended").count() == if closed { 4 } else { 2 }
        });
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), Signal::TERM).unwrap();
        assert!(child.wait().unwrap().success());
    }
    let mut running = folder.start(DAEMON);
    running.until(|event| event["type"] == "track.ended");
    assert_eq!(running.events[0]["seq"], 1);
}
