//! Sinks in the running daemon.

use crate::fixtures::Folder;
use crate::peers::receiver::{Receiver, status};
use crate::peers::{eventually, free_port};
use crate::support::footage::{self, H264, WEST};
use crate::support::server::Server;
use std::time::Duration;

/// `REIDD_OUTAGE_SECONDS=600` makes it a long outage.
#[test]
fn a_webhook_that_is_down_across_a_restart_then_gets_every_event_in_order() {
    let outage = std::env::var("REIDD_OUTAGE_SECONDS").map_or(2, |seconds| seconds.parse().unwrap());
    let folder = Folder::new();
    let port = free_port();
    let server = Server::start(0, &[("west", footage::camera(WEST))], None);
    folder.write(
        "cams.toml",
        format!("{}[[sink]]\nkind = 'webhook'\nurl = 'http://127.0.0.1:{port}'", server.camera("west")),
    );
    let [mut first, mut second] = [true, false].map(|stops| {
        let mut running = folder.start("--cameras cams.toml --state state --listen off");
        running.until(|event| event["type"] == "track.started");
        std::thread::sleep(Duration::from_secs(outage) / 2);
        assert!(!stops || running.stop().success());
        running
    });
    let receiver = Receiver::on(port, None, |_| status(200));
    let back = jiff::Timestamp::now();
    second.until(|event| event["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > back);
    first.events.append(&mut second.events);
    eventually("it has caught up", || receiver.accepted().len() >= first.events.len());
    let got: Vec<_> = receiver.accepted().iter().map(|request| request.json()).collect();
    assert_eq!(got[..first.events.len()], first.events);
    assert!(receiver.seqs().into_iter().zip(1..).all(|(seq, expected)| seq == expected));
    println!("{} events after {outage} seconds", first.events.len());
}

#[test]
fn files_deliver_everything_before_they_exit_and_check_tries_each_sink() {
    let folder = Folder::new();
    let receiver = Receiver::start(|_| status(200));
    folder.record("west.mp4", 20, &format!("{WEST} ! {H264} ! mp4mux"));
    let config = format!("[[camera]]\nname = 'west'\nurl = 'west.mp4'\n{}", receiver.sink("webhook", ""));
    folder.write("cams.toml", &config);
    let printed = folder.run("--cameras cams.toml").lines();
    assert_eq!(receiver.accepted().iter().map(|request| request.json()).collect::<Vec<_>>(), printed);

    folder.write("cams.toml", format!("{config}[[sink]]\nkind = 'mqtt'\nurl = 'mqtt://127.0.0.1:{}'", free_port()));
    let outcome = folder.run("check --cameras cams.toml");
    outcome.assert_fails(1, "1 of 2 sinks cannot be used");
    assert!(
        outcome.out.contains("sink webhook: answered a heartbeat with 200 OK\nsink mqtt: cannot reach"),
        "{}",
        outcome.out
    );
}
