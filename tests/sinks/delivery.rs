//! Cursors, order, retries and filters, which all kinds share.

use crate::new_log;
use crate::peers::log::{cameras, config, linked, one_of_each};
use crate::peers::receiver::{Answer, Receiver, status};
use crate::peers::{eventually, free_port};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reidd_site::{Log, SinkNote};
use serde_json::json;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

fn switchable(code: u16) -> (Receiver, Arc<AtomicU16>) {
    let code = Arc::new(AtomicU16::new(code));
    let shared = code.clone();
    (Receiver::start(move |_| Answer(shared.load(Relaxed), "Location: /\r\n", String::new())), code)
}

#[test]
fn a_new_sink_starts_at_the_end_and_an_old_one_where_it_was() {
    let log = new_log();
    let port = free_port();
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
    let log = new_log();
    let mut chance = StdRng::seed_from_u64(2);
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
    let log = new_log();
    let (receiver, code) = switchable(500);
    let sinks = log.start(&receiver.sink("webhook", ""));
    for (track, wrong) in [301, 400, 401, 404, 429].into_iter().enumerate() {
        code.store(wrong, Relaxed);
        log.add(linked("lobby", track as u64, 0.9));
        eventually("it says why", || {
            sinks.health()[0].detail.as_ref().is_some_and(|why| why.contains(&wrong.to_string()))
        });
        code.store(200, Relaxed);
        eventually("it recovers", || sinks.health()[0].behind == 0 && sinks.health()[0].up);
    }
    assert_eq!(receiver.seqs(), [1, 2, 3, 4, 5]);
}

#[test]
fn a_run_of_refusals_is_an_outage_and_loses_nothing() {
    let log = new_log();
    let (receiver, code) = switchable(400);
    let sinks = log.start(&receiver.sink("webhook", ""));
    for track in 1..=20 {
        log.add(linked("lobby", track, 0.9));
    }
    log.add(json!({ "type": "person.erased", "person": 1 }));
    eventually("it is down", || !sinks.health()[0].up);
    let health = sinks.health().remove(0);
    assert_eq!((health.behind, health.refused), (21, 0));
    assert_eq!(health.detail.unwrap(), "event 1 waits: it answered 400 Bad Request");
    code.store(200, Relaxed);
    sinks.finish(true).unwrap();
    let mut seqs = receiver.seqs();
    seqs.sort_unstable();
    assert_eq!(seqs, Vec::from_iter(1..=21));
}

#[test]
fn events_refused_while_later_ones_are_taken_are_set_aside_and_can_be_sent_again_after_a_restart() {
    let is_mended = Arc::new(AtomicBool::new(false));
    let shared = is_mended.clone();
    let receiver = Receiver::start(move |request| {
        let is_disliked = request.json()["camera"] == "dock" && !shared.load(Relaxed);
        status(if is_disliked { 422 } else { 200 })
    });
    let log = new_log();
    let sink = receiver.sink("webhook", "");
    let sinks = log.start(&sink);
    for camera in ["lobby", "dock", "dock", "dock", "lobby"] {
        log.add(linked(camera, 1, 0.9));
    }
    eventually("it has gone on", || sinks.health()[0].behind == 0 && sinks.health()[0].up);
    let health = sinks.health().remove(0);
    assert_eq!((receiver.seqs(), health.delivered, health.refused, health.set_aside), (vec![1, 5], 2, 3, 3));
    assert!(health.detail.unwrap().starts_with("event 4 was refused: it answered 422"));
    sinks.finish(true).unwrap();

    let sinks = log.start(&sink);
    let request = SinkNote::Resend.key("webhook");
    let resend = || {
        log.set_note(&request, "true".to_owned());
        eventually("it has tried them", || log.note(&request).is_none());
        sinks.health()[0].set_aside
    };
    log.erase(3);
    assert_eq!(resend(), 2);
    is_mended.store(true, Relaxed);
    assert_eq!((resend(), receiver.seqs()), (0, vec![1, 5, 2, 4]));
    sinks.finish(true).unwrap();
}

#[test]
fn what_is_erased_while_it_waits_is_never_sent() {
    let log = new_log();
    let shared = log.clone();
    let failed = AtomicU16::new(0);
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
    for track in 1..=3 {
        log.add(linked("lobby", track, 0.9));
    }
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
    let log = new_log();
    let quick = Receiver::start(|_| status(200));
    let sinks = log.start(&(hung.sink("webhook", "name = 'hung'") + &quick.sink("webhook", "")));
    let since = Instant::now();
    for track in 1..=20 {
        log.add(linked("lobby", track, 0.9));
    }
    eventually("the other has them all", || quick.seqs().len() == 20);
    sinks.apply(&config(&hung.sink("webhook", "name = 'hung'\ntoken = 'new'")).unwrap(), &cameras());
    assert_eq!(sinks.health().iter().map(|sink| (&sink.name[..], sink.behind)).collect::<Vec<_>>(), [("hung", 20)]);
    sinks.finish(false).unwrap();
    assert!(since.elapsed() < Duration::from_secs(9), "something waited for the request's ten seconds");
}

#[test]
fn draining_gives_up_on_a_dead_sink_and_says_so() {
    let log = new_log();
    let (receiver, _) = switchable(503);
    let sinks = log.start(&receiver.sink("webhook", ""));
    log.add(linked("lobby", 1, 0.9));
    let error = sinks.finish(true).unwrap_err().to_string();
    assert_eq!(error, "sink \"webhook\" is left 1 events behind: it answered 503 Service Unavailable");
}

#[test]
fn filters_choose_by_type_camera_confidence_and_age() {
    let log = new_log();
    let receiver = Receiver::start(|_| status(200));
    let hour = Duration::from_secs(3600);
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
fn an_alarm_sink_takes_only_fresh_links_corrections_health_and_alerts() {
    let log = new_log();
    let receiver = Receiver::start(|_| status(200));
    let sinks = log.start(&receiver.sink("milestone", ""));
    log.add_aged(linked("lobby", 1, 0.9), Duration::from_secs(600));
    for body in one_of_each("lobby") {
        log.add(body);
    }
    sinks.finish(true).unwrap();
    let accepted = receiver.accepted();
    let types: Vec<_> =
        accepted.iter().filter_map(|request| request.body.split("<Message>reidd ").nth(1)?.split('<').next()).collect();
    assert_eq!(
        types,
        [
            "camera.up",
            "camera.down",
            "person.linked",
            "person.corrected",
            "person.merged",
            "health.changed",
            "watch.matched"
        ]
    );
}
