use crate::peers::broker::Broker;
use crate::peers::log::{cameras, config, ended, linked, matched, one_of_each};
use crate::peers::{AWKWARD, eventually};
use crate::{check, new_log, send};
use reidd_site::wire::{CameraToday, Counted, LineToday, ZoneToday};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::net::{Shutdown, TcpListener, TcpStream};

const ESCAPED: &str = "%3Cscript%3E%26%22%23%2B%2F%7C";

#[test]
fn events_arrive_in_order_over_tls_under_one_topic_level_for_any_name() {
    let broker = Broker::start();
    let trusting = |password| {
        let ca_file = broker.folder.path().join("cert.pem");
        format!(
            "[[sink]]\nkind = 'mqtt'\nurl = 'mqtts://reidd:{password}@127.0.0.1:{}'\nca_file = {ca_file:?}",
            broker.tls_port
        )
    };
    let mut subscriber = broker.subscribe("reidd/events/person.linked/+");
    send(&trusting("424242"), (1..=600).map(|track| linked(AWKWARD, track, 0.9)));
    for seq in 1..=600 {
        let (topic, event) = subscriber.message();
        assert_eq!(
            (topic, &event["seq"], &event["camera"]),
            (format!("reidd/events/person.linked/{ESCAPED}"), &json!(seq), &json!(AWKWARD))
        );
    }
    assert_eq!(broker.subscribe("reidd/status").message().1, "offline");
    check(&trusting("424242")).unwrap();
    assert!(check(&trusting("wrong")).unwrap_err().contains("check user and password"));
    assert!(check(&trusting("424242").replace("ca_file", "#")).unwrap_err().contains("certificate"));
}

#[test]
fn what_happens_while_the_broker_is_down_arrives_later() {
    let log = new_log();
    let mut broker = Broker::start();
    let sinks = log.start(&broker.sink(""));
    assert_eq!(broker.subscribe("reidd/status").message().1, "online");
    broker.kill();
    for track in 1..=3 {
        log.add(linked("lobby", track, 0.9));
    }
    eventually("the sink is down", || !sinks.health()[0].up);
    // Held back until somebody listens.
    sinks.apply(&[], &cameras());
    broker.resume();
    let mut subscriber = broker.subscribe("reidd/events/#");
    sinks.apply(&config(&broker.sink("")).unwrap(), &cameras());
    assert_eq!([(); 3].map(|()| subscriber.message().1["seq"].clone()), [1, 2, 3]);
}

#[test]
fn a_cut_connection_fires_the_last_will_and_is_made_again() {
    let broker = Broker::start();
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut status = broker.subscribe("reidd/status");
    let sinks = new_log()
        .start(&broker.sink("").replace(&broker.port.to_string(), &relay.local_addr().unwrap().port().to_string()));
    for _ in 0..2 {
        let ends = [relay.accept().unwrap().0, TcpStream::connect(("127.0.0.1", broker.port)).unwrap()];
        for way in 0..2 {
            let mut from = ends[way].try_clone().unwrap();
            let mut to = ends[1 - way].try_clone().unwrap();
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
        assert_eq!(status.message().1, "online");
        for end in ends.iter() {
            drop(end.shutdown(Shutdown::Both));
        }
        assert_eq!(status.message().1, "offline");
    }
    sinks.finish(false).unwrap();
}

#[test]
fn onvif_gets_a_notification_and_a_frame_with_y_upwards() {
    let broker = Broker::start();
    let mut events = broker.subscribe("reidd/onvif-ej/#");
    let mut frames = broker.subscribe("reidd/onvif-mj/#");
    send(&broker.sink("format = 'onvif'\ncamera_ids = { lobby = '1' }"), [linked(AWKWARD, 2, 0.9), ended("lobby", 3)]);
    let (topic, event) = events.message();
    assert_eq!(topic, format!("reidd/onvif-ej/RuleEngine/reidd:PersonLinked/&{ESCAPED}"));
    assert_eq!(event["Source"], json!({ "VideoSource": AWKWARD }));
    assert_eq!(
        [&event["Data"]["ObjectId"], &event["Data"]["reidd:Person"], &event["Data"]["reidd:FromTrack"]],
        [2, 7, 1]
    );
    let (_, first) = frames.message();
    let (topic, last) = frames.message();
    let object = &first["Frame"][0]["Object"][0];
    let last = &last["Frame"][0];
    let shape = json!({
        "BoundingBox": { "@left": -0.8, "@top": 0.6, "@right": -0.2, "@bottom": -0.2 },
        "CenterOfGravity": { "@x": -0.5, "@y": 0.2 },
    });
    assert_eq!(object["Appearance"]["Shape"], shape);
    assert!(object["@UUID"].is_string() && object["@UUID"] == last["Object"][0]["@UUID"]);
    assert_eq!(
        (&topic[..], &last["ObjectTree"]["Delete"][0]["@ObjectId"]),
        ("reidd/onvif-mj/VideoAnalytics/1/reidd", &json!(3))
    );
}

#[test]
fn home_assistant_is_told_of_each_entity_before_its_events_and_when_it_goes() {
    let log = new_log();
    let broker = Broker::start();
    let mut subscriber = broker.subscribe("#");
    let sink = broker.sink("format = 'homeassistant'\ntypes = ['*']");
    let sinks = log.start(&sink);
    for body in one_of_each(AWKWARD) {
        log.add(body);
    }
    let mut entities = HashMap::<String, Value>::new();
    let mut states = HashMap::new();
    let mut events = 0;
    while events < one_of_each(AWKWARD).len() {
        let (topic, payload) = subscriber.message();
        if let ["homeassistant", "event" | "binary_sensor" | "sensor", id, "config"] =
            topic.split('/').collect::<Vec<_>>()[..]
        {
            assert!(id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && payload["unique_id"] == id);
            entities.insert(payload["state_topic"].as_str().unwrap().to_owned(), payload);
        } else if topic.ends_with("/event") {
            assert!(entities[&topic]["event_types"].as_array().unwrap().contains(&payload["event_type"]), "{payload}");
            events += 1;
        } else if topic != "reidd/status" {
            states.insert(entities[&topic]["name"].as_str().unwrap().to_owned(), payload);
        }
    }
    assert_eq!(
        (entities.len(), &states["Site problem"], &states[&format!("{AWKWARD} connectivity")]),
        (9, &json!("ON"), &json!("OFF"))
    );
    sinks.apply(&config(&sink).unwrap(), &cameras()[..2]);
    let gone = std::iter::repeat_with(|| subscriber.message()).take_while(|(_, payload)| payload != "online");
    assert_eq!(gone.filter(|(_, payload)| payload == "").count(), 2);
}

#[test]
fn home_assistant_gets_occupancy_counts_and_alerts_under_the_cameras_label() {
    let log = new_log();
    let broker = Broker::start();
    let mut subscriber = broker.subscribe("#");
    let door = LineToday { name: "door".to_owned(), counted: Counted { ins: 5, outs: 4, ..Counted::default() } };
    log.today.lock().unwrap().cameras.push(CameraToday {
        name: "lobby".to_owned(),
        label: Some("Main hall".to_owned()),
        zones: vec![ZoneToday { name: AWKWARD.to_owned(), occupancy: 2, ..ZoneToday::default() }],
        lines: vec![door],
        ..CameraToday::default()
    });
    let sinks = log.start(&broker.sink("format = 'homeassistant'"));
    let mut names = HashMap::new();
    let mut next = |name: &str| loop {
        let (topic, payload) = subscriber.message();
        if let Some(state_topic) = payload["state_topic"].as_str() {
            names.insert(state_topic.to_owned(), payload["name"].clone());
        } else if names.get(&topic).is_some_and(|known| known == name) {
            return payload;
        }
    };
    let occupancy = format!("Main hall {AWKWARD} occupancy");
    assert_eq!([&occupancy, "Main hall door in today", "Main hall door out today"].map(&mut next), [2, 5, 4]);
    log.today.lock().unwrap().cameras[0].zones[0].occupancy = 3;
    assert_eq!(next(&occupancy), 3);
    log.add(matched("lobby", 2));
    assert_eq!(next("Main hall")["message"], "Watchlist: Courier may be at Main hall (75% sure)");
    log.today.lock().unwrap().cameras[0].zones.clear();
    assert_eq!(next(&occupancy), "");
    sinks.finish(false).unwrap();
}
