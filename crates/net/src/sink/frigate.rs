//! Frigate's manual events: one for each track, open while the person is in view.

use super::destination::{Destination, Failure, Memo, Outcome};
use super::facts::Facts;
use super::http::{Login, Session};
use crate::sink::Sink;
use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reidd_core::domain::{PersonId, TrackId};
use reidd_site::wire::{Body, Event};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use ureq::http::{Method, StatusCode};

const LOGIN: Login = Login {
    path: "/api/login",
    user_field: "user",
    token: |reply| {
        let cookies = reply.headers.get_all("set-cookie").into_iter().filter_map(|cookie| cookie.to_str().ok());
        // The cookie's name is configurable, and a proxy may add others. A JWT has three parts.
        let mut values = cookies.filter_map(|cookie| Some(cookie.split(';').next()?.split_once('=')?.1));
        values.find(|value| value.split('.').count() == 3).map(str::to_owned)
    },
};
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
/// Frigate gives an event's id before it stores the event, and knows nothing of it until then.
const STORING: Duration = Duration::from_secs(5);
/// Ended events that a correction can still relabel.
const REMEMBERED: usize = 4096;
/// Of an event for a track that may already have ended.
const MOMENT_SECONDS: u32 = 10;

pub struct Frigate<'a> {
    session: Session<'a>,
    sink: &'a Sink,
    cameras: &'a [String],
    open: BTreeMap<TrackId, Made>,
    ended: BTreeMap<TrackId, Made>,
    /// The ids that an earlier run left open. `None` until the memo is read.
    left_open: Option<Vec<String>>,
}

#[derive(Clone)]
struct Made {
    id: String,
    person: PersonId,
    at: Instant,
}

fn label(person: PersonId) -> String {
    format!("person {}", person.0)
}

impl<'a> Frigate<'a> {
    pub fn new(sink: &'a Sink, cameras: &'a [String]) -> Result<Self> {
        let session = Session::new(&sink.endpoint, LOGIN)?;
        Ok(Self { session, sink, cameras, open: BTreeMap::new(), ended: BTreeMap::new(), left_open: None })
    }

    fn note(&self, memo: &dyn Memo) {
        let open: Vec<_> = self.open.values().map(|made| &made.id).chain(self.left_open.iter().flatten()).collect();
        memo.write(json!({ "frigate_open": open }).to_string());
    }

    /// An event that Frigate no longer has needs no change.
    fn change(&mut self, id: &str, made: Option<Instant>, method: Method, action: &str, body: &Value) -> Outcome {
        let path = format!("/api/events/{}/{action}", utf8_percent_encode(id, SEGMENT));
        let reply = self.session.send(method, &path, body)?;
        match reply.status {
            StatusCode::NOT_FOUND if made.is_none_or(|made| made.elapsed() > STORING) => Ok(()),
            _ => reply.accepted().map(drop),
        }
    }

    fn end(&mut self, memo: &dyn Memo, which: impl Fn(TrackId, &Made) -> bool) -> Outcome {
        let over: Vec<_> =
            self.open.iter().filter(|(track, made)| which(**track, made)).map(|(t, m)| (*t, m.clone())).collect();
        over.into_iter().try_for_each(|(track, made)| {
            let outcome = self.change(&made.id, Some(made.at), Method::PUT, "end", &json!({}));
            if !matches!(outcome, Err(Failure::Passing(_))) {
                self.open.remove(&track);
                self.remember(track, made);
                self.note(memo);
            }
            outcome
        })
    }

    fn remember(&mut self, track: TrackId, made: Made) {
        self.ended.insert(track, made);
        if self.ended.len() > REMEMBERED {
            self.ended.pop_first();
        }
    }

    fn relabel(&mut self, track: TrackId, person: PersonId) -> Outcome {
        let Some(made) = self.open.get_mut(&track).or(self.ended.get_mut(&track)) else { return Ok(()) };
        let Made { id, at, .. } = made.clone();
        self.change(&id, Some(at), Method::POST, "sub_label", &json!({ "subLabel": label(person) }))?;
        self.open.get_mut(&track).or(self.ended.get_mut(&track)).into_iter().for_each(|made| made.person = person);
        Ok(())
    }

    fn create(&mut self, event: &Event, memo: &dyn Memo) -> Outcome {
        let Facts { camera: Some(camera), track: Some(track), person: Some(person), rect, confidence, .. } =
            Facts::of(event)
        else {
            return Ok(());
        };
        if self.open.contains_key(&track) || self.ended.contains_key(&track) {
            return Ok(());
        }
        let (camera, score) = (self.sink.camera_id(camera), confidence.unwrap_or(1.0));
        let boxes = rect.map(|rect| json!({ "box": [rect.x, rect.y, rect.w, rect.h], "score": (score * 100.0) as u8 }));
        let body = json!({
            "sub_label": label(person),
            "score": score,
            "duration": rect.is_none().then_some(MOMENT_SECONDS),
            "draw": { "boxes": boxes.as_slice() },
        });
        let path = format!("/api/events/{}/reidd/create", utf8_percent_encode(camera, SEGMENT));
        let reply = self.session.send(Method::POST, &path, &body)?;
        if reply.status == StatusCode::NOT_FOUND {
            return Err(Failure::Refused(no_camera(camera)));
        }
        let reply = reply.accepted()?.json();
        let id =
            reply["event_id"].as_str().ok_or_else(|| Failure::Passing("it gave no event id; check the url".into()))?;
        let made = Made { id: id.to_owned(), person, at: Instant::now() };
        if rect.is_some() {
            self.open.insert(track, made);
            self.note(memo);
        } else {
            self.remember(track, made);
        }
        Ok(())
    }
}

fn no_camera(name: &str) -> String {
    format!("Frigate has no camera {name:?}; set camera_ids, or leave it out of cameras")
}

impl Destination for Frigate<'_> {
    fn prepare(&mut self, memo: &dyn Memo) -> Outcome {
        self.session.log_in()?;
        let noted =
            || serde_json::from_str::<BTreeMap<String, Vec<String>>>(&memo.read()?).ok()?.remove("frigate_open");
        while let Some(id) = self.left_open.get_or_insert_with(|| noted().unwrap_or_default()).last().cloned() {
            if let failure @ Err(Failure::Passing(_)) = self.change(&id, None, Method::PUT, "end", &json!({})) {
                return failure;
            }
            self.left_open.as_mut().and_then(Vec::pop);
            self.note(memo);
        }
        Ok(())
    }

    fn observe(&mut self, event: &Event, memo: &dyn Memo) -> Outcome {
        match event.body {
            Body::TrackEnded { ref about, .. } => self.end(memo, |track, _| track == about.track),
            Body::PersonErased { person } => self.end(memo, |_, made| made.person == person),
            // Any track may have ended in it.
            Body::StreamGap { .. } => self.end(memo, |_, _| true),
            Body::PersonCorrected { person, track, .. } => self.relabel(track, person),
            Body::PersonMerged { person, was, .. } => {
                let theirs = self.open.iter().chain(&self.ended).filter(|(_, made)| made.person == was);
                let tracks: Vec<_> = theirs.map(|(track, _)| *track).collect();
                tracks.into_iter().try_for_each(|track| self.relabel(track, person))
            }
            _ => Ok(()),
        }
    }

    fn deliver(&mut self, events: &[&Event], memo: &dyn Memo) -> Outcome {
        events.iter().try_for_each(|event| self.create(event, memo))
    }

    fn close(&mut self, memo: &dyn Memo) -> Outcome {
        self.end(memo, |_, _| true)
    }

    fn check(&mut self) -> Outcome<String> {
        let config = self.session.send(Method::GET, "/api/config", &Value::Null)?.accepted()?.json();
        let ours = self.cameras.iter().filter(|camera| self.sink.filter.has_camera(camera));
        match ours.map(|camera| self.sink.camera_id(camera)).find(|id| config["cameras"].get(id).is_none()) {
            Some(missing) => Err(Failure::Refused(no_camera(missing))),
            None => Ok("has every camera".to_owned()),
        }
    }
}
