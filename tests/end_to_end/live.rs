//! Cameras over RTSP.

use crate::fixtures::{Folder, assert_well_formed};
use crate::support::footage::{self, EAST, H264, WEST};
use crate::support::process::links_cameras;
use crate::support::server::Server;

const PATTERN: &str = "videotestsrc is-live=true ! video/x-raw,format=I420,width=320,height=240,framerate=10/1";

pub fn pattern_camera() -> String {
    format!("{PATTERN} ! {H264} ! rtph264pay name=pay0 config-interval=-1")
}

#[test]
fn people_are_linked_between_two_rtsp_cameras() {
    let server = Server::start(0, &[("west", footage::camera(WEST)), ("east", footage::camera(EAST))], None);
    let folder = Folder::new();
    folder.write("cams.toml", server.camera("west") + &server.camera("east"));
    let mut running = folder.start("--cameras cams.toml --mot-out out");
    running.until(links_cameras);
    assert!(running.stop().success());
    assert!(!folder.read("out/west.txt").is_empty() && !folder.read("out/east.txt").is_empty());

    // A second run is the same site, and reuses no number.
    let mut again = folder.start("--cameras cams.toml");
    again.until(|event| event["type"] == "person.new");
    assert!(again.stop().success());
    assert_well_formed(&[&running.events[..], &again.events].concat());
    assert!(folder.path("xdg/reidd/site.sqlite").exists());
}

#[test]
fn check_names_each_codec_or_what_is_wrong() {
    let streams = [
        (
            "h265",
            format!(
                "{PATTERN} ! x265enc speed-preset=ultrafast tune=zerolatency log-level=error ! rtph265pay name=pay0 config-interval=-1"
            ),
        ),
        ("mjpeg", format!("{PATTERN} ! jpegenc ! rtpjpegpay name=pay0")),
        (
            "audio-first",
            format!(
                "audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0 {}",
                pattern_camera().replace("pay0", "pay1")
            ),
        ),
        ("udp", pattern_camera()),
    ];
    let server = Server::start(0, &streams, None);
    let folder = Folder::new();
    let cameras = ["h265", "mjpeg", "audio-first", "absent", "udp"].map(|path| server.camera(path)).concat();
    folder.write("cams.toml", cameras + "transport = \"udp\"\n");
    let outcome = folder.run("check --cameras cams.toml");
    outcome.assert_fails(1, "1 of 5 cameras");
    let expected = [
        "h265: H.265, 320 x 240",
        "mjpeg: MJPEG, 320 x 240",
        "audio-first: H.264, 320 x 240",
        "has no such stream",
        "udp: H.264",
    ];
    assert!(
        expected.iter().zip(outcome.out.lines()).filter(|(part, line)| line.contains(*part)).count() == 5,
        "{}",
        outcome.out
    );
}

#[test]
fn awkward_passwords_connect_and_are_never_shown() {
    let password = "p@ss#1 %:x";
    let server = Server::start(0, &[("cam", pattern_camera())], Some(("viewer", password)));
    let folder = Folder::new();
    let camera = |name: &str, login: &str| {
        server.camera("cam").replacen("\"cam\"", &format!("{name:?}"), 1).replace("//", &format!("//{login}"))
    };
    folder.write("secret", format!("{password}\r\n"));
    let cameras = [
        camera("raw", &format!("viewer:{password}@")),
        camera("escaped", "viewer:p%40ss%231%20%25%3Ax@"),
        camera("keys", "") + &format!("user = \"viewer\"\npassword = {password:?}\n"),
        camera("file", "viewer@") + "password_file = \"secret\"\n",
        camera("wrong", "viewer:ss#1-mistyped@"),
        camera("none", ""),
    ];
    folder.write("cams.toml", cameras.concat());
    let mut running = folder.start("--cameras cams.toml");
    let mut heard = 0;
    running.until(|event| {
        heard += usize::from(event["camera"].is_string());
        heard == cameras.len()
    });
    for event in running.events.iter().filter(|event| event["camera"].is_string()) {
        let refused = event["camera"] == "wrong" || event["camera"] == "none";
        assert!(if refused { event["reason"] == "unauthorized" } else { event["type"] == "camera.up" }, "{event}");
    }
    assert!(running.stop().success());
    let log = folder.read("log");
    assert!(log.contains("refused the login") && !log.contains("ss#1"), "{log}");
}

#[test]
fn a_camera_that_is_down_at_first_and_lost_later_is_found_each_time() {
    let streams = [("cam", pattern_camera())];
    let folder = Folder::new();
    let server = Server::start(0, &streams, None);
    let port = server.port();
    folder.write("cams.toml", server.camera("cam"));
    drop(server);
    let mut running = folder.start("--cameras cams.toml");
    for _ in 0..2 {
        running.until(|event| event["type"] == "camera.down");
        let _server = Server::start(port, &streams, None);
        running.until(|event| event["type"] == "camera.up");
    }
    assert!(running.stop().success());
    assert_eq!(running.events[0]["reason"], "unreachable");
    assert_well_formed(&running.events);
}

#[test]
fn frames_that_analysis_cannot_keep_up_with_are_dropped_and_counted() {
    let wide = "videoscale ! video/x-raw,width=384,height=96,pixel-aspect-ratio=1/1 ! jpegenc ! avimux";
    let server = Server::start(0, &[("cam", pattern_camera())], None);
    let folder = Folder::new();
    folder.record("wide.avi", 30, wide);
    // A wide picture is the dearest to search, and next to a live camera files play in real time.
    let copies = 24 * std::thread::available_parallelism().unwrap().get();
    let files: String =
        (0..copies).map(|copy| format!("[[camera]]\nname = \"{copy}\"\nurl = \"wide.avi\"\n")).collect();
    folder.write("cams.toml", server.camera("cam") + &files);
    let mut running = folder.start("--cameras cams.toml");
    let mut ended = 0;
    running.until(|event| {
        ended += usize::from(event["reason"] == "ended");
        ended == copies
    });
    assert!(running.stop().success());
    assert_well_formed(&running.events);
    assert!(folder.read("log").contains("analysis is behind; dropped"));
}

#[test]
fn a_camera_that_stays_connected_and_sends_nothing_is_down_and_reconnected() {
    let two_frames_a_minute = format!("{} ! jpegenc ! rtpjpegpay name=pay0", PATTERN.replace("10/1", "1/30"));
    let server = Server::start(0, &[("cam", two_frames_a_minute)], None);
    let folder = Folder::new();
    folder.write("cams.toml", server.camera("cam"));
    let mut running = folder.start("--cameras cams.toml");
    running.until(|event| event["reason"] == "stalled");
    running.until(|event| event["type"] == "camera.up");
    assert!(running.stop().success());
}
