//! Nx Witness's generic events.

use super::destination::{Destination, Memo, Outcome};
use super::facts::{self, Facts};
use super::http::{Login, Session};
use crate::sink::Sink;
use anyhow::Result;
use reidd_site::wire::Event;
use serde_json::json;
use ureq::http::Method;

const LOGIN: Login = Login {
    path: "/rest/v3/login/sessions",
    user_field: "username",
    token: |reply| reply.json()["token"].as_str().map(str::to_owned),
};

pub struct Nx<'a> {
    session: Session<'a>,
    sink: &'a Sink,
}

impl<'a> Nx<'a> {
    pub fn new(sink: &'a Sink) -> Result<Self> {
        Ok(Self { session: Session::new(&sink.endpoint, LOGIN)?, sink })
    }
}

impl Destination for Nx<'_> {
    fn prepare(&mut self, _: &dyn Memo) -> Outcome {
        self.session.log_in()
    }

    fn deliver(&mut self, events: &[&Event], _: &dyn Memo) -> Outcome {
        events.iter().try_for_each(|event| {
            let Facts { camera, from_camera, .. } = Facts::of(event);
            let cameras = [camera, from_camera.filter(|_| from_camera != camera)];
            let devices: Vec<_> = cameras.into_iter().filter_map(|camera| self.sink.camera_ids.get(camera?)).collect();
            let body = json!({
                "timestamp": event.time.0.as_millisecond().to_string(),
                "state": "instant",
                "source": "reidd",
                "caption": event.body.kind(),
                "description": facts::sentence(event),
                "deviceIds": devices,
            });
            self.session.send(Method::POST, "/rest/v4/events/generic", &body)?.accepted().map(drop)
        })
    }

    fn check(&mut self) -> Outcome<String> {
        self.session.log_in().map(|()| "accepts the login".to_owned())
    }
}
