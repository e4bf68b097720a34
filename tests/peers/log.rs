//! An event log in memory, and sinks on it.

use super::AWKWARD;
use reidd::config::Config;
use reidd_net::sink::Sinks;
use reidd_site::wire::{Body, Event, GapReason, Time, Today};
use reidd_site::{Log, Lookup};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

#[derive(Default)]
pub struct MemoryLog {
    events: Mutex<Vec<Event>>,
    grown: Condvar,
    removals: Mutex<u64>,
    notes: Mutex<HashMap<String, String>>,
    pub today: Mutex<Today>,
}

pub fn cameras() -> Vec<String> {
    ["lobby", "dock", AWKWARD].map(str::to_owned).into()
}

/// `sinks` is the `[[sink]]` sections.
pub fn config(sinks: &str) -> Result<Vec<reidd_net::sink::Sink>, String> {
    let camera = |name: &String| format!("[[camera]]\nname = '{name}'\nurl = 'rtsp://127.0.0.1/'\n");
    let text = format!("{sinks}\n{}", cameras().iter().map(camera).collect::<String>());
    Config::parse(&text, Path::new("cams.toml")).map(|config| config.sinks).map_err(|error| error.to_string())
}

pub fn linked(camera: &str, track: u64, confidence: f32) -> Value {
    json!({
        "type": "person.linked", "person": 7, "camera": camera, "track": track, "confidence": confidence,
        "box": { "x": 0.1, "y": 0.2, "w": 0.3, "h": 0.4 },
        "from_camera": "dock", "from_track": 1, "from_time": "2027-01-04T08:00:00Z",
    })
}

pub fn matched(camera: &str, track: u64) -> Value {
    let mut body = linked(camera, track, 0.75);
    body["type"] = "watch.matched".into();
    body["watch"] = "Courier".into();
    body
}

pub fn ended(camera: &str, track: u64) -> Value {
    let mut body = linked(camera, track, 1.0);
    body["type"] = "track.ended".into();
    for field in ["started", "last_seen"] {
        body[field] = body["from_time"].clone();
    }
    body
}

/// One event of every type, about track 2.
pub fn one_of_each(camera: &str) -> Vec<Value> {
    let mut all = ended(camera, 2);
    let more = json!({
        "was": 6, "supersedes": 1, "from": 1, "to": 1, "problems": [format!("{camera} is down")], "sinks": [],
        "cameras": [{ "name": camera, "up": false }], "load": { "overloaded": false }, "disk": { "durable": true },
        "zone": "till", "seconds": 4.5, "line": "door", "direction": "in", "watch": "Courier",
    });
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let of_kind = |kind: &str| {
        let mut body = all.clone();
        body["type"] = kind.into();
        body["reason"] = json!(match kind {
            "camera.down" => "not_found",
            "stream.gap" => "expired",
            _ => "evidence",
        });
        body
    };
    Body::KINDS.map(of_kind).into()
}

impl MemoryLog {
    pub fn start(self: &Arc<Self>, sinks: &str) -> Sinks {
        Sinks::start(&config(sinks).unwrap(), "5e1f", &cameras(), self.clone(), self.clone())
    }

    pub fn add(&self, body: Value) -> Event {
        self.add_aged(body, Duration::ZERO)
    }

    pub fn add_aged(&self, body: Value, age: Duration) -> Event {
        let mut events = self.events.lock().unwrap();
        let seq = events.len() as u64 + 1;
        let time = Time(jiff::Timestamp::now() - age);
        events.push(Event {
            site: "5e1f".to_owned(),
            seq,
            time,
            body: serde_json::from_value(body).unwrap(),
            name: None,
        });
        self.grown.notify_all();
        events[events.len() - 1].clone()
    }

    pub fn erase(&self, seq: u64) {
        self.events.lock().unwrap()[seq as usize - 1].body =
            Body::StreamGap { from: seq, to: seq, reason: GapReason::Erased };
        *self.removals.lock().unwrap() += 1;
    }

    /// What a restart would find if the process were killed now.
    pub fn after_a_crash(&self) -> Arc<Self> {
        let events = self.events.lock().unwrap().clone();
        let notes = self.notes.lock().unwrap().clone();
        Arc::new(Self { events: events.into(), notes: notes.into(), ..Self::default() })
    }
}

/// Everybody is called Ann.
impl Lookup for MemoryLog {
    fn today(&self) -> anyhow::Result<Today> {
        Ok(self.today.lock().unwrap().clone())
    }

    fn add_names(&self, events: &mut [Event]) -> anyhow::Result<()> {
        for event in events {
            event.name = event.body.person().map(|_| "Ann".to_owned());
        }
        Ok(())
    }
}

impl Log for MemoryLog {
    fn last_seq(&self) -> u64 {
        self.events.lock().unwrap().len() as u64
    }

    fn after(&self, seq: u64, limit: usize, timeout: Duration) -> anyhow::Result<Vec<Event>> {
        let events = self.events.lock().unwrap();
        let (events, _) = self.grown.wait_timeout_while(events, timeout, |events| events.len() as u64 <= seq).unwrap();
        Ok(events[seq as usize..].iter().take(limit).cloned().collect())
    }

    fn removals(&self) -> u64 {
        *self.removals.lock().unwrap()
    }

    fn note(&self, key: &str) -> Option<String> {
        self.notes.lock().unwrap().get(key).filter(|value| !value.is_empty()).cloned()
    }

    fn set_note(&self, key: &str, value: String) {
        self.notes.lock().unwrap().insert(key.to_owned(), value);
    }
}
