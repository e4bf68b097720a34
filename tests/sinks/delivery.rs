//! Cursors, order, retries and filters, which all kinds share.

use crate::peers::log::{cameras, config, linked, one_of_each};
use crate::peers::receiver::{Answer, Receiver, status};
use crate::peers::{eventually, free_port};
use crate::{new_log, send};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

fn switchable(code: u16) -> (Receiver, Arc<AtomicU16>) {
    let code = Arc::new(AtomicU16::new(code));
    let shared = code.clone();
    (Receiver::start(move |_| Answer(shared.load(Relaxed), "Location: /\r\n", String::new())), code)
}

#[test]
fn a_new_sink_starts_at_the_end_and_an_old_one_where_it_was() {
    let (log, port) = (new_log(), free_port());
    let sink = format!("[[sink]]\nkind = 'webhook'\nurl = 'http://127.0.0.1:{port}/424242'");
    log.add(linked("lobby", 1, 0.9));
    let sinks = log.start(&sink);
    log.add(linked("lobby", 2, 0.9));
    eventually("the sink is down", || !sinks.health()[0].up);
    let health = sinks.health().remove(0);
    assert_eq!(health.behind, 1);
    assert!(health.detail.is_some_and(|detail| detail.contains("refused") && !detail.contains("424242")));
    sinks.finish(false).unwrap();

    log.add(linked("lobby", 3, 0.9));
    let receiver = Receiver::on(port, None, |_| status(204));
    log.start(&sink).finish(true).unwrap();
    assert_eq!(receiver.seqs(), [2, 3]);
}

#[test]
fn order_survives_failures_and_reloads_at_random() {
    let chance = Mutex::new(StdRng::seed_from_u64(1));
    let receiver = Receiver::start(move |_| status(if chance.lock().unwrap().random_bool(0.03) { 503 } else { 200 }));
    let (log, mut chance) = (new_log(), StdRng::seed_from_u64(2));
    let sinks = log.start(&receiver.sink("webhook", ""));
    for track in 1..=300 {
        log.add(linked("lobby", track, 0.9));
        if chance.random_bool(0.1) {
            sinks.apply(&config(&receiver.sink("webhook", &format!("token = 't{track}'"))).unwrap(), &cameras());
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    sinks.finish(true).unwrap();
    assert_eq!(receiver.seqs(), Vec::from_iter(1..=300));
}

#[test]
fn a_mistake_in_the_configuration_loses_nothing() {
    let (log, (receiver, code)) = (new_log(), switchable(500));
    let sinks = log.start(&receiver.sink("webhook", ""));
    for (track, wrong) in [301, 401, 404, 429].into_iter().enumerate() {
        code.store(wrong, Relaxed);
        log.add(linked("lobby", track as u64, 0.9));
        eventually("it says why", || {
            sinks.health()[0].detail.as_ref().is_some_and(|why| why.contains(&wrong.to_string()))
        });
        code.store(200, Relaxed);
        eventually("it recovers", || sinks.health()[0].behind == 0 && sinks.health()[0].up);
    }
    assert_eq!(receiver.seqs(), [1, 2, 3, 4]);
}

#[test]
fn a_refused_event_is_reported_and_passed() {
    let receiver = Receiver::start(|request| status(if request.json()["seq"] == 2 { 422 } else { 200 }));
    let health = send(&receiver.sink("webhook", ""), (1..=3).map(|track| linked("lobby", track, 0.9))).remove(0);
    assert_eq!((receiver.seqs(), health.up, health.delivered, health.refused), (vec![1, 3], true, 2, 1));
    assert!(health.detail.unwrap().starts_with("event 2 was refused: it answered 422"));
}

#[test]
fn what_is_erased_while_it_waits_is_never_sent() {
    let log = new_log();
    let (shared, failed) = (log.clone(), AtomicU16::new(0));
    let receiver = Receiver::start(move |request| match request.json()["seq"].as_u64() {
        Some(1) if failed.fetch_add(1, Relaxed) == 0 => {
            shared.erase(1);
            status(503)
        }
        Some(2) => {
            shared.erase(3);
            status(200)
        }
        _ => status(200),
    });
    log.start(&receiver.sink("webhook", "")).finish(false).unwrap();
    (1..=3).for_each(|track| drop(log.add(linked("lobby", track, 0.9))));
    log.start(&receiver.sink("webhook", "")).finish(true).unwrap();
    let types: Vec<_> = receiver.accepted().iter().map(|request| request.json()["type"].clone()).collect();
    assert_eq!(types, ["stream.gap", "person.linked", "stream.gap"]);
}

#[test]
fn a_receiver_that_hangs_delays_neither_others_nor_stopping() {
    let hung = Receiver::start(|_| {
        std::thread::sleep(Duration::from_secs(600));
        status(200)
    });
    let (log, quick) = (new_log(), Receiver::start(|_| status(200)));
    let (sinks, since) =
        (log.start(&(hung.sink("webhook", "name = 'hung'") + &quick.sink("webhook", ""))), Instant::now());
    (1..=20).for_each(|track| drop(log.add(linked("lobby", track, 0.9))));
    eventually("the other has them all", || quick.seqs().len() == 20);
    sinks.apply(&config(&hung.sink("webhook", "name = 'hung'\ntoken = 'new'")).unwrap(), &cameras());
    assert_eq!(sinks.health().iter().map(|sink| (&sink.name[..], sink.behind)).collect::<Vec<_>>(), [("hung", 20)]);
    sinks.finish(false).unwrap();
    assert!(since.elapsed() < Duration::from_secs(9), "something waited for the request's ten seconds");
}

#[test]
fn draining_gives_up_on_a_dead_sink_and_says_so() {
    let (log, (receiver, _)) = (new_log(), switchable(503));
    let sinks = log.start(&receiver.sink("webhook", ""));
    log.add(linked("lobby", 1, 0.9));
    let error = sinks.finish(true).unwrap_err().to_string();
    assert_eq!(error, "sink \"webhook\" is left 1 events behind: it answered 503 Service Unavailable");
}

#[test]
fn filters_choose_by_type_camera_confidence_and_age() {
    let (log, receiver, hour) = (new_log(), Receiver::start(|_| status(200)), Duration::from_secs(3600));
    let filter = "types = ['person.*']\ncameras = ['lobby']\nmin_confidence = 0.8\nmax_age_seconds = 600";
    let sinks = log.start(&receiver.sink("webhook", filter));
    log.add(json!({ "type": "camera.up", "camera": "lobby" }));
    log.add(linked("dock", 1, 0.9));
    log.add(linked("lobby", 2, 0.7));
    log.add_aged(linked("lobby", 3, 0.9), hour);
    let wanted =
        [log.add(linked("lobby", 4, 0.8)), log.add_aged(json!({ "type": "person.erased", "person": 1 }), hour)];
    sinks.finish(true).unwrap();
    assert_eq!(receiver.seqs(), wanted.map(|event| event.seq));
}

#[test]
fn an_alarm_sink_takes_only_fresh_links_corrections_and_health() {
    let (log, receiver) = (new_log(), Receiver::start(|_| status(200)));
    let sinks = log.start(&receiver.sink("milestone", ""));
    log.add_aged(linked("lobby", 1, 0.9), Duration::from_secs(600));
    one_of_each("lobby").into_iter().for_each(|body| drop(log.add(body)));
    sinks.finish(true).unwrap();
    let accepted = receiver.accepted();
    let types: Vec<_> =
        accepted.iter().filter_map(|request| request.body.split("<Message>reidd ").nth(1)?.split('<').next()).collect();
    assert_eq!(
        types,
        ["camera.up", "camera.down", "person.linked", "person.corrected", "person.merged", "health.changed"]
    );
}
