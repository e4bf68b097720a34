//! How many events a second each kind of sink passes to a receiver on loopback: `cargo run --release --example sink_rate`.

#[path = "../tests/peers/mod.rs"]
mod peers;

use peers::broker::Broker;
use peers::log::{MemoryLog, ended, linked};
use peers::receiver::{Receiver, status};
use peers::vms::{self, LOGIN};
use std::sync::Arc;
use std::time::Instant;

const EVENTS: u32 = 10_000;

fn main() -> anyhow::Result<()> {
    let broker = Broker::start();
    let http = |kind, more| Receiver::start(|_| status(200)).sink(kind, more);
    let sinks = [
        ("webhook, signed", http("webhook", "secret = 'key'")),
        ("webhook, CloudEvents", http("webhook", "secret = 'key'\nformat = 'cloudevents'")),
        ("MQTT", broker.sink("")),
        ("MQTT, ONVIF", broker.sink("format = 'onvif'")),
        ("MQTT, Home Assistant", broker.sink("format = 'homeassistant'")),
        ("Milestone", http("milestone", "")),
        ("Nx Witness", vms::nx(usize::MAX).sink("nx", LOGIN)),
        ("Frigate", vms::frigate().sink("frigate", LOGIN)),
    ];
    for (name, sink) in sinks {
        let log = Arc::<MemoryLog>::default();
        let sink = sink + "types = ['*']\nmax_age_seconds = inf";
        log.start(&sink).finish(false)?;
        for track in 0..u64::from(EVENTS / 2) {
            log.add(linked("lobby", track, 0.9));
            log.add(ended("lobby", track));
        }
        let since = Instant::now();
        let sinks = log.start(&sink);
        peers::eventually("all are delivered", || sinks.health()[0].behind == 0);
        println!("{name:22}{:7.0} events/s", f64::from(EVENTS) / since.elapsed().as_secs_f64());
        anyhow::ensure!(sinks.health()[0].detail.is_none(), "{:?}", sinks.health());
        sinks.finish(false)?;
    }
    Ok(())
}
