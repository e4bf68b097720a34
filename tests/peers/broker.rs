//! Mosquitto, and a subscriber to everything on it.

use super::{PATIENCE, certificate, eventually, free_port};
use rumqttc::{Client, Connection, Event, MqttOptions, Packet, QoS};
use serde_json::Value;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// Open to all on `port`. On `tls_port` it wants TLS, the user `reidd` and the password `424242`.
pub struct Broker {
    pub port: u16,
    pub tls_port: u16,
    pub folder: TempDir,
    process: Option<Child>,
}

pub struct Subscriber(Client, Connection);

impl Broker {
    pub fn start() -> Self {
        let port = free_port();
        let tls_port = free_port();
        let folder = tempfile::tempdir().unwrap();
        certificate(folder.path());
        let users = Command::new("mosquitto_passwd")
            .args(["-c", "-b", "users", "reidd", "424242"])
            .current_dir(&folder)
            .status();
        assert!(users.expect("scripts/setup installs mosquitto").success());
        let config = format!(
            "user root\nper_listener_settings true\nmax_queued_messages 0\nlistener {port} 127.0.0.1\nallow_anonymous true\n\
             listener {tls_port} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\npassword_file users\n"
        );
        std::fs::write(folder.path().join("mosquitto.conf"), config).unwrap();
        let mut broker = Self { port, tls_port, folder, process: None };
        broker.resume();
        broker
    }

    pub fn resume(&mut self) {
        let mut command = Command::new("/usr/sbin/mosquitto");
        self.process = Some(
            command.args(["-c", "mosquitto.conf"]).current_dir(&self.folder).stderr(Stdio::null()).spawn().unwrap(),
        );
        eventually("Mosquitto listens", || TcpStream::connect(("127.0.0.1", self.tls_port)).is_ok());
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    pub fn sink(&self, more: &str) -> String {
        format!("[[sink]]\nkind = 'mqtt'\nurl = 'mqtt://127.0.0.1:{}'\n{more}\n", self.port)
    }

    pub fn subscribe(&self, filter: &str) -> Subscriber {
        let (client, connection) =
            Client::new(MqttOptions::new(format!("test{}", free_port()), "127.0.0.1", self.port), 4);
        let mut subscriber = Subscriber(client, connection);
        subscriber.0.subscribe(filter, QoS::AtMostOnce).unwrap();
        while !matches!(subscriber.packet(), Event::Incoming(Packet::SubAck(_))) {}
        subscriber
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Subscriber {
    fn packet(&mut self) -> Event {
        self.1.recv_timeout(PATIENCE).expect("a message comes").expect("the broker is up")
    }

    /// The next message's topic, and its payload as JSON or else as a string.
    pub fn message(&mut self) -> (String, Value) {
        let since = std::time::Instant::now();
        loop {
            assert!(since.elapsed() < PATIENCE, "no message comes");
            if let Event::Incoming(Packet::Publish(message)) = self.packet() {
                let text = String::from_utf8_lossy(&message.payload);
                return (message.topic, serde_json::from_str(&text).unwrap_or(text.into()));
            }
        }
    }
}
