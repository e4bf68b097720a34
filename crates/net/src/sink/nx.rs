//! Nx Witness's generic events.

use super::destination::{Destination, Failure, Outcome, SiteAccess};
use super::http::{Login, LoginClient};
use super::payload::{self, Facts};
use crate::sink::Sink;
use anyhow::Result;
use reidd_site::wire::Event;
use serde::Serialize;
use serde_json::json;
use ureq::http::{Method, StatusCode};

const LOGIN: Login = Login {
    path: "/rest/v3/login/sessions",
    user_field: "username",
    token: |reply| reply.json()["token"].as_str().map(str::to_owned),
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GenericEvent<'a> {
    /// Milliseconds since 1970, which Nx takes only as text.
    timestamp: String,
    state: &'a str,
    source: &'a str,
    caption: &'a str,
    description: String,
    device_ids: Vec<&'a String>,
}

pub struct Nx<'a> {
    client: LoginClient<'a>,
    sink: &'a Sink,
}

impl<'a> Nx<'a> {
    pub fn new(sink: &'a Sink) -> Result<Self> {
        Ok(Self { client: LoginClient::new(&sink.endpoint, LOGIN)?, sink })
    }

    fn post(&mut self, event: &GenericEvent) -> Outcome {
        let reply = self.client.send(Method::POST, "/rest/v4/events/generic", &json!(event))?;
        let remedy = match reply.status {
            StatusCode::FORBIDDEN => "the user needs the permission generateEvents",
            StatusCode::NOT_FOUND => "the server needs REST v4, for /rest/v4/events/generic",
            _ => return reply.accepted().map(drop),
        };
        Err(Failure::Transient(format!("it answered {}; {remedy}", reply.status)))
    }
}

impl Destination for Nx<'_> {
    fn prepare(&mut self, _: &dyn SiteAccess) -> Outcome {
        self.client.log_in()
    }

    fn deliver(&mut self, events: &[&Event], _: &dyn SiteAccess) -> Outcome {
        for event in events {
            let Facts { camera, from_camera, .. } = Facts::of(event);
            let cameras = [camera, from_camera.filter(|_| from_camera != camera)];
            self.post(&GenericEvent {
                timestamp: event.time.0.as_millisecond().to_string(),
                state: "instant",
                source: "reidd",
                caption: event.body.kind(),
                description: payload::sentence(event),
                device_ids: cameras.into_iter().filter_map(|camera| self.sink.camera_ids.get(camera?)).collect(),
            })?;
        }
        Ok(())
    }

    /// Rules on the source `reidd` do not match it.
    fn check(&mut self) -> Outcome<String> {
        self.post(&GenericEvent {
            timestamp: jiff::Timestamp::now().as_millisecond().to_string(),
            state: "instant",
            source: "check",
            caption: "check",
            description: payload::TEST_SENTENCE.to_owned(),
            device_ids: self.sink.camera_ids.values().collect(),
        })?;
        Ok("took a test event".to_owned())
    }
}
