//! Frigate's manual events: one for each track, open while the person is in view.

use super::destination::{Destination, Failure, Outcome, SiteAccess};
use super::http::{Login, LoginClient};
use super::payload::Facts;
use super::settings::Sink;
use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reidd_core::domain::{PersonId, Rect, TrackId};
use reidd_site::wire::{Body, Event};
use serde::{Deserialize, Serialize};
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
const LABEL: &str = "reidd";
const WATCH_LABEL: &str = "reidd_watch";
const MAX_SUB_LABEL_CHARS: usize = 100;
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
/// Frigate gives an event's id before it stores the event, and knows nothing of it until then. It seldom takes this long.
const STORING: Duration = Duration::from_secs(5);
/// An open event holds its camera's review item, so ending one is tried for much longer.
const ENDING: Duration = Duration::from_secs(600);
const END_RETRY: Duration = Duration::from_secs(2);
/// Ended events that a correction can still relabel.
const MAX_ENDED: usize = 4096;
/// Of an event for a track that may already have ended.
const SHORT_EVENT_SECONDS: u32 = 10;

pub struct Frigate<'a> {
    client: LoginClient<'a>,
    sink: &'a Sink,
    cameras: &'a [String],
    open: BTreeMap<TrackId, ManualEvent>,
    ended: BTreeMap<TrackId, ManualEvent>,
    /// Events that Frigate has not yet agreed to end.
    ending: Vec<Ending>,
    unconfirmed: Option<Unconfirmed>,
    has_read_saved: bool,
}

#[derive(Clone)]
struct ManualEvent {
    id: String,
    person: PersonId,
    made: Instant,
}

struct Ending {
    id: String,
    since: Instant,
    next_try: Instant,
}

/// A request for an open event that got no clear answer, and may have made one.
struct Unconfirmed {
    track: TrackId,
    person: PersonId,
    camera: String,
    failed: Instant,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// Their ids.
    frigate_open: Vec<String>,
}

fn sub_label(person: PersonId) -> String {
    format!("person {}", person.0)
}

fn event_body(facts: Facts, sub_label: &str, stays_open: bool) -> Value {
    let score = facts.confidence.unwrap_or(1.0);
    let outline = |Rect { x, y, w, h }| json!({ "box": [x, y, w, h], "score": (score * 100.0) as u8 });
    json!({
        "sub_label": sub_label,
        "score": score,
        "duration": (!stays_open).then_some(SHORT_EVENT_SECONDS),
        "draw": { "boxes": facts.rect.map(outline).as_slice() },
    })
}

fn event_path(id_or_camera: &str, rest: &str) -> String {
    format!("/api/events/{}/{rest}", utf8_percent_encode(id_or_camera, SEGMENT))
}

fn no_camera(name: &str) -> String {
    format!("Frigate has no camera {name:?}; set camera_ids, or leave it out of cameras")
}

impl<'a> Frigate<'a> {
    pub fn new(sink: &'a Sink, cameras: &'a [String]) -> Result<Self> {
        Ok(Self {
            client: LoginClient::new(&sink.endpoint, LOGIN)?,
            sink,
            cameras,
            open: BTreeMap::new(),
            ended: BTreeMap::new(),
            ending: Vec::new(),
            unconfirmed: None,
            has_read_saved: false,
        })
    }

    fn open_ids(&self) -> impl Iterator<Item = &String> {
        self.open.values().map(|event| &event.id).chain(self.ending.iter().map(|ending| &ending.id))
    }

    fn save(&self, site: &dyn SiteAccess) {
        site.save(json!(Saved { frigate_open: self.open_ids().cloned().collect() }).to_string());
    }

    /// Ends what an earlier run left open.
    fn read_saved(&mut self, site: &dyn SiteAccess) {
        if !self.has_read_saved {
            self.has_read_saved = true;
            let saved: Saved = site.saved().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
            for id in saved.frigate_open {
                self.queue_end(id);
            }
        }
    }

    fn queue_end(&mut self, id: String) {
        self.ending.push(Ending { id, since: Instant::now(), next_try: Instant::now() });
    }

    fn end(&mut self, site: &dyn SiteAccess, is_over: impl Fn(TrackId, &ManualEvent) -> bool) -> Outcome {
        let over: Vec<_> = self.open.extract_if(.., |&track, event| is_over(track, event)).collect();
        for (track, event) in over {
            self.queue_end(event.id.clone());
            self.remember_ended(track, event);
        }
        self.send_ends(site)
    }

    /// One that Frigate does not know yet is tried again later, and holds up no other event.
    fn send_ends(&mut self, site: &dyn SiteAccess) -> Outcome {
        while let Some(due) = self.ending.iter().position(|ending| ending.next_try <= Instant::now()) {
            let reply = self.client.send(Method::PUT, &event_path(&self.ending[due].id, "end"), &json!({}))?;
            let is_ended = match reply.status {
                StatusCode::NOT_FOUND => false,
                _ => match reply.accepted() {
                    Ok(_) => true,
                    Err(Failure::Refused(_)) => false,
                    Err(failure) => return Err(failure),
                },
            };
            if is_ended || self.ending[due].since.elapsed() > ENDING {
                self.ending.remove(due);
                self.save(site);
            } else {
                self.ending[due].next_try = Instant::now() + END_RETRY;
            }
        }
        Ok(())
    }

    fn remember_ended(&mut self, track: TrackId, event: ManualEvent) {
        self.ended.insert(track, event);
        if self.ended.len() > MAX_ENDED {
            self.ended.pop_first();
        }
    }

    fn relabel(&mut self, track: TrackId, person: PersonId) -> Outcome {
        let Some(event) = self.open.get_mut(&track).or(self.ended.get_mut(&track)) else { return Ok(()) };
        let body = json!({ "subLabel": sub_label(person) });
        let reply = self.client.send(Method::POST, &event_path(&event.id, "sub_label"), &body)?;
        let is_gone = reply.status == StatusCode::NOT_FOUND && event.made.elapsed() > STORING;
        if !is_gone {
            reply.accepted()?;
        }
        event.person = person;
        Ok(())
    }

    /// Takes over the event that an unconfirmed request made, if it made one.
    fn settle_unconfirmed(&mut self, site: &dyn SiteAccess) -> Outcome {
        let Some(Unconfirmed { track, person, ref camera, failed }) = self.unconfirmed else { return Ok(()) };
        let path = format!("/api/events?cameras={}&labels={LABEL}&in_progress=1", utf8_percent_encode(camera, SEGMENT));
        let listed = self.client.send(Method::GET, &path, &Value::Null)?.accepted()?.json();
        let theirs = listed.as_array().into_iter().flatten().filter(|event| event["sub_label"] == sub_label(person));
        let stray = theirs.filter_map(|event| event["id"].as_str()).find(|id| self.open_ids().all(|known| known != id));
        if let Some(id) = stray {
            self.open.insert(track, ManualEvent { id: id.to_owned(), person, made: failed });
            self.save(site);
        } else if failed.elapsed() < STORING {
            return Err(Failure::Transient("a request failed, and may yet turn out to have made an event".to_owned()));
        }
        self.unconfirmed = None;
        Ok(())
    }

    /// With `may_stay_open`, an event that has a box lasts until its track ends.
    fn create(&mut self, event: &Event, may_stay_open: bool, site: &dyn SiteAccess) -> Outcome {
        let facts = Facts::of(event);
        let (Some(camera), Some(track), Some(person)) = (facts.camera, facts.track, facts.person) else {
            return Ok(());
        };
        let camera = self.sink.camera_id(camera);
        // An alert is an event of its own, which no correction relabels.
        if let Some(watch) = facts.watch {
            let name: String = watch.chars().take(MAX_SUB_LABEL_CHARS).collect();
            return self.request_event(camera, WATCH_LABEL, &event_body(facts, &name, false)).map(drop);
        }
        if self.open.contains_key(&track) || self.ended.contains_key(&track) {
            return Ok(());
        }
        let stays_open = may_stay_open && facts.rect.is_some();
        let id = match self.request_event(camera, LABEL, &event_body(facts, &sub_label(person), stays_open)) {
            Ok(id) => id,
            Err(failure) => {
                if stays_open && matches!(failure, Failure::Transient(_)) {
                    let camera = camera.to_owned();
                    self.unconfirmed = Some(Unconfirmed { track, person, camera, failed: Instant::now() });
                }
                return Err(failure);
            }
        };
        let made = ManualEvent { id, person, made: Instant::now() };
        if stays_open {
            self.open.insert(track, made);
            self.save(site);
        } else {
            self.remember_ended(track, made);
        }
        Ok(())
    }

    /// Returns its id.
    fn request_event(&mut self, camera: &str, label: &str, body: &Value) -> Outcome<String> {
        let reply = self.client.send(Method::POST, &event_path(camera, &format!("{label}/create")), body)?;
        if reply.status == StatusCode::NOT_FOUND {
            return Err(Failure::Refused(no_camera(camera)));
        }
        match reply.accepted()?.json()["event_id"].as_str() {
            Some(id) => Ok(id.to_owned()),
            None => Err(Failure::Transient("it gave no event id; check the url".to_owned())),
        }
    }
}

impl Destination for Frigate<'_> {
    fn prepare(&mut self, site: &dyn SiteAccess) -> Outcome {
        self.read_saved(site);
        self.client.log_in()?;
        self.send_ends(site)?;
        self.settle_unconfirmed(site)
    }

    fn observe(&mut self, event: &Event, site: &dyn SiteAccess) -> Outcome {
        match event.body {
            Body::TrackEnded { ref about, .. } => self.end(site, |track, _| track == about.track),
            Body::PersonErased { person } => self.end(site, |_, event| event.person == person),
            // Any track may have ended in it.
            Body::StreamGap { .. } => self.end(site, |_, _| true),
            Body::PersonCorrected { person, track, .. } => self.relabel(track, person),
            Body::PersonMerged { person, was, .. } => {
                let theirs = self.open.iter().chain(&self.ended).filter(|(_, event)| event.person == was);
                let tracks: Vec<_> = theirs.map(|(track, _)| *track).collect();
                tracks.into_iter().try_for_each(|track| self.relabel(track, person))
            }
            _ => Ok(()),
        }
    }

    fn deliver(&mut self, events: &[&Event], site: &dyn SiteAccess) -> Outcome {
        events.iter().try_for_each(|event| self.create(event, true, site))
    }

    /// Its track may have ended long ago.
    fn resend(&mut self, event: &Event, site: &dyn SiteAccess) -> Outcome {
        self.observe(event, site)?;
        self.create(event, false, site)
    }

    fn close(&mut self, site: &dyn SiteAccess) -> Outcome {
        self.end(site, |_, _| true)
    }

    fn check(&mut self) -> Outcome<String> {
        let config = self.client.send(Method::GET, "/api/config", &Value::Null)?.accepted()?.json();
        let ours = self.cameras.iter().filter(|camera| self.sink.filter.has_camera(camera));
        if let Some(missing) =
            ours.map(|camera| self.sink.camera_id(camera)).find(|id| config["cameras"].get(id).is_none())
        {
            return Err(Failure::Refused(no_camera(missing)));
        }
        // Only an administrator may make or end events. No event has this id, so nothing changes.
        let reply = self.client.send(Method::PUT, &event_path("reidd-check", "end"), &json!({}))?;
        if matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(Failure::Refused("the user may not make events; give it Frigate's admin role".to_owned()));
        }
        Ok("has every camera, and lets this user make events".to_owned())
    }
}
