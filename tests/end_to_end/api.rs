//! The HTTP API.

use crate::client::Client;
use crate::fixtures::Folder;
use crate::peers::{AWKWARD, PATIENCE, certificate, eventually, free_port};
use crate::support::footage::{H264, WEST};
use crate::support::process::Running;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

/// Live, and cheap: it never answers.
fn dead_camera() -> String {
    format!("[[camera]]\nname = '{AWKWARD}'\nurl = 'rtsp://me:424242@127.0.0.1:{}/'\n", free_port())
}

fn serve(folder: &Folder, more: &str) -> (Running, Client) {
    folder.write("cams.toml", dead_camera() + more);
    (folder.start("--cameras cams.toml --state state --listen 127.0.0.1:0"), Client::admin(folder, "state"))
}

fn token(admin: &Client, name: &str, rights: &[&str]) -> Client {
    let made = admin.send("POST api/v1/tokens", json!({ "name": name, "rights": rights }).to_string()).json();
    admin.with_token(made["token"].as_str().unwrap())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn a_search_says_whom_it_found_in_a_photo_and_takes_a_box() {
    let folder = Folder::new();
    folder.still();
    let scene = std::fs::read(folder.path("still.png")).unwrap();
    folder.record("clip.mkv", 20, &format!("{} ! matroskamux", crate::support::footage::H264));
    folder.write("clip.toml", "[[camera]]\nname = 'clip'\nurl = 'clip.mkv'");
    folder.run("--cameras clip.toml --state state").lines();
    let offline = folder.run("search --photo still.png --limit 1 --state state");
    let (_running, admin) = serve(&folder, "");

    let found = admin.send("POST api/v1/search/people", &scene).json();
    let people = list(&found["people"]);
    assert!(people.len() >= 2 && found["chosen"] == people[0]["box"], "{found}");
    let best = |query: &str| admin.send(&format!("POST api/v1/search?{query}"), &scene).json()[0]["person"].take();
    let [first, second] = [0, 1].map(|index| {
        let sides = ["x", "y", "w", "h"].map(|side| people[index]["box"][side].to_string());
        best(&format!("box={}", sides.join(",")))
    });
    assert!(first == best("") && first != second, "{first} and {second}");

    let (_, hint) = offline.log.split_once("to look for them, give ").expect("the log names the others");
    let hinted = folder.run(&format!("search --photo still.png --state state {}", hint.lines().next().unwrap()));
    assert_eq!([&offline.lines()[0]["person"], &hinted.lines()[0]["person"]], [&first, &second]);
    for (line, saying) in [
        ("POST api/v1/search?box=200,100,30,80", "in fractions of the photo"),
        ("GET api/v1/search?track=1&box=0,0,1,1", "a box needs a photo"),
    ] {
        let refused = admin.send(line, "");
        assert!(refused.status == 400 && refused.text().contains(saying), "{line}: {}", refused.text());
    }
}

#[test]
fn every_operation_needs_a_token_with_its_right_and_no_other_origin_is_let_in() {
    let folder = Folder::new();
    let (_running, admin) = serve(&folder, "");
    let stranger = Client::new(&admin.url).with("origin", "http://example.org");
    let rights = ["view", "search", "edit", "erase", "watch"];
    let holders = rights.map(|right| token(&admin, right, &[right]));
    let document = admin.get("openapi.json");
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() > 15);
    for (path, methods) in paths {
        for (method, operation) in methods.as_object().unwrap() {
            let (query, body, allowed) = match operation["operationId"].as_str().unwrap() {
                "me" | "attributes" => ("", "", &rights[..]),
                "snapshot" => ("camera=a", "", &rights[..1]),
                "search" | "search_by_photo" | "people_in_photo" => ("", "", &rights[1..2]),
                "name" | "split" | "undo" | "accept_suggestion" | "dismiss_suggestion" => ("", "{}", &rights[2..3]),
                "hold" => ("", r#"{"held":true}"#, &rights[2..3]),
                "merge" => ("", r#"{"with":1}"#, &rights[2..3]),
                "reset_camera" => ("camera=a", "", &rights[2..3]),
                "resend" => ("name=a", "", &rights[2..3]),
                "erase_person" => ("", "", &rights[3..4]),
                "erase_tracks" => ("camera=a", "", &rights[3..4]),
                "enrol" | "remove_watch" => ("", r#"{"name":"a"}"#, &rights[4..]),
                "watches" | "watch_picture" => ("", "", &["view", "watch"][..]),
                "review_alert" => ("", r#"{"confirmed":true}"#, &rights[2..3]),
                "tokens" | "audit" => ("", "", &[][..]),
                "add_token" => ("", r#"{"name":"a","rights":["view"]}"#, &[][..]),
                "revoke_token" => ("name=admin", "", &[][..]),
                _ => ("", "", &rights[..1]),
            };
            let line = format!("{} {}?{query}", method.to_uppercase(), path[1..].replace("{id}", "1"));
            for outsider in [&stranger, &stranger.with_token("wrong")] {
                assert_eq!(outsider.send(&line, body).status, 401, "{line}");
            }
            for (right, holder) in rights.iter().zip(&holders) {
                let status = holder.try_send(&line, body.as_bytes()).unwrap().status().as_u16();
                assert!(status < 500 && (status == 403) != allowed.contains(right), "{line} gave {status} to {right}");
            }
        }
    }
    for (line, status) in
        [("GET ", 200), ("GET healthz", 200), ("GET api/v1/openapi.json", 401), ("OPTIONS api/v1/people", 401)]
    {
        let reply = stranger.send(line, "");
        assert_eq!(reply.status, status, "{line}");
        assert!(reply.headers.keys().all(|name| !name.as_str().starts_with("access-control") && name != "set-cookie"));
        assert!(reply.headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
    }

    let stream = holders[0].events("types=person.new");
    assert_eq!(admin.send("DELETE api/v1/tokens?name=view", "").status, 204);
    assert_eq!((stream.count(), holders[0].send("GET api/v1/me", "").status), (0, 401));
}

#[test]
fn people_from_a_recording_can_be_found_corrected_exported_and_erased() {
    let folder = Folder::new();
    folder.record("west.mp4", 100, &format!("{WEST} ! {H264} ! mp4mux"));
    folder.write("files.toml", "[[camera]]\nname = 'west'\nurl = 'west.mp4'");
    let printed = folder.run("--cameras files.toml --state state").lines();
    assert!(!folder.path("state/url").exists(), "files open no port unless asked");
    let (_running, admin) = serve(&folder, "");
    assert_eq!(admin.events("after=0").take(printed.len()).collect::<Vec<_>>(), printed);
    assert_eq!(admin.with("last-event-id", "3").events("after=0").next().unwrap(), printed[3]);
    assert_eq!(admin.send("GET api/v1/events?after=99999", "").status, 409);
    let mut news = admin.events("types=person.merged,person.corrected,person.erased");

    let people = admin.get("people");
    let pictured: Vec<_> = list(&people).iter().filter(|person| person["cover"]["has_thumbnail"] == true).collect();
    let [(id, track), (other, _)] = [0, 1].map(|at| (&pictured[at]["person"], &pictured[at]["cover"]["track"]));
    let thumbnail = admin.send(&format!("GET api/v1/tracks/{track}/thumbnail"), "").body;
    assert_eq!(&admin.send("POST api/v1/search?limit=1", &thumbnail).json()[0]["person"], id);
    assert_eq!(&admin.get(&format!("search?track={track}"))[0]["person"], id);
    assert_eq!(admin.get(&format!("search?track={track}&to=2001-01-01T00:00:00Z")), json!([]));

    let change = |line: String, body: Value| admin.send(&line, body.to_string()).json();
    let stale = json!({ "with": other, "version": pictured[1]["version"] });
    assert_eq!(admin.send(&format!("POST api/v1/people/{id}/merge"), stale.to_string()).status, 409);
    let merged = change(format!("POST api/v1/people/{id}/merge"), json!({ "with": other }));
    assert_eq!(
        (&admin.get(&format!("people/{other}"))["person"], &news.next().unwrap()["type"]),
        (&merged["person"], &json!("person.merged"))
    );
    let id = &change(format!("POST api/v1/tracks/{track}/split"), json!({}))["person"];
    let corrected = news.next().unwrap();
    assert_eq!(
        [&corrected["person"], &corrected["was"], &corrected["reason"]],
        [id, &merged["person"], &json!("operator")]
    );
    change(format!("PUT api/v1/people/{id}/name"), json!({ "name": AWKWARD }));
    assert_eq!(change(format!("PUT api/v1/people/{id}/name"), json!({ "name": "a slip" }))["undo"], "name");
    change(format!("POST api/v1/people/{id}/undo"), json!({}));
    change(format!("PUT api/v1/people/{id}/hold"), json!({ "held": true }));
    assert_eq!(
        list(&admin.get("people?held=true")).iter().map(|person| &person["name"]).collect::<Vec<_>>(),
        [AWKWARD]
    );
    let export = admin.send(&format!("GET api/v1/people/{id}/export"), "").body;
    assert!(export.windows(thumbnail.len()).any(|bytes| bytes == thumbnail));

    for (line, status) in [
        (format!("people/{id}?dryrun=true"), 400),
        (format!("people/{id}?dry_run=true"), 200),
        (format!("people/{id}?version=1"), 409),
        ("tracks".into(), 400),
    ] {
        assert_eq!(admin.send(&format!("DELETE api/v1/{line}"), "").status, status, "{line}");
    }
    assert_eq!(admin.send(&format!("DELETE api/v1/people/{id}"), "").json()["people"], json!([id]));
    assert_eq!(&news.next().unwrap()["person"], id);
    for gone in [format!("people/{id}"), format!("tracks/{track}/thumbnail")] {
        assert_eq!(admin.send(&format!("GET api/v1/{gone}"), "").status, 404);
    }
    assert_eq!(admin.get("audit")[0]["action"], "erase");
}

#[test]
fn health_and_metrics_name_cameras_and_sinks_and_no_password() {
    let folder = Folder::new();
    let (_running, admin) =
        serve(&folder, &format!("[[sink]]\nkind = 'webhook'\nurl = 'http://127.0.0.1:{}/424242'", free_port()));
    eventually("both are down", || list(&admin.get("health")["problems"]).len() == 2);
    let camera = admin.get("cameras")[0].clone();
    let metrics = admin.send("GET metrics", "").text();
    assert_eq!([&camera["name"], &camera["reason"]], [AWKWARD, "unreachable"]);
    let series = [
        r##"reidd_camera_up{camera="<script>&\"#+/|"} 0"##,
        r##"reidd_frame_latency_seconds_bucket{le="+Inf",camera="<script>&\"#+/|"} 0"##,
        r#"reidd_sink_delivered_total{sink="webhook"} 0"#,
        "\nreidd_open_tracks 0",
    ];
    assert!(series.iter().all(|series| metrics.contains(series)), "{metrics}");
    assert!(!format!("{camera}{metrics}{}{}", admin.get("health"), folder.read("log")).contains("424242"));
}

#[test]
fn past_each_limit_it_refuses_and_then_carries_on() {
    let folder = Folder::new();
    let (_running, admin) = serve(&folder, "");
    let address = admin.url.trim_start_matches("http://").trim_end_matches('/');
    let answer = |request: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        let mut start = [0; 12];
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let exchange = stream.write_all(request.as_bytes()).and_then(|()| stream.read_exact(&mut start));
        exchange.ok().map(|()| String::from_utf8_lossy(&start[9..]).into_owned())
    };
    for (path, bytes) in [("tokens", 65 << 10), ("search", 21 << 20)] {
        let head = format!(
            "POST /api/v1/{path} HTTP/1.1\r\nAuthorization: {}\r\nContent-Length: {bytes}\r\n\r\n",
            admin.headers[0].1
        );
        assert_eq!(answer(&head).unwrap(), "413");
    }
    let nested = format!("{{\"name\":{}", "[".repeat(10_000));
    for (line, body) in [
        ("POST api/v1/tokens", &nested[..]),
        ("POST api/v1/search", "no photo"),
        ("GET api/v1/people/18446744073709551615", ""),
    ] {
        assert_eq!(admin.send(line, body).status, 400, "{line}");
    }

    let streams: Vec<_> = (0..64).map(|_| admin.events("")).collect();
    assert_eq!(admin.send("GET api/v1/events", "").status, 429);
    drop(streams);
    eventually("a stream can be had again", || admin.try_send("GET api/v1/events", &[]).unwrap().status() == 200);

    let probe = "GET /healthz HTTP/1.1\r\n\r\n";
    let idle = (0..256).map(|_| TcpStream::connect(address).unwrap()).collect::<Vec<_>>();
    assert_eq!(answer(probe), None);
    eventually("the silent ones are closed", || answer(probe).is_some_and(|status| status == "200"));
    drop(idle);
}

#[test]
fn it_speaks_tls_and_takes_a_renewed_certificate() {
    let folder = Folder::new();
    let renew = || {
        certificate(&folder.path("."));
        folder.read("cert.pem")
    };
    let first = renew();
    let (running, admin) = serve(&folder, "[http]\ncertificate = 'cert.pem'\nkey = 'key.pem'");
    assert_eq!(admin.trusting(&first).get("me")["name"], "admin");
    let admin = admin.trusting(&renew());
    assert!(admin.try_send("GET healthz", &[]).is_err());
    running.signal(Signal::HUP);
    eventually("it has the new one", || admin.try_send("GET healthz", &[]).is_ok());
}

#[test]
fn two_sites_share_a_host_by_default_but_a_chosen_port_must_be_free() {
    let folder = Folder::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    folder.write("cams.toml", dead_camera());
    let sites = ["a", "b"]
        .map(|state| (folder.start(&format!("--cameras cams.toml --state {state}")), Client::admin(&folder, state)));
    for (_, admin) in &sites {
        assert!(admin.url.starts_with("http://127.0.0.1:") && admin.get("me")["name"] == "admin");
    }
    let outcome = folder.run(&format!("--cameras cams.toml --state c --listen {}", taken.local_addr().unwrap()));
    outcome.assert_fails(1, "cannot listen on 127.0.0.1:");
}
