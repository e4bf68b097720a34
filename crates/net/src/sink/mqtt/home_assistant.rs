//! Home Assistant's MQTT discovery: entities for the site, and for each camera, zone and line.

use super::{Message, level, status_topic};
use crate::sink::Sink;
use crate::sink::destination::{Outcome, SiteAccess};
use crate::sink::payload::{self, Facts};
use reidd_site::wire::{Body, Event, Today};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const ABOUT_NO_CAMERA: [&str; 5] = ["person.merged", "person.erased", "health.changed", "heartbeat", "stream.gap"];
const REFRESH: Duration = Duration::from_secs(1);

struct Entity {
    component: &'static str,
    topic: String,
    name: String,
    /// What its configuration has besides.
    config: Value,
    /// A sensor's state.
    count: Option<u64>,
}

impl Entity {
    /// A total is no `total_increasing`, which would take a correction for a new day.
    fn sensor(topic: String, name: String, count: u64) -> Self {
        let config = json!({ "state_class": "measurement", "unit_of_measurement": "people" });
        Self { component: "sensor", topic, name, config, count: Some(count) }
    }
}

/// Ids come from the topics, and so outlive a site's state.
fn id_of(topic: &str) -> String {
    format!("reidd_{}", &payload::uuid_of(topic).simple().to_string()[..12])
}

pub struct HomeAssistant<'a> {
    sink: &'a Sink,
    cameras: &'a [String],
    topic: &'a str,
    discovery_topic: &'a str,
    /// As of the last refresh.
    today: Option<(Instant, Today)>,
    /// The retained messages that this connection has sent, by topic.
    retained: BTreeMap<String, Vec<u8>>,
}

impl<'a> HomeAssistant<'a> {
    pub fn new(sink: &'a Sink, cameras: &'a [String], topic: &'a str, discovery_topic: &'a str) -> Self {
        Self { sink, cameras, topic, discovery_topic, today: None, retained: BTreeMap::new() }
    }

    fn place(&self, camera: Option<&str>) -> String {
        let under = |camera| format!("{}/camera/{}", self.topic, level(self.sink.camera_id(camera)));
        camera.map_or_else(|| format!("{}/site", self.topic), under)
    }

    fn label<'b>(&'b self, camera: &'b str) -> &'b str {
        let known = self.today.iter().flat_map(|(_, today)| &today.cameras).find(|known| known.name == camera);
        known.and_then(|known| known.label.as_deref()).unwrap_or(self.sink.camera_id(camera))
    }

    /// The event entity and the binary sensor of a camera, or of the site.
    fn event_entities(&self, camera: Option<&str>) -> Vec<Entity> {
        let name = camera.map_or("Site", |camera| self.label(camera));
        let entity = |component, leaf, name, config| {
            let topic = format!("{}/{leaf}", self.place(camera));
            Entity { component, topic, name, config, count: None }
        };
        let class = if camera.is_some() { "connectivity" } else { "problem" };
        let sensor = json!({ "device_class": class, "entity_category": "diagnostic" });
        let mut entities = vec![entity("binary_sensor", "state", format!("{name} {class}"), sensor)];
        let types = self.sink.filter.types.iter().filter(|kind| ABOUT_NO_CAMERA.contains(kind) == camera.is_none());
        let types = Vec::from_iter(types);
        if !types.is_empty() {
            entities.push(entity("event", "event", name.to_owned(), json!({ "event_types": types })));
        }
        entities
    }

    fn sensors(&self, today: &Today) -> Vec<Entity> {
        let topic = format!("{}/visitors", self.place(None));
        let mut sensors = vec![Entity::sensor(topic, "Visitors today".to_owned(), today.counted.visitors)];
        for camera in today.cameras.iter().filter(|camera| self.sink.filter.has_camera(&camera.name)) {
            let place = self.place(Some(&camera.name));
            let label = self.label(&camera.name);
            let mut add = |leaf: String, what: String, count| {
                sensors.push(Entity::sensor(format!("{place}/{leaf}"), format!("{label} {what}"), count));
            };
            add("visitors".to_owned(), "visitors today".to_owned(), camera.counted.visitors);
            for zone in &camera.zones {
                let under = format!("zone/{}", level(&zone.name));
                add(format!("{under}/occupancy"), format!("{} occupancy", zone.name), zone.occupancy);
                add(format!("{under}/visits"), format!("{} visits today", zone.name), zone.counted.visits);
            }
            for line in &camera.lines {
                for (way, count) in [("in", line.counted.ins), ("out", line.counted.outs)] {
                    add(format!("line/{}/{way}", level(&line.name)), format!("{} {way} today", line.name), count);
                }
            }
        }
        sensors
    }

    /// Each entity's configuration, and then each sensor's state, with their topics.
    fn wanted(&self) -> Vec<(String, Vec<u8>)> {
        let version = env!("CARGO_PKG_VERSION");
        let device =
            json!({ "identifiers": [id_of(self.topic)], "name": self.topic, "model": "reidd", "sw_version": version });
        let cameras = self.cameras.iter().filter(|camera| self.sink.filter.has_camera(camera));
        let places = cameras.map(|camera| Some(&camera[..])).chain([None]);
        let sensors = self.today.iter().flat_map(|(_, today)| self.sensors(today));
        let mut configs = Vec::new();
        let mut states = Vec::new();
        for entity in places.flat_map(|place| self.event_entities(place)).chain(sensors) {
            let Entity { component, topic, name, mut config, count } = entity;
            let id = id_of(&topic);
            config["name"] = name.into();
            config["unique_id"] = id[..].into();
            config["availability_topic"] = status_topic(self.topic).into();
            config["device"] = device.clone();
            config["state_topic"] = topic[..].into();
            configs.push((format!("{}/{component}/{id}/config", self.discovery_topic), payload::bytes(&config)));
            states.extend(count.map(|count| (topic, payload::bytes(&count))));
        }
        [configs, states].concat()
    }

    /// For a new connection, since the broker may have lost what it retained.
    pub fn start_afresh(&mut self) {
        self.today = None;
        self.retained.clear();
    }

    pub fn is_due(&self) -> bool {
        self.today.as_ref().is_none_or(|(read, _)| read.elapsed() >= REFRESH)
    }

    /// Publishes the entities and counts that have changed, and withdraws those that are gone.
    pub fn refresh(&mut self, site: &dyn SiteAccess, publish: impl FnOnce(Vec<Message>) -> Outcome) -> Outcome {
        let today = site.today()?;
        let before = self.today.replace((Instant::now(), today.clone()));
        if before.is_some_and(|(_, before)| before == today) {
            return Ok(());
        }
        let wanted = self.wanted();
        let retained = BTreeMap::from_iter(wanted.clone());
        let topics: Vec<String> = site.saved().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let gone = topics.into_iter().filter(|topic| !retained.contains_key(topic)).map(|topic| (topic, Vec::new()));
        let changed = wanted.into_iter().filter(|(topic, payload)| self.retained.get(topic) != Some(payload));
        publish(gone.chain(changed).map(|(topic, payload)| Message::retained(topic, payload)).collect())?;
        site.save(json!(Vec::from_iter(retained.keys())).to_string());
        self.retained = retained;
        Ok(())
    }

    pub fn event(&self, event: &Event) -> Message {
        let mut fields = payload::fields(event);
        // The recorder keeps every attribute, and these grow with the site.
        fields.retain(|name, _| !["type", "cameras", "sinks", "edges"].contains(&&name[..]));
        fields.insert("event_type".to_owned(), event.body.kind().into());
        fields.insert("message".to_owned(), payload::sentence_with(event, |camera| self.label(camera)).into());
        Message::unretained(format!("{}/event", self.place(Facts::of(event).camera)), payload::bytes(&fields))
    }

    pub fn states(&self, event: &Event) -> Vec<Message> {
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
