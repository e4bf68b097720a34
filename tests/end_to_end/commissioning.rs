//! `reidd discover` against a stand-in on loopback, and `reidd import`.

use crate::fixtures::{Folder, Outcome};
use crate::peers::receiver::{Answer, Receiver, Request};
use base64::prelude::*;
use reidd::config::Config;
use reidd_camera::settings::Source;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use std::net::UdpSocket;
use std::sync::{Arc, OnceLock};

const PASSWORD: &str = "p<ss&1";
/// The stand-in's clock, as after a power cut.
const ITS_TIME: &str = "<tt:UTCDateTime><tt:Time><tt:Hour>3</tt:Hour><tt:Minute>4</tt:Minute><tt:Second>5</tt:Second>\
    </tt:Time><tt:Date><tt:Year>2001</tt:Year><tt:Month>1</tt:Month><tt:Day>2</tt:Day></tt:Date></tt:UTCDateTime>";
/// An address that it no longer has, where nothing listens.
const STALE: &str = "127.0.0.9";

fn soap(body: &str) -> String {
    format!(
        "<e:Envelope xmlns:e='http://www.w3.org/2003/05/soap-envelope' xmlns:tt='http://www.onvif.org/ver10/schema' \
         xmlns:d='http://schemas.xmlsoap.org/ws/2005/04/discovery'><e:Body>{body}</e:Body></e:Envelope>"
    )
}

fn profile(token: &str, source: &str, [width, height]: [u32; 2]) -> String {
    format!(
        "<Profiles token='{token}'><tt:VideoSourceConfiguration><tt:SourceToken>{source}</tt:SourceToken>\
         </tt:VideoSourceConfiguration><tt:VideoEncoderConfiguration><tt:Resolution><tt:Width>{width}</tt:Width>\
         <tt:Height>{height}</tt:Height></tt:Resolution></tt:VideoEncoderConfiguration></Profiles>"
    )
}

/// A recorder with two channels, which checks the login's digest and its date.
fn answer(request: &Request, port: u16) -> Answer {
    let document = roxmltree::Document::parse(&request.body).unwrap();
    let text = |name: &str| document.descendants().find(|node| node.has_tag_name(name))?.text();
    let is_logged_in = || {
        let signed =
            [&BASE64_STANDARD.decode(text("Nonce")?).ok()?, text("Created")?.as_bytes(), PASSWORD.as_bytes()].concat();
        let is_right = text("Password")? == BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &signed));
        Some(is_right && text("Username")? == "viewer" && text("Created")?.starts_with("2001-01-02T03:04"))
    };
    let body = document.descendants().find(|node| node.has_tag_name("Body")).unwrap();
    let result = match (body.first_element_child().unwrap().tag_name().name(), &request.line[..]) {
        ("GetSystemDateAndTime", "POST /device") => ITS_TIME.to_owned(),
        _ if is_logged_in() != Some(true) => return Answer(400, "", soap("<e:Fault>ter:NotAuthorized</e:Fault>")),
        ("GetCapabilities", "POST /device") => {
            format!("<tt:Media><tt:XAddr>http://{STALE}:{port}/media</tt:XAddr></tt:Media>")
        }
        ("GetProfiles", "POST /media") => [
            profile("main", "one", [2560, 1440]),
            profile("small", "one", [320, 240]),
            profile("sub", "one", [1280, 720]),
            profile("unset", "one", [640, 480]),
            profile("other", "two", [352, 288]),
        ]
        .concat(),
        ("GetStreamUri", "POST /media") if text("ProfileToken") != Some("unset") => {
            format!("<tt:Uri>rtsp://{STALE}:554/live?a=1&amp;b={}</tt:Uri>", text("ProfileToken").unwrap())
        }
        _ => return Answer(500, "", soap("<e:Fault/>")),
    };
    Answer(200, "", soap(&result))
}

/// Returns the port on which it hears probes. Noise and a printer answer them too.
fn stand_in() -> u16 {
    let own_port = Arc::new(OnceLock::new());
    let port = own_port.clone();
    let port = Receiver::start(move |request| answer(request, *port.wait())).port;
    own_port.set(port).unwrap();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let probed_at = socket.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let mut probe = [0; 2000];
        while let Ok((length, asker)) = socket.recv_from(&mut probe) {
            let probe = roxmltree::Document::parse(str::from_utf8(&probe[..length]).unwrap()).unwrap();
            assert!(probe.descendants().any(|node| node.text() == Some("dn:NetworkVideoTransmitter")));
            let found = |types: &str, scopes: &str, path: &str| {
                soap(&format!(
                    "<d:ProbeMatches><d:ProbeMatch><d:Types>{types}</d:Types><d:Scopes>{scopes}</d:Scopes>\
                     <d:XAddrs>http://{STALE}:{port}/{path}</d:XAddrs></d:ProbeMatch></d:ProbeMatches>"
                ))
            };
            let camera =
                found("dn:NetworkVideoTransmitter", "onvif://www.onvif.org/name/Back%20%22door%22%0A", "device");
            for reply in ["<noise".to_owned(), found("wprt:PrintDeviceType", "", "printer"), camera] {
                socket.send_to(reply.as_bytes(), asker).unwrap();
            }
        }
    });
    probed_at
}

/// The name, the url and any login of each camera that was printed and is not switched off.
fn printed_cameras(outcome: &Outcome) -> Vec<String> {
    assert_eq!(outcome.code, Some(0), "{}", outcome.log);
    let cameras = Config::parse(&outcome.out, "cams.toml".as_ref()).expect(&outcome.out).cameras;
    let line = |camera: reidd_camera::settings::Camera| {
        let Source::Rtsp(rtsp) = camera.source else { return format!("{} {:?}", camera.name, camera.source) };
        let login = rtsp.address.login.map(|(user, password)| format!(" {user} {}", password.0));
        format!("{} {}{}", camera.name, rtsp.address.location.0, login.unwrap_or_default())
    };
    cameras.into_iter().map(line).collect()
}

#[test]
fn discover_prints_a_camera_for_each_channel_and_names_what_stops_it() {
    let folder = Folder::new();
    let discover = |port: u16, login: &str| {
        folder.run(&format!("discover --from 127.0.0.1 --to 127.0.0.1:{port} --seconds 1 {login}"))
    };
    let port = stand_in();
    folder.write("right", format!("{PASSWORD}\r\n"));
    folder.write("wrong", "guess");
    let found = discover(port, "--user viewer --password-file right");
    let expected = [
        format!("camera-127-0-0-1 rtsp://127.0.0.1:554/live?a=1&b=sub viewer {PASSWORD}"),
        format!("camera-127-0-0-1-2 rtsp://127.0.0.1:554/live?a=1&b=other viewer {PASSWORD}"),
    ];
    assert_eq!(printed_cameras(&found), expected);
    assert!(
        found.out.contains("# It also has 2560 x 1440") && found.out.contains("door") && !found.out.contains(PASSWORD)
    );

    discover(port, "").assert_fails(1, "it wants a login");
    discover(port, "--user viewer --password-file wrong").assert_fails(1, "it refused the login");
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    discover(silent.local_addr().unwrap().port(), "").assert_fails(1, "no camera answered");
}

const FRIGATE: &str = "
mqtt: {host: mosquitto}
environment_vars:
  FRIGATE_USER: admin
  FRIGATE_PIN: 1234
go2rtc:
  rtsp: {username: relay, password: '{FRIGATE_PIN}'}
  streams:
    yard: [rtsp://192.0.2.11/main]
cameras:
  door: &usual
    friendly_name: Front door
    detect: {width: 640, fps: 5}
    ffmpeg:
      inputs:
        - path: rtsp://192.0.2.10/main
          roles: [record]
        - path: rtsp://{FRIGATE_USER}:{FRIGATE_PASSWORD}@192.0.2.10/sub
          roles:
            - detect
  spare:
    <<: *usual
    enabled: False
  yard:
    ffmpeg: {inputs: [{path: 'rtsp://127.0.0.1:8554/yard'}]}
  unset:
    ffmpeg: {inputs: [{path: 'rtsp://a:{FRIGATE_ABSENT}@192.0.2.12/'}]}
  other:
    ffmpeg: {inputs: [{path: 'srt://192.0.2.13:9000'}]}
  1:
    ffmpeg: {inputs: [{path: /dev/video0}]}
";

#[test]
fn frigates_cameras_are_imported_and_those_that_cannot_work_are_switched_off_with_the_reason() {
    let folder = Folder::new();
    folder.write("config.yml", format!("\u{feff}{}", FRIGATE.replace('\n', "\r\n")));
    let import = |options: &str| {
        Outcome::of(folder.reidd(&format!("import frigate config.yml {options}")).env("FRIGATE_PASSWORD", "p@ss#1"))
    };
    let imported = import("--host frigate");
    let expected = [
        r#"1 Device("/dev/video0")"#,
        "door rtsp://192.0.2.10/sub admin p@ss#1",
        "yard rtsp://frigate:8554/yard relay 1234",
    ];
    assert_eq!(printed_cameras(&imported), expected);
    for said in [r#"camera "unset" needs FRIGATE_ABSENT"#, r#"camera "other" has a url of another kind"#] {
        assert!(imported.log.contains(said) && imported.out.contains(&format!("# {said}")), "{}", imported.out);
    }
    assert_eq!(printed_cameras(&import(""))[2], "yard rtsp://127.0.0.1:8554/yard");

    for wrong in ["mqtt: {}", "cameras:\n  a:\n    ffmpeg: [rtsp://a:secret@192.0.2.1/\n"] {
        folder.write("config.yml", wrong);
        let refused = import("");
        refused.assert_fails(2, "config.yml: it is not a Frigate configuration");
        assert!(!refused.log.contains("secret"), "{}", refused.log);
    }
}
