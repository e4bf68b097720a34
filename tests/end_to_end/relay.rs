//! Edges and a linker, through a real NATS server.

use crate::counting::layout;
use crate::fixtures::{Folder, assert_well_formed};
use crate::peers::{certificate, eventually, free_port};
use crate::support::process::{Running, links_cameras};
use reidd_core::synthetic::Crowd;
use reidd_net::relay::simulation::SimulatedEdge;
use rustix::process::Signal;
use serde_json::Value;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

const START: &str = "start_time = 2027-01-04T08:00:00Z\n";

/// Dropping it kills it. `REIDD_NATS_SERVER` names another build than Debian's.
fn broker(folder: &Folder, port: u16, options: &str) -> Running {
    let mut command = Command::new(std::env::var_os("REIDD_NATS_SERVER").unwrap_or("/usr/sbin/nats-server".into()));
    command.args(format!("-a 127.0.0.1 -p {port} -js -sd broker {options}").split_whitespace());
    let running = Running::start(command.current_dir(folder.path(".")).stderr(Stdio::null()));
    eventually("the broker listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    running
}

fn count(events: &[Value], kind: &str) -> usize {
    events.iter().filter(|event| event["type"] == kind).count()
}

#[test]
fn two_edges_give_the_tracks_and_totals_of_one_process_and_leave_nothing_in_the_broker() {
    let folder = Folder::new();
    let port = free_port();
    let cameras = folder.two_views(100);
    let cameras =
        [(&cameras[0], "west"), (&cameras[1], "east")].map(|(camera, name)| format!("{camera}{START}{}", layout(name)));
    folder.write("cams.toml", cameras.concat());
    folder.run("--cameras cams.toml --mot-out single --state whole").lines();

    certificate(&folder.path("."));
    let _broker = broker(&folder, port, "--user edge --pass p@ss --tls --tlscert cert.pem --tlskey key.pem");
    let nats = format!("--nats nats://edge:p%40ss@127.0.0.1:{port} --nats-ca cert.pem");
    let refused = folder.run(&format!("link {}", nats.replace("p%40ss", "424242")));
    refused.assert_fails(1, "refused the login");
    assert!(!refused.log.contains("424242"));

    let edges = [("west", &cameras[0]), ("east", &cameras[1])].map(|(name, camera)| {
        folder.write(&format!("{name}.toml"), camera);
        format!("edge --cameras {name}.toml {nats}")
    });
    for edge in edges.iter() {
        folder.run(edge).lines();
    }
    assert!(folder.holds("broker", b"JFIF"));
    let mut linker = folder.start(&format!("link {nats} --state state --mot-out split"));
    let mut ended = 0;
    linker.until(|event| {
        ended += usize::from(event["reason"] == "ended");
        ended == 2
    });
    eventually("the broker has erased what was stored", || !folder.holds("broker", b"JFIF"));
    folder.run(&format!("link {nats}")).assert_fails(1, "has a linker already");
    assert!(linker.stop().success() && linker.events.iter().any(links_cameras));
    assert_well_formed(&linker.events);
    folder.assert_report_counts(&linker.events);
    // The linker numbers the cameras as their edges join, and so may list them in another order.
    let [split, whole] = ["state", "whole"].map(|state| folder.report(&format!("--state {state}")));
    assert_eq!(BTreeSet::from_iter(split.lines()), BTreeSet::from_iter(whole.lines()));
    let boxes = |file: &str| {
        let text = folder.read(file);
        let mut rows: Vec<_> =
            text.lines().map(|row| row.splitn(3, ',').step_by(2).collect::<Vec<_>>().join(",")).collect();
        rows.sort();
        (rows, text.lines().map(|row| row.split(',').nth(1).unwrap().to_owned()).collect::<BTreeSet<_>>().len())
    };
    for name in ["west", "east"] {
        assert_eq!(boxes(&format!("split/{name}.txt")), boxes(&format!("single/{name}.txt")));
    }
}

#[test]
fn an_edge_that_cannot_reach_the_broker_spools_until_told_to_forget() {
    let folder = Folder::new();
    folder.write("cams.toml", &folder.two_views(30)[0]);
    let mut edge = folder.start("edge --cameras cams.toml --nats nats://127.0.0.1:1 --state edge");
    eventually("a thumbnail is spooled", || folder.holds("edge", b"JFIF"));
    assert!(edge.stop().success());
    folder.run("forget --person 1 --state edge").assert_fails(1, "only the linker");
    assert_eq!(folder.run("forget --to 1d --state edge").lines()[0]["spooled_sightings"], 0);
    assert!(folder.run("forget --all --state edge").lines()[0]["spooled_sightings"].as_u64() > Some(0));
    assert!(!folder.holds("edge", b"JFIF"));
}

#[test]
fn killing_the_broker_the_linker_and_an_edge_loses_nothing_and_doubles_nothing() {
    let folder = Folder::new();
    let port = free_port();
    let nats = format!("nats://127.0.0.1:{port}");
    let mut printed = Vec::new();
    let link = || folder.start(&format!("link --nats {nats} --state state"));
    let mut server = broker(&folder, port, "");
    let mut linker = link();
    let hours_ahead = 3.0 * 3600.0;
    let embedder = reidd_vision::Embedder::built_in_fingerprint().unwrap();
    let start = || SimulatedEdge::start(&folder.path("edge"), &nats, "north", &embedder, 40, hours_ahead).unwrap();
    let mut edge = start();
    let mut crowd = Crowd::new(1, 40, 1.0);
    for victim in ["broker", "linker", "edge", "linker", "broker"] {
        edge.play(&mut crowd, 1.0).unwrap();
        match victim {
            "broker" => {
                drop(server);
                edge.play(&mut crowd, 1.0).unwrap();
                server = broker(&folder, port, "");
            }
            "linker" => {
                linker.until(|event| event["type"] == "track.ended");
                edge.play(&mut crowd, 0.3).unwrap();
                linker.end(Signal::KILL);
                printed.append(&mut linker.events);
                edge.play(&mut crowd, 1.0).unwrap();
                linker = link();
            }
            _ => {
                edge.crash();
                crowd.lose_tracks();
                edge = start();
            }
        }
    }
    edge.play(&mut crowd, 1.0).unwrap();

    folder.write("twin.toml", "[[camera]]\nname = \"north-7\"\nurl = \"rtsp://127.0.0.1:1/\"\n");
    linker.until(|event| event["type"] == "track.ended");
    folder
        .run(&format!("edge --cameras twin.toml --nats {nats}"))
        .assert_fails(2, "\"north-7\" is taken by edge \"north\"");
    edge.finish().unwrap();
    eventually("every camera is done", || {
        folder.logged().iter().filter(|event| event["reason"] == "stopped").count() == 40
    });
    assert!(linker.stop().success());
    printed.append(&mut linker.events);
    printed.dedup();
    assert!(printed == folder.logged());
    assert_well_formed(&printed);
    assert_eq!(count(&printed, "track.started") as u64, crowd.tracks);
    let now = jiff::Timestamp::now();
    assert!(printed.iter().all(|event| event["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() < now));
}

fn simulated_edge(folder: &Folder, state: &str, nats: &str, name: &str) -> SimulatedEdge {
    let embedder = reidd_vision::Embedder::built_in_fingerprint().unwrap();
    SimulatedEdge::start(&folder.path(state), nats, name, &embedder, 10, 0.0).unwrap()
}

#[test]
fn what_a_broker_acknowledged_and_then_lost_is_sent_again_and_leaves_the_spool_once_stored() {
    let folder = Folder::new();
    let port = free_port();
    let nats = format!("nats://127.0.0.1:{port}");
    let server = broker(&folder, port, "");
    let mut edge = simulated_edge(&folder, "edge", &nats, "north");
    let mut crowd = Crowd::new(1, 10, 0.5);
    edge.play(&mut crowd, 2.0).unwrap();
    eventually("the broker has some", || folder.holds("broker", b"north-7"));
    drop(server);
    std::fs::remove_dir_all(folder.path("broker")).unwrap();
    edge.play(&mut crowd, 0.5).unwrap();

    let _server = broker(&folder, port, "");
    let mut linker = folder.start(&format!("link --nats {nats} --state state"));
    let mut started = 0;
    linker.until(|event| {
        started += u64::from(event["type"] == "track.started");
        started == crowd.tracks
    });
    eventually("the spool is empty", || !folder.holds("edge/spool", b"north-7"));
    edge.finish().unwrap();
}

#[test]
fn an_edge_that_starts_from_a_copy_of_anothers_state_is_refused_by_name() {
    let folder = Folder::new();
    let port = free_port();
    let nats = format!("nats://127.0.0.1:{port}");
    let _server = broker(&folder, port, "");
    let mut linker = folder.start(&format!("link --nats {nats} --state state"));
    for state in ["first", "copy"] {
        std::fs::create_dir(folder.path(state)).unwrap();
        folder.write(&format!("{state}/edge"), "0123 7\n");
    }
    let _first = simulated_edge(&folder, "first", &nats, "north");
    linker.until(|event| event["type"] == "camera.up");
    folder.write("copy.toml", "[[camera]]\nname = \"gate\"\nurl = \"rtsp://127.0.0.1:1/\"\n");
    let refusal = "is refused: its state folder is a copy of edge \"north\"'s";
    folder.run(&format!("edge --cameras copy.toml --nats {nats} --state copy --name south")).assert_fails(2, refusal);
    linker.until(|event| event["problems"].to_string().contains("is a copy of"));
}

#[test]
fn a_stream_that_denies_removals_is_a_named_problem_and_linking_goes_on() {
    let folder = Folder::new();
    let port = free_port();
    let nats = format!("nats://127.0.0.1:{port}");
    let _server = broker(&folder, port, "");
    let mut client = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    let config = r#"{"name":"reidd","subjects":["reidd.reports"],"deny_delete":true,"deny_purge":true}"#;
    write!(
        client,
        "CONNECT {{}}\r\nSUB answer 1\r\nPUB $JS.API.STREAM.CREATE.reidd answer {}\r\n{config}\r\n",
        config.len()
    )
    .unwrap();
    let mut lines = BufReader::new(client.try_clone().unwrap()).lines().map(Result::unwrap);
    assert!(!lines.find(|line| line.contains("stream_create_response")).unwrap().contains("error"));
    // More than the linker may hold unacknowledged.
    client.write_all("PUB reidd.reports 1\r\n?\r\n".repeat(2500).as_bytes()).unwrap();
    client.write_all(b"PING\r\n").unwrap();
    lines.find(|line| line == "PONG").unwrap();

    let mut linker = folder.start(&format!("link --nats {nats} --state state"));
    linker.until(|event| event["problems"].to_string().contains("denies purges or deletes"));
    let _edge = simulated_edge(&folder, "edge", &nats, "north");
    linker.until(|event| event["type"] == "camera.up");
}
