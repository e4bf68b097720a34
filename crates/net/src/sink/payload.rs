//! An event in the terms that receivers share.

use reidd_core::domain::{Direction, PersonId, Rect, TrackId};
use reidd_site::wire::{About, Body, Event};
use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::{Map, Value, json};
use uuid::Uuid;

/// In place of `sentence`, in the events of `reidd check`.
pub const TEST_SENTENCE: &str = "A test by reidd check";

/// What any type of event may have.
#[derive(Clone, Copy, Default)]
pub struct Facts<'a> {
    pub camera: Option<&'a str>,
    pub from_camera: Option<&'a str>,
    pub track: Option<TrackId>,
    pub rect: Option<Rect>,
    pub person: Option<PersonId>,
    pub confidence: Option<f32>,
    /// The name of an entry of the watchlist.
    pub watch: Option<&'a str>,
}

impl<'a> Facts<'a> {
    pub fn of(event: &'a Event) -> Self {
        let person = event.body.person();
        let none = Self { person, ..Self::default() };
        let seen = |About { camera, track, rect, .. }: &'a About| Self {
            camera: Some(camera),
            track: Some(*track),
            rect: Some(*rect),
            ..none
        };
        match &event.body {
            Body::CameraUp { camera } | Body::CameraDown { camera, .. } => Self { camera: Some(camera), ..none },
            Body::TrackStarted(about) | Body::TrackEnded { about, .. } | Body::PersonNew { about, .. } => seen(about),
            Body::PersonLinked { about, from_camera, confidence, .. } => {
                Self { from_camera: Some(from_camera), confidence: Some(*confidence), ..seen(about) }
            }
            Body::WatchMatched { about, watch, confidence, .. } => {
                Self { watch: Some(watch), confidence: Some(*confidence), ..seen(about) }
            }
            Body::PersonCorrected { camera, track, .. }
            | Body::ZoneEntered { camera, track, .. }
            | Body::ZoneLeft { camera, track, .. }
            | Body::LineCrossed { camera, track, .. } => Self { camera: Some(camera), track: Some(*track), ..none },
            Body::PersonMerged { .. }
            | Body::PersonErased { .. }
            | Body::HealthChanged(_)
            | Body::Heartbeat(_)
            | Body::StreamGap { .. } => none,
        }
    }
}

/// For an operator's list of alarms.
pub fn sentence(event: &Event) -> String {
    sentence_with(event, |camera| camera)
}

/// The same, with what `label` calls each camera.
pub fn sentence_with<'a>(event: &'a Event, label: impl Fn(&'a str) -> &'a str) -> String {
    let facts = Facts::of(event);
    let camera = facts.camera.map(&label).unwrap_or_default();
    let person = facts.person.map(|PersonId(id)| match &event.name {
        Some(name) => format!("{id} ({name})"),
        None => id.to_string(),
    });
    let person = person.unwrap_or_default();
    let sure = (facts.confidence.unwrap_or_default() * 100.0).floor();
    match &event.body {
        Body::CameraUp { .. } => format!("Camera {camera} is up"),
        Body::CameraDown { reason, .. } => format!("Camera {camera} is down: {}", word(reason)),
        Body::TrackStarted(_) => format!("Somebody entered {camera}"),
        Body::TrackEnded { .. } => format!("Person {person} left {camera}"),
        Body::PersonNew { .. } => format!("Person {person} is new at {camera}"),
        Body::PersonLinked { from_camera, .. } => {
            format!("Person {person} arrived at {camera} from {} ({sure}% sure)", label(from_camera))
        }
        Body::PersonCorrected { was, .. } => format!("That was person {person} at {camera}, not person {}", was.0),
        Body::PersonMerged { was, .. } => format!("Person {} is person {person}", was.0),
        Body::PersonErased { .. } => format!("Person {person} was erased"),
        Body::ZoneEntered { zone, .. } => format!("Somebody entered {zone} at {camera}"),
        Body::ZoneLeft { zone, seconds, .. } => format!("Somebody left {zone} at {camera} after {seconds:.0} s"),
        Body::LineCrossed { line, direction, .. } => {
            let way = if *direction == Direction::In { "inwards" } else { "outwards" };
            format!("Somebody crossed {line} at {camera}, {way}")
        }
        Body::WatchMatched { watch, .. } => format!("Watchlist: {watch} may be at {camera} ({sure}% sure)"),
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
