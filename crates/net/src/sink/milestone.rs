//! Milestone XProtect's analytics events.

use super::destination::{Destination, Failure, Memo, Outcome, trial};
use super::facts::{self, Facts};
use super::http::{Client, Reply};
use crate::sink::Sink;
use anyhow::Result;
use reidd_site::wire::Event;
use std::fmt::Display;
use ureq::http::Method;
use uuid::Uuid;

const CAMERA_KIND: &str = "5135ba21-f1dc-4321-806a-6ce2017343c0";

pub struct Milestone<'a> {
    client: Client<'a>,
    sink: &'a Sink,
    message: Option<&'a str>,
    /// Of events that are about no camera.
    source: &'a str,
}

fn element(name: &str, children: &[String]) -> String {
    format!("<{name}>{}</{name}>", children.concat())
}

fn text(name: &str, value: impl Display) -> String {
    // XML cannot hold these even escaped.
    let value = value.to_string().replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    element(name, &[quick_xml::escape::escape(value).into_owned()])
}

fn fqid(camera: Uuid) -> String {
    element("FQID", &[text("ObjectId", camera), text("Kind", CAMERA_KIND)])
}

impl<'a> Milestone<'a> {
    pub fn new(sink: &'a Sink, message: Option<&'a str>, source: &'a str) -> Result<Self> {
        Ok(Self { client: Client::new(&sink.endpoint)?, sink, message, source })
    }

    /// The schema fixes the order of the elements.
    fn document(&self, event: &Event, message: &str) -> String {
        let Facts { camera, from_camera, rect, person, confidence, .. } = Facts::of(event);
        let source = match camera.map(|camera| self.sink.camera_id(camera)) {
            Some(id) => id.parse().map_or_else(|_| text("Name", id), fqid),
            None => self
                .source
                .parse()
                .map_or_else(|_| text("Name", self.source), |id: Uuid| element("FQID", &[text("ObjectId", id)])),
        };
        let header = [
            text("ID", facts::uuid_of(&facts::id(event))),
            text("Timestamp", event.time),
            text("Type", event.body.kind()),
            text("Message", message),
            person.map(|person| text("CustomTag", format!("person {}", person.0))).unwrap_or_default(),
            element("Source", &[source]),
        ];
        let edges =
            rect.map(|rect| [("Top", rect.y), ("Left", rect.x), ("Bottom", rect.bottom()), ("Right", rect.right())]);
        let object = [
            person.map(|person| text("ID", facts::person_uuid(event, person))),
            Some(text("Type", "Human")),
            confidence.map(|confidence| text("Confidence", confidence)),
            person.map(|person| text("Value", person.0)),
            edges.map(|edges| element("BoundingBox", &edges.map(|(name, at)| text(name, format!("{at:.4}"))))),
        ];
        let object = element("Object", &object.map(Option::unwrap_or_default));
        let related = from_camera.and_then(|camera| self.sink.camera_id(camera).parse().ok());
        let parts = [
            Some(element("EventHeader", &header)),
            Some(text("Description", facts::sentence(event))),
            (person.is_some() || rect.is_some()).then(|| element("ObjectList", &[object])),
            related.map(|camera| element("ReferenceList", &[element("Reference", &[fqid(camera)])])),
            Some(element("Vendor", &[text("Name", "reidd")])),
        ];
        format!(
            r#"<?xml version="1.0" encoding="utf-8"?><AnalyticsEvent xmlns="urn:milestone-systems">{}</AnalyticsEvent>"#,
            parts.map(Option::unwrap_or_default).concat()
        )
    }

    fn post(&self, event: &Event, message: &str) -> Outcome<Reply> {
        let document = self.document(event, message);
        self.client.send(Method::POST, "", &[("content-type", "text/xml")], document.as_bytes())?.accepted()
    }
}

impl Destination for Milestone<'_> {
    fn deliver(&mut self, events: &[&Event], _: &dyn Memo) -> Outcome {
        events.iter().try_for_each(|event| {
            let message = self.message.map_or_else(|| format!("reidd {}", event.body.kind()), str::to_owned);
            match self.post(event, &message)?.excerpt() {
                answer if answer.starts_with("Warning") => Err(Failure::Refused(format!("{message:?} got {answer:?}"))),
                _ => Ok(()),
            }
        })
    }

    /// No alarm is defined for this message, so a warning is the expected answer.
    fn check(&mut self) -> Outcome<String> {
        self.post(&trial(), "reidd check").map(|_| "takes analytics events from this address".to_owned())
    }
}
