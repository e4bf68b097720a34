use crate::peers::log::{ended, linked, matched};
use crate::peers::receiver::{Answer, Receiver, status};
use crate::peers::vms::{self, FrigateState, LOGIN};
use crate::peers::{AWKWARD, eventually};
use crate::{check, new_log, send};
use serde_json::json;
use std::sync::{Arc, Mutex};

const GUID: &str = "0a1b2c3d-0000-4000-8000-00000000d0c4";

#[test]
fn milestone_gets_escaped_xml_that_names_cameras_its_way() {
    let receiver = Receiver::start(|_| status(200));
    let ids = format!("camera_ids = {{ dock = '{GUID}', lobby = '192.0.2.10' }}");
    send(&receiver.sink("milestone", &ids), [AWKWARD, "lobby", "dock"].map(|camera| linked(camera, 2, 0.9)));
    let documents: Vec<_> = receiver.accepted().into_iter().map(|request| request.body).collect();
    let sources =
        ["<Name>&lt;script&gt;&amp;&quot;#+/|</Name>", "<Name>192.0.2.10</Name>", &format!("<FQID><ObjectId>{GUID}<")];
    assert_eq!(documents.len(), 3);
    for (document, source) in documents.iter().zip(sources) {
        let parts = [
            &format!("<Message>reidd person.linked</Message><CustomTag>person 7</CustomTag><Source>{source}"),
            "<Top>0.2000</Top><Left>0.1000</Left><Bottom>0.6000</Bottom><Right>0.4000</Right>",
            &format!("<Reference><FQID><ObjectId>{GUID}<"),
        ];
        assert!(parts.iter().all(|part| document.contains(part)) && !document.contains("<script"), "{document}");
    }
}

#[test]
fn a_warning_from_milestone_is_a_refusal_and_events_about_no_camera_find_a_device() {
    let xprotect = vms::milestone(&["reidd person.linked", "reidd person.merged"], &["192.0.2.10"]);
    let merged = json!({ "type": "person.merged", "person": 3, "was": 8, "reason": "evidence" });
    let events = [json!({ "type": "camera.up", "camera": "lobby" }), linked("lobby", 2, 0.9), merged];
    let health = send(&xprotect.sink("milestone", "camera_ids = { lobby = '192.0.2.10' }"), events).remove(0);
    assert_eq!((health.delivered, health.set_aside), (2, 1));
    assert_eq!(
        health.detail.unwrap(),
        "event 1 was refused: \"reidd camera.up\" got \"Warning: Event message not known\""
    );
}

#[test]
fn check_names_each_camera_and_message_that_cannot_raise_a_milestone_alarm() {
    let xprotect = vms::milestone(&["reidd person.linked"], &["192.0.2.10"]);
    let sink = |more: &str| xprotect.sink("milestone", &format!("camera_ids = {{ lobby = '192.0.2.10' }}\n{more}"));
    let refusal = check(&sink("types = ['person.linked', 'camera.down']\ncameras = ['lobby', 'dock']")).unwrap_err();
    let named = ["camera \"dock\"", "reidd camera.down", "lobby", "person.linked"].map(|name| refusal.contains(name));
    assert_eq!(named, [true, true, false, false], "{refusal}");
    check(&sink("types = ['person.linked']\ncameras = ['lobby']")).unwrap();
}

#[test]
fn check_finds_an_nx_that_takes_the_login_but_no_event() {
    for (code, remedy) in [(403, "generateEvents"), (404, "REST v4")] {
        let nx = Receiver::start(move |request| {
            if request.line.contains("login") {
                Answer(200, "", json!({ "token": "t" }).to_string())
            } else {
                status(code)
            }
        });
        let refusal = check(&nx.sink("nx", LOGIN)).unwrap_err();
        assert!(refusal.contains(remedy), "{refusal}");
    }
}

#[test]
fn nx_gets_every_event_though_sessions_end() {
    let log = new_log();
    let nx = vms::nx(2);
    let sinks = log.start(&nx.sink("nx", &format!("{LOGIN}camera_ids = {{ dock = '{GUID}' }}")));
    let events: Vec<_> = (1..=5).map(|track| log.add(linked(AWKWARD, track, 0.9))).collect();
    sinks.finish(true).unwrap();
    let (got, logins): (Vec<_>, Vec<_>) =
        nx.accepted().into_iter().partition(|request| request.line.ends_with("generic"));
    let expected = events.iter().map(|event| {
        json!({
            "timestamp": event.time.0.as_millisecond().to_string(), "state": "instant", "source": "reidd", "deviceIds": [GUID],
            "caption": "person.linked", "description": format!("Person 7 arrived at {AWKWARD} from dock (90% sure)"),
        })
    });
    assert_eq!(got.iter().map(|request| request.json()).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    assert_eq!(logins.len(), 3);
}

#[test]
fn check_finds_a_wrong_password_and_a_missing_camera() {
    let nx = vms::nx(9);
    let frigate = vms::frigate();
    check(&nx.sink("nx", LOGIN)).unwrap();
    let refusal = check(&nx.sink("nx", &LOGIN.replace("p@ss", "pass"))).unwrap_err();
    assert_eq!(refusal, "cannot log in as \"reidd\": it answered 401 Unauthorized and no token");
    assert!(check(&frigate.sink("frigate", LOGIN)).unwrap_err().starts_with("Frigate has no camera \"dock\""));
    let mended = format!("{LOGIN}cameras = ['lobby', 'dock']\ncamera_ids = {{ dock = 'front_door' }}");
    check(&frigate.sink("frigate", &mended)).unwrap();
    let read_only =
        vms::frigate_with(Arc::new(Mutex::new(FrigateState { user_is_viewer: true, ..Default::default() })));
    assert!(check(&read_only.sink("frigate", &mended)).unwrap_err().contains("admin role"));
}

fn calls(frigate: &Receiver) -> Vec<String> {
    let calls = frigate.accepted().into_iter().filter(|request| request.line.contains("events"));
    calls.map(|request| request.line.replace("/api/events/", "")).collect()
}

#[test]
fn a_frigate_event_lasts_as_long_as_its_track_and_follows_corrections() {
    let frigate = vms::frigate();
    let corrected = json!({ "type": "person.corrected", "person": 8, "was": 7, "camera": "dock", "track": 2, "supersedes": 1, "reason": "operator" });
    let merged = json!({ "type": "person.merged", "person": 3, "was": 8, "reason": "evidence" });
    let events = [linked(AWKWARD, 3, 0.9), linked("dock", 2, 0.9), corrected, ended("dock", 2), merged];
    let health = send(&frigate.sink("frigate", &format!("{LOGIN}camera_ids = {{ dock = 'front_door' }}")), events);
    assert_eq!(
        calls(&frigate),
        ["POST front_door/reidd/create", "POST 1.5-0/sub_label", "PUT 1.5-0/end", "POST 1.5-0/sub_label"]
    );
    let bodies: Vec<_> = frigate.accepted().iter().map(|request| request.json()).collect();
    assert_eq!(
        [&bodies[1]["sub_label"], &bodies[2]["subLabel"], &bodies[4]["subLabel"]],
        ["person 7", "person 8", "person 3"]
    );
    assert_eq!(bodies[1].get("duration"), Some(&json!(null)));
    assert_eq!(bodies[1]["draw"]["boxes"][0]["box"], json!([0.1f32, 0.2f32, 0.3f32, 0.4f32]));
    assert!(health[0].refused == 1 && health[0].detail.as_ref().unwrap().contains("Frigate has no camera"));
}

#[test]
fn frigate_events_are_ended_on_stopping_and_after_a_crash() {
    let log = new_log();
    let frigate = vms::frigate();
    let sinks = log.start(&frigate.sink("frigate", LOGIN));
    log.add(linked("lobby", 2, 0.9));
    eventually("the event is open", || sinks.health()[0].delivered == 1);
    let restarted = log.after_a_crash().start(&frigate.sink("frigate", LOGIN));
    eventually("the next run ends it", || calls(&frigate).contains(&"PUT 1.5-0/end".to_owned()));
    restarted.finish(false).unwrap();
    let before = calls(&frigate).len();
    sinks.finish(false).unwrap();
    eventually("the first run ends it too", || calls(&frigate)[before..] == ["PUT 1.5-0/end"]);
}

#[test]
fn a_lost_reply_and_a_slow_frigate_still_give_one_closed_event() {
    let state = Arc::new(Mutex::new(FrigateState { loses_next_reply: true, is_storing: true, ..Default::default() }));
    let frigate = vms::frigate_with(state.clone());
    let log = new_log();
    let sinks = log.start(&frigate.sink("frigate", LOGIN));
    log.add(linked("lobby", 2, 0.9));
    log.add(ended("lobby", 2));
    eventually("it has gone on", || sinks.health()[0].behind == 0);
    assert_eq!(state.lock().unwrap().events, [(json!("person 7"), true)]);
    state.lock().unwrap().is_storing = false;
    eventually("it is ended", || state.lock().unwrap().events == [(json!("person 7"), false)]);
    sinks.finish(true).unwrap();
}

#[test]
fn a_match_is_an_alarm_with_the_entrys_name_in_every_vms() {
    let xprotect = vms::milestone(&["reidd watch.matched"], &["lobby"]);
    let nx = vms::nx(usize::MAX);
    let frigate = vms::frigate();
    send(&[xprotect.sink("milestone", ""), nx.sink("nx", LOGIN)].concat(), [matched("lobby", 2)]);
    send(&frigate.sink("frigate", LOGIN), [linked("lobby", 2, 0.9), matched("lobby", 2)]);
    assert!(xprotect.accepted()[0].body.contains("<Message>reidd watch.matched</Message><CustomTag>Courier<"));
    assert_eq!(nx.accepted()[1].json()["description"], "Watchlist: Courier may be at lobby (75% sure)");
    assert_eq!(calls(&frigate)[..2], ["POST lobby/reidd/create", "POST lobby/reidd_watch/create"]);
    assert_eq!(frigate.accepted()[2].json()["sub_label"], "Courier");
}

#[test]
fn only_a_sink_that_asks_for_names_gets_them() {
    let descriptions = ["", "names = true"].map(|more| {
        let nx = vms::nx(usize::MAX);
        send(&nx.sink("nx", &format!("{LOGIN}{more}")), [linked("lobby", 2, 0.9)]);
        nx.accepted()[1].json()["description"].take()
    });
    let arrival = "arrived at lobby from dock (90% sure)";
    assert_eq!(descriptions, [format!("Person 7 {arrival}"), format!("Person 7 (Ann) {arrival}")]);
}
