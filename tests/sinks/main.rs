//! Each kind of sink, from its configuration to what arrives.

mod config;
mod delivery;
mod mqtt;
#[path = "../peers/mod.rs"]
mod peers;
mod vms;
mod webhook;

use peers::log::{self, MemoryLog};
use std::sync::Arc;

fn new_log() -> Arc<MemoryLog> {
    Arc::default()
}

/// Runs `sinks` until they have dealt with `events`.
fn send(sinks: &str, events: impl IntoIterator<Item = serde_json::Value>) -> Vec<reidd_site::wire::SinkHealth> {
    let log = new_log();
    let sinks = log.start(sinks);
    for body in events {
        log.add(body);
    }
    peers::eventually("the sinks catch up", || sinks.health().iter().all(|sink| sink.behind == 0));
    let health = sinks.health();
    sinks.finish(true).unwrap();
    health
}

fn check(sink: &str) -> Result<String, String> {
    reidd_net::sink::check(&log::config(sink)?[0], &log::cameras()).map_err(|error| format!("{error:#}"))
}

#[test]
fn the_published_schema_is_that_of_the_events() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/events.schema.json");
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    let schema =
        serde_json::to_string_pretty(&generator.into_root_schema_for::<reidd_site::wire::Event>()).unwrap() + "\n";
    if std::env::var_os("REIDD_WRITE_SCHEMA").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == schema,
        "run this test with REIDD_WRITE_SCHEMA=1 to update {path}"
    );
}
