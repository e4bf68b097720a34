//! A scratch folder to run reidd in, and the rules that every stream of events must keep.

use crate::support::footage;
use crate::support::process::{Running, parse};
use gstreamer::prelude::*;
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::process::Command;

pub struct Folder(tempfile::TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub out: String,
    pub log: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, log }
    }

    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        assert_eq!(self.code, Some(0), "{}", self.log);
        self.out.lines().map(parse).collect()
    }

    #[track_caller]
    pub fn assert_fails(&self, code: i32, saying: &str) {
        assert!(self.code == Some(code) && self.log.contains(saying), "exit {:?}: {}", self.code, self.log);
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Makes the folders above it.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Saves the first `frames` of the footage, after passing them through `elements`.
    pub fn record(&self, name: &str, frames: u32, elements: &str) {
        gstreamer::init().unwrap();
        let source = footage::source();
        let path = self.path(name);
        let limit = frames + 1;
        let pipeline = gstreamer::parse::launch(&format!(
            "{source} ! identity eos-after={limit} ! {elements} ! filesink location={path:?}"
        ))
        .unwrap();
        play_out(&pipeline);
    }

    /// The footage's first frame.
    pub fn still(&self) -> image::RgbImage {
        self.record("still.png", 1, "videoconvert ! pngenc");
        image::open(self.path("still.png")).unwrap().into_rgb8()
    }

    pub fn reidd(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_reidd"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command.envs(["XDG_STATE_HOME", "XDG_DATA_HOME"].map(|name| (name, self.0.path().join("xdg"))));
        command.env_remove("STATE_DIRECTORY");
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.reidd(arguments))
    }

    /// Its log goes to the file `log`.
    pub fn start(&self, arguments: &str) -> Running {
        self.start_command(&mut self.reidd(arguments))
    }

    pub fn start_command(&self, command: &mut Command) -> Running {
        Running::start(command.stderr(std::fs::File::create(self.path("log")).unwrap()))
    }
}

pub fn play_out(pipeline: &gstreamer::Element) {
    pipeline.set_state(gstreamer::State::Playing).unwrap();
    let endings = [gstreamer::MessageType::Eos, gstreamer::MessageType::Error];
    let ending = pipeline.bus().unwrap().timed_pop_filtered(None, &endings).unwrap();
    pipeline.set_state(gstreamer::State::Null).unwrap();
    assert_eq!(ending.type_(), gstreamer::MessageType::Eos, "{ending:?}");
}

fn time(event: &Value, field: &str) -> jiff::Timestamp {
    let text = event[field].as_str().unwrap();
    assert!(text.len() == "2027-01-04T08:00:00.000Z".len() && text.ends_with('Z'), "{event}");
    text.parse().unwrap()
}

/// For the whole output of one site.
pub fn assert_well_formed(events: &[Value]) {
    let mut open = HashSet::new();
    let mut people = HashSet::new();
    let mut in_zones = HashSet::new();
    let mut matched = HashSet::new();
    let mut named = HashMap::new();
    for (seq, event) in (1..).zip(events) {
        assert!(event["seq"] == seq && event["site"] == events[0]["site"] && event["site"].is_string(), "{event}");
        time(event, "time");
        if let Some(rect) = event.get("box") {
            let [x, y, w, h] = ["x", "y", "w", "h"].map(|field| rect[field].as_f64().unwrap());
            assert!(x >= 0.0 && y >= 0.0 && w > 0.0 && h > 0.0 && x + w <= 1.00001 && y + h <= 1.00001, "{event}");
        }
        let track = event["track"].as_u64();
        let person = event["person"].as_u64();
        let fine = match event["type"].as_str().unwrap() {
            "camera.up" => event["camera"].is_string(),
            "camera.down" => event["reason"].is_string(),
            "track.started" => open.insert(track) && !named.contains_key(&track),
            "person.new" => open.contains(&track) && people.insert(person) && named.insert(track, seq).is_none(),
            "person.linked" => {
                let known = people.contains(&person) && named.contains_key(&event["from_track"].as_u64());
                time(event, "from_time");
                known
                    && (0.5..=1.0).contains(&event["confidence"].as_f64().unwrap())
                    && named.insert(track, seq).is_none()
            }
            "person.corrected" => {
                people.insert(person);
                named.insert(track, seq) == event["supersedes"].as_u64()
            }
            "person.merged" => people.contains(&person) && people.remove(&event["was"].as_u64()),
            "track.ended" => {
                open.remove(&track) && people.contains(&person) && time(event, "started") <= time(event, "last_seen")
            }
            "zone.entered" => open.contains(&track) && in_zones.insert((track, event["zone"].as_str())),
            "zone.left" => in_zones.remove(&(track, event["zone"].as_str())) && event["seconds"].as_f64() >= Some(0.0),
            "line.crossed" => open.contains(&track) && matches!(event["direction"].as_str(), Some("in" | "out")),
            "watch.matched" => named.contains_key(&track) && people.contains(&person) && matched.insert(track),
            "health.changed" | "heartbeat" => event["problems"].is_array() && event["cameras"].is_array(),
            _ => false,
        };
        assert!(fine, "{event}");
    }
    assert!(open.is_empty(), "tracks never ended: {open:?}");
    assert!(in_zones.is_empty(), "zones never left: {in_zones:?}");
}
