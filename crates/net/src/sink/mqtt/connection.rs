//! A connection to a broker, driven by the thread that publishes.

use crate::sink::destination::{Failure, Outcome};
use rumqttc::{Client, ConnectionError, Event, MqttOptions, Outgoing, Packet, QoS, RecvTimeoutError};
use std::fmt::Display;
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(10);
const QUEUE: usize = 512;
/// How often an idle connection is looked at, and for how long.
const IDLE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(1);

pub struct Message {
    topic: String,
    payload: Vec<u8>,
    retain: bool,
}

impl Message {
    pub fn unretained(topic: String, payload: Vec<u8>) -> Self {
        Self { topic, payload, retain: false }
    }

    pub fn retained(topic: String, payload: impl Into<Vec<u8>>) -> Self {
        Self { topic, payload: payload.into(), retain: true }
    }
}

pub struct Connection {
    client: Client,
    link: rumqttc::Connection,
    heard: Instant,
}

impl Connection {
    pub fn open(options: MqttOptions) -> Outcome<Self> {
        let (client, mut link) = Client::new(options, QUEUE);
        link.eventloop.network_options.set_tcp_nodelay(true);
        let mut connection = Self { client, link, heard: Instant::now() };
        connection.wait_for(|event| matches!(event, Event::Incoming(Packet::ConnAck(_))))?;
        Ok(connection)
    }

    /// Returns once the broker has acknowledged them all.
    pub fn publish(&mut self, messages: Vec<Message>) -> Outcome {
        let acknowledged = |event: &Event| matches!(event, Event::Incoming(Packet::PubAck(_)));
        let mut owed = 0;
        for Message { topic, payload, retain } in messages {
            if owed == QUEUE {
                self.wait_for(acknowledged)?;
                owed -= 1;
            }
            self.client.try_publish(topic, QoS::AtLeastOnce, retain, payload).map_err(|error| self.failure(error))?;
            owed += 1;
        }
        (0..owed).try_for_each(|_| self.wait_for(acknowledged))
    }

    pub fn keep_alive(&mut self) -> Outcome {
        if self.heard.elapsed() > IDLE {
            while self.next(POLL)?.is_some() {}
        }
        Ok(())
    }

    /// So that the broker discards the last will.
    pub fn close(mut self) -> Outcome {
        self.client.try_disconnect().map_err(|error| self.failure(error))?;
        self.wait_for(|event| *event == Event::Outgoing(Outgoing::Disconnect))
    }

    fn wait_for(&mut self, wanted: impl Fn(&Event) -> bool) -> Outcome {
        let since = Instant::now();
        while let Some(event) = self.next(TIMEOUT.saturating_sub(since.elapsed()))? {
            if wanted(&event) {
                return Ok(());
            }
        }
        Err(self.failure(format!("no answer in {} seconds", TIMEOUT.as_secs())))
    }

    fn next(&mut self, timeout: Duration) -> Outcome<Option<Event>> {
        let next = self.link.recv_timeout(timeout);
        self.heard = Instant::now();
        match next {
            Ok(Ok(event)) => Ok(Some(event)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Ok(Err(ConnectionError::ConnectionRefused(code))) => {
                Err(self.failure(format!("it refused the connection ({code:?}); check user and password")))
            }
            Ok(Err(ConnectionError::Io(error))) => Err(self.failure(error)),
            Ok(Err(error)) => Err(self.failure(error)),
            Err(RecvTimeoutError::Disconnected) => Err(self.failure("the connection is closed")),
        }
    }

    fn failure(&self, why: impl Display) -> Failure {
        let (host, port) = self.link.eventloop.mqtt_options.broker_address();
        Failure::Transient(format!("cannot reach {host}:{port}: {why}"))
    }
}
