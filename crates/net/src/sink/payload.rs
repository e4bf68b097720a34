//! An event in the terms that receivers share.

use reidd_core::domain::{PersonId, Rect, TrackId};
use reidd_site::wire::{About, Body, Event};
use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::{Map, Value, json};
use uuid::Uuid;

/// In place of `sentence`, in the events of `reidd check`.
pub const TEST_SENTENCE: &str = "A test by reidd check";

/// What any type of event may have.
#[derive(Default)]
pub struct Facts<'a> {
    pub camera: Option<&'a str>,
    pub from_camera: Option<&'a str>,
    pub track: Option<TrackId>,
    pub rect: Option<Rect>,
    pub person: Option<PersonId>,
    pub confidence: Option<f32>,
}

impl<'a> Facts<'a> {
    pub fn of(event: &'a Event) -> Self {
        let none = Self::default();
        let seen = |About { camera, track, rect, .. }: &'a About, person| Self {
            camera: Some(camera),
            track: Some(*track),
            rect: Some(*rect),
            person,
            ..Self::default()
        };
        match &event.body {
            Body::CameraUp { camera } | Body::CameraDown { camera, .. } => Self { camera: Some(camera), ..none },
            Body::TrackStarted(about) => seen(about, None),
            Body::TrackEnded { about, person, .. } | Body::PersonNew { about, person } => seen(about, Some(*person)),
            Body::PersonLinked { about, person, from_camera, confidence, .. } => {
                Self { from_camera: Some(from_camera), confidence: Some(*confidence), ..seen(about, Some(*person)) }
            }
            Body::PersonCorrected { person, camera, track, .. } => {
                Self { camera: Some(camera), track: Some(*track), person: Some(*person), ..none }
            }
            Body::PersonMerged { person, .. } | Body::PersonErased { person } => Self { person: Some(*person), ..none },
            Body::HealthChanged(_) | Body::Heartbeat(_) | Body::StreamGap { .. } => none,
        }
    }
}

/// For an operator's list of alarms.
pub fn sentence(event: &Event) -> String {
    match &event.body {
        Body::CameraUp { camera } => format!("Camera {camera} is up"),
        Body::CameraDown { camera, reason } => format!("Camera {camera} is down: {}", word(reason)),
        Body::TrackStarted(about) => format!("Somebody entered {}", about.camera),
        Body::TrackEnded { about, person, .. } => format!("Person {} left {}", person.0, about.camera),
        Body::PersonNew { person, about } => format!("Person {} is new at {}", person.0, about.camera),
        Body::PersonLinked { person, about, from_camera, confidence, .. } => {
            let sure = (confidence * 100.0).floor();
            format!("Person {} arrived at {} from {from_camera} ({sure}% sure)", person.0, about.camera)
        }
        Body::PersonCorrected { person, was, camera, .. } => {
            format!("That was person {} at {camera}, not person {}", person.0, was.0)
        }
        Body::PersonMerged { person, was, .. } => format!("Person {} is person {}", was.0, person.0),
        Body::PersonErased { person } => format!("Person {} was erased", person.0),
        Body::HealthChanged(health) | Body::Heartbeat(health) if health.problems.is_empty() => "All is well".to_owned(),
        Body::HealthChanged(health) | Body::Heartbeat(health) => health.problems.join("; "),
        Body::StreamGap { from, to, reason } => format!("Events {from} to {to} are {}", word(reason)),
    }
}

fn word(reason: impl Serialize) -> String {
    json!(reason).as_str().unwrap_or_default().replace('_', " ")
}

pub fn bytes(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("every key is text")
}

/// By way of text: a direct conversion widens each `f32`, and 0.97 would become 0.9700000286102295.
pub fn fields(event: &Event) -> Map<String, Value> {
    serde_json::from_slice(&bytes(event)).expect("an event is an object")
}

/// The same on every retry, and different for every event of every site.
pub fn id(event: &Event) -> String {
    match event.body {
        // A gap shares its `seq` with an event that the receiver may already have.
        Body::StreamGap { from, to, .. } => format!("{}-{from}-{to}", event.site),
        _ => format!("{}-{}", event.site, event.seq),
    }
}

pub fn uuid_of(text: &str) -> Uuid {
    let hash = digest(&SHA256, text.as_bytes());
    uuid::Builder::from_custom_bytes(std::array::from_fn(|at| hash.as_ref()[at])).into_uuid()
}

pub fn person_uuid(event: &Event, person: PersonId) -> Uuid {
    uuid_of(&format!("{}/person/{}", event.site, person.0))
}

/// CloudEvents 1.0, in structured mode.
pub fn cloud_event(event: &Event) -> Vec<u8> {
    let mut envelope = json!({
        "specversion": "1.0",
        "id": id(event),
        "source": format!("urn:reidd:{}", event.site),
        "type": format!("reidd.{}", event.body.kind()),
        "time": event.time,
        "datacontenttype": "application/json",
        "data": fields(event),
    });
    if let Some(camera) = Facts::of(event).camera {
        envelope["subject"] = camera.into();
    }
    bytes(&envelope)
}
