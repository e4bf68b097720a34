//! MQTT 3.1.1 at quality of service 1.

mod connection;
mod home_assistant;
mod onvif;

use super::destination::{Destination, Outcome, SiteAccess};
use super::payload::{self, Facts};
use crate::sink::{Format, Sink};
use crate::tls;
use anyhow::Result;
use connection::{Connection, Message};
use home_assistant::HomeAssistant;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reidd_core::domain::Secret;
use reidd_site::wire::Event;
use rumqttc::{LastWill, MqttOptions, QoS, Transport};
use std::time::Duration;

/// Events sent before waiting for the broker to acknowledge them.
const IN_FLIGHT: usize = 256;
const KEEP_ALIVE: Duration = Duration::from_secs(20);
const MAX_PACKET_BYTES: usize = 16 << 20;

pub struct Mqtt<'a> {
    sink: &'a Sink,
    format: Format,
    topic: &'a str,
    home_assistant: Option<HomeAssistant<'a>>,
    options: MqttOptions,
    connection: Option<Connection>,
}

/// One level of a topic. What would split it, match others or be refused by a broker is percent-encoded.
fn level(name: &str) -> String {
    let encode = |c: char| match c {
        ' ' | '-' | '_' | '.' | ':' => c.to_string(),
        _ if c.is_alphanumeric() => c.to_string(),
        _ => utf8_percent_encode(&c.to_string(), NON_ALPHANUMERIC).to_string(),
    };
    name.chars().map(encode).collect()
}

fn status_topic(topic: &str) -> String {
    format!("{topic}/status")
}

impl<'a> Mqtt<'a> {
    pub fn new(
        sink: &'a Sink,
        site: &str,
        cameras: &'a [String],
        format: Format,
        topic: &'a str,
        discovery_topic: &'a str,
    ) -> Result<Self> {
        // Brokers need take no more than 23 letters and digits, and drop the older of two clients with one id.
        let id = payload::uuid_of(&format!("{site}/{}", sink.name)).simple().to_string();
        let endpoint = &sink.endpoint;
        let mut options = MqttOptions::new(format!("reidd{}", &id[..18]), &endpoint.host, endpoint.port);
        options.set_keep_alive(KEEP_ALIVE).set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
        options.set_inflight(2 * IN_FLIGHT as u16);
        if let Some((user, Secret(password))) = &endpoint.login {
            options.set_credentials(user, password);
        }
        if endpoint.tls {
            options.set_transport(Transport::tls_with_config(tls::client_config(endpoint.ca_file.as_deref())?.into()));
        }
        let home_assistant =
            (format == Format::HomeAssistant).then(|| HomeAssistant::new(sink, cameras, topic, discovery_topic));
        Ok(Self { sink, format, topic, home_assistant, options, connection: None })
    }

    fn messages(&self, event: &Event) -> Vec<Message> {
        let camera = Facts::of(event).camera.map(|camera| self.sink.camera_id(camera));
        let plain = |payload| {
            let place = camera.map(|camera| format!("/{}", level(camera))).unwrap_or_default();
            vec![Message::unretained(format!("{}/events/{}{place}", self.topic, event.body.kind()), payload)]
        };
        match self.format {
            Format::Json => plain(payload::bytes(event)),
            Format::CloudEvents => plain(payload::cloud_event(event)),
            Format::Onvif => onvif::messages(self.topic, camera, event),
            Format::HomeAssistant => self.home_assistant.iter().map(|home| home.event(event)).collect(),
        }
    }

    /// A connection that fails is dropped with whatever it holds, and `prepare` makes another.
    fn publish(&mut self, messages: Vec<Message>) -> Outcome {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        connection.publish(messages)?;
        self.connection = Some(connection);
        Ok(())
    }

    fn refresh(&mut self, site: &dyn SiteAccess) -> Outcome {
        let Some(mut home) = self.home_assistant.take() else { return Ok(()) };
        let outcome = home.refresh(site, |messages| self.publish(messages));
        self.home_assistant = Some(home);
        outcome
    }

    fn connect(&self) -> Outcome<Connection> {
        let mut options = self.options.clone();
        options.set_last_will(LastWill::new(status_topic(self.topic), "offline", QoS::AtLeastOnce, true));
        Connection::open(options)
    }
}

impl Destination for Mqtt<'_> {
    fn batch(&self) -> usize {
        IN_FLIGHT
    }

    fn prepare(&mut self, site: &dyn SiteAccess) -> Outcome {
        let is_new = self.connection.is_none();
        if let Some(connection) = &mut self.connection {
            connection.keep_alive().inspect_err(|_| self.connection = None)?;
        } else if let Some(home) = &mut self.home_assistant {
            home.start_afresh();
        }
        if self.home_assistant.as_ref().is_some_and(HomeAssistant::is_due) {
            self.refresh(site)?;
        }
        if is_new { self.publish(vec![Message::retained(status_topic(self.topic), "online")]) } else { Ok(()) }
    }

    fn observe(&mut self, event: &Event, _: &dyn SiteAccess) -> Outcome {
        match &self.home_assistant {
            Some(home) => self.publish(home.states(event)),
            None => Ok(()),
        }
    }

    fn deliver(&mut self, events: &[&Event], _: &dyn SiteAccess) -> Outcome {
        self.publish(events.iter().flat_map(|event| self.messages(event)).collect())
    }

    fn close(&mut self, site: &dyn SiteAccess) -> Outcome {
        if self.connection.is_some() {
            self.refresh(site)?;
        }
        let Some(mut connection) = self.connection.take() else { return Ok(()) };
        connection.publish(vec![Message::retained(status_topic(self.topic), "offline")])?;
        connection.close()
    }

    fn check(&mut self) -> Outcome<String> {
        Connection::open(self.options.clone())?.close().map(|()| "accepts the connection".to_owned())
    }
}
