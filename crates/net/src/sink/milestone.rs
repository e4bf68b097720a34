//! Milestone XProtect's analytics events.

use super::destination::{Destination, Failure, Outcome, SiteAccess, test_event};
use super::http::Client;
use super::payload::{self, Facts};
use crate::sink::Sink;
use anyhow::Result;
use reidd_site::wire::Event;
use std::collections::BTreeSet;
use std::fmt::Display;
use ureq::http::Method;
use uuid::Uuid;

const UNKNOWN_DEVICE: &str = "Device not known";
const CAMERA_KIND: &str = "5135ba21-f1dc-4321-806a-6ce2017343c0";

pub struct Milestone<'a> {
    client: Client<'a>,
    sink: &'a Sink,
    /// Those that the sink's filter lets through.
    cameras: Vec<&'a str>,
    message: Option<&'a str>,
    /// Of events that are about no camera.
    source: &'a str,
}

#[derive(Clone, Copy)]
struct Alarm<'a> {
    event: &'a Event,
    kind: &'a str,
    /// The device that it comes from, or `None` for the sink's `source`.
    camera: Option<&'a str>,
    description: &'a str,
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
    pub fn new(sink: &'a Sink, cameras: &'a [String], message: Option<&'a str>, source: &'a str) -> Result<Self> {
        let cameras = cameras.iter().map(String::as_str).filter(|camera| sink.filter.has_camera(camera)).collect();
        Ok(Self { client: Client::new(&sink.endpoint)?, sink, cameras, message, source })
    }

    /// The name of the analytics event that XProtect must have for this type.
    fn message(&self, kind: &str) -> String {
        self.message.map_or_else(|| format!("reidd {kind}"), str::to_owned)
    }

    fn source(&self, camera: Option<&str>) -> String {
        let id = camera.map_or(self.source, |camera| self.sink.camera_id(camera));
        match id.parse::<Uuid>() {
            Ok(guid) if camera.is_some() => fqid(guid),
            Ok(guid) => element("FQID", &[text("ObjectId", guid)]),
            Err(_) => text("Name", id),
        }
    }

    /// The schema fixes the order of the elements.
    fn document(&self, alarm: &Alarm) -> String {
        let Alarm { event, kind, camera, description } = *alarm;
        let Facts { from_camera, rect, person, confidence, watch, .. } = Facts::of(event);
        let tag = watch.map(str::to_owned).or(person.map(|person| format!("person {}", person.0)));
        let header = [
            text("ID", payload::uuid_of(&payload::id(event))),
            text("Timestamp", event.time),
            text("Type", kind),
            text("Message", self.message(kind)),
            tag.map(|tag| text("CustomTag", tag)).unwrap_or_default(),
            element("Source", &[self.source(camera)]),
        ];
        let edges =
            rect.map(|rect| [("Top", rect.y), ("Left", rect.x), ("Bottom", rect.bottom()), ("Right", rect.right())]);
        let object = [
            person.map(|person| text("ID", payload::person_uuid(event, person))),
            Some(text("Type", "Human")),
            confidence.map(|confidence| text("Confidence", confidence)),
            person.map(|person| text("Value", person.0)),
            edges.map(|edges| element("BoundingBox", &edges.map(|(name, at)| text(name, format!("{at:.4}"))))),
        ];
        let object = element("Object", &object.map(Option::unwrap_or_default));
        let related = from_camera.and_then(|camera| self.sink.camera_id(camera).parse().ok());
        let parts = [
            Some(element("EventHeader", &header)),
            Some(text("Description", description)),
            (person.is_some() || rect.is_some()).then(|| element("ObjectList", &[object])),
            related.map(|camera| element("ReferenceList", &[element("Reference", &[fqid(camera)])])),
            Some(element("Vendor", &[text("Name", "reidd")])),
        ];
        format!(
            r#"<?xml version="1.0" encoding="utf-8"?><AnalyticsEvent xmlns="urn:milestone-systems">{}</AnalyticsEvent>"#,
            parts.map(Option::unwrap_or_default).concat()
        )
    }

    /// XProtect refuses with status 200 and a warning.
    fn post(&self, alarm: &Alarm) -> Outcome {
        let document = self.document(alarm);
        let reply = self.client.send(Method::POST, "", &[("content-type", "text/xml")], document.as_bytes())?;
        let answer = reply.accepted()?.excerpt();
        if !answer.starts_with("Warning") {
            return Ok(());
        }
        let message = self.message(alarm.kind);
        match (answer.contains(UNKNOWN_DEVICE), alarm.camera, self.cameras.first()) {
            // Every alarm needs a device, and a camera is the one that a site is sure to have.
            (true, None, Some(first)) => self.post(&Alarm { camera: Some(first), ..*alarm }),
            (true, Some(camera), _) => Err(Failure::Refused(format!(
                "camera {camera:?} got {answer:?}; give its address or GUID in camera_ids"
            ))),
            _ => Err(Failure::Refused(format!("{message:?} got {answer:?}"))),
        }
    }
}

impl Destination for Milestone<'_> {
    fn deliver(&mut self, events: &[&Event], _: &dyn SiteAccess) -> Outcome {
        for event in events {
            let description = &payload::sentence(event);
            self.post(&Alarm { event, kind: event.body.kind(), camera: Facts::of(event).camera, description })?;
        }
        Ok(())
    }

    /// Sends each message once, and then one that was taken from each camera.
    fn check(&mut self) -> Outcome<String> {
        let mut refusals = BTreeSet::new();
        let mut seq = rand::random::<u32>().into();
        let mut is_taken = |kind, camera| {
            seq += 1;
            let event = &Event { seq, ..test_event() };
            match self.post(&Alarm { event, kind, camera, description: payload::TEST_SENTENCE }) {
                Ok(()) => Ok(true),
                Err(Failure::Refused(why)) => {
                    refusals.insert(why);
                    Ok(false)
                }
                Err(failure) => Err(failure),
            }
        };
        let kinds = &self.sink.filter.types;
        let mut known_kind = kinds[0];
        for &kind in if self.message.is_some() { &kinds[..1] } else { kinds } {
            if is_taken(kind, None)? {
                known_kind = kind;
            }
        }
        for &camera in &self.cameras {
            is_taken(known_kind, Some(camera))?;
        }
        if !refusals.is_empty() {
            return Err(Failure::Refused(Vec::from_iter(refusals).join(". ")));
        }
        Ok("took a test event of each type, and from each camera".to_owned())
    }
}
