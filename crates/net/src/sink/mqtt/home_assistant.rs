//! Home Assistant's MQTT discovery: an event entity and a binary sensor for each camera, and for the site.

use super::{Message, level, status_topic};
use crate::sink::Sink;
use crate::sink::destination::{Outcome, SavedState};
use crate::sink::payload::{self, Facts};
use reidd_site::wire::{Body, Event};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const ABOUT_NO_CAMERA: [&str; 5] = ["person.merged", "person.erased", "health.changed", "heartbeat", "stream.gap"];

#[derive(Clone, Copy)]
pub struct HomeAssistant<'a> {
    pub sink: &'a Sink,
    pub cameras: &'a [String],
    pub topic: &'a str,
    pub discovery_topic: &'a str,
}

impl HomeAssistant<'_> {
    fn place(self, camera: Option<&str>) -> String {
        let under = |camera| format!("{}/camera/{}", self.topic, level(self.sink.camera_id(camera)));
        camera.map_or_else(|| format!("{}/site", self.topic), under)
    }

    /// Each entity's discovery topic and configuration. Ids come from the topics, and so outlive a site's state.
    fn entities(self) -> BTreeMap<String, Value> {
        let id = |topic: &str| format!("reidd_{}", &payload::uuid_of(topic).simple().to_string()[..12]);
        let device = json!({ "identifiers": [id(self.topic)], "name": self.topic, "model": "reidd", "sw_version": env!("CARGO_PKG_VERSION") });
        let cameras = self.cameras.iter().filter(|camera| self.sink.filter.has_camera(camera));
        let mut entities = BTreeMap::new();
        for camera in cameras.map(|camera| Some(&camera[..])).chain([None]) {
            let mut add = |component, leaf, name: String, mut config: Value| {
                let topic = format!("{}/{leaf}", self.place(camera));
                config["name"] = name.into();
                config["unique_id"] = id(&topic).into();
                config["availability_topic"] = status_topic(self.topic).into();
                config["device"] = device.clone();
                config["state_topic"] = topic[..].into();
                entities.insert(format!("{}/{component}/{}/config", self.discovery_topic, id(&topic)), config);
            };
            let name = camera.map_or("Site", |camera| self.sink.camera_id(camera));
            let types = self.sink.filter.types.iter().filter(|kind| ABOUT_NO_CAMERA.contains(kind) == camera.is_none());
            if types.clone().next().is_some() {
                add("event", "event", name.to_owned(), json!({ "event_types": types.collect::<Vec<_>>() }));
            }
            let class = if camera.is_some() { "connectivity" } else { "problem" };
            let sensor = json!({ "device_class": class, "entity_category": "diagnostic" });
            add("binary_sensor", "state", format!("{name} {class}"), sensor);
        }
        entities
    }

    /// Also withdraws the entities of cameras that are gone.
    pub fn announce(self, state: &dyn SavedState, publish: impl FnOnce(Vec<Message>) -> Outcome) -> Outcome {
        let before: Vec<String> = state.read().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let entities = self.entities();
        let gone = before.into_iter().filter(|topic| !entities.contains_key(topic));
        let present = entities.iter().map(|(topic, config)| Message::retained(topic.clone(), payload::bytes(config)));
        publish(gone.map(|topic| Message::retained(topic, "")).chain(present).collect())?;
        state.write(json!(entities.keys().collect::<Vec<_>>()).to_string());
        Ok(())
    }

    pub fn event(self, event: &Event) -> Message {
        let mut fields = payload::fields(event);
        // The recorder keeps every attribute, and these grow with the site.
        fields.retain(|name, _| !["type", "cameras", "sinks", "edges"].contains(&&name[..]));
        fields.insert("event_type".to_owned(), event.body.kind().into());
        fields.insert("message".to_owned(), payload::sentence(event).into());
        Message::unretained(format!("{}/event", self.place(Facts::of(event).camera)), payload::bytes(&fields))
    }

    pub fn states(self, event: &Event) -> Vec<Message> {
        let states: Vec<(Option<&str>, bool)> = match &event.body {
            Body::CameraUp { camera } => vec![(Some(camera), true)],
            Body::CameraDown { camera, .. } => vec![(Some(camera), false)],
            Body::HealthChanged(health) | Body::Heartbeat(health) => {
                let cameras = health.cameras.iter().map(|camera| (Some(&camera.name[..]), camera.up));
                cameras.chain([(None, !health.problems.is_empty())]).collect()
            }
            _ => Vec::new(),
        };
        let shown =
            states.into_iter().filter(|(camera, _)| camera.is_none_or(|name| self.sink.filter.has_camera(name)));
        let message =
            |(camera, on)| Message::retained(format!("{}/state", self.place(camera)), if on { "ON" } else { "OFF" });
        shown.map(message).collect()
    }
}
