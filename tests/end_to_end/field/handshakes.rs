//! Logins, and the ways in which cameras describe their streams.

use super::camera::{Clip, Script, ScriptedCamera};
use super::{H264, PATTERN, connect};
use base64::prelude::*;
use gstreamer::glib;
use reidd_core::domain::DownReason;
use std::path::Path;

const LOGIN: &str = "user = \"me\"\npassword = \"p@ss/1 %\"\n";
const BASIC: &str = "Basic realm=\"cam\"";
const MD5: &str = "Digest realm=\"cam\", nonce=\"n0\"";
const SHA_256: &str = "Digest realm=\"cam\", nonce=\"n0\", algorithm=\"SHA-256\"";

fn is_basic(_: &str, login: &str) -> bool {
    login == format!("Basic {}", BASE64_STANDARD.encode("me:p@ss/1 %"))
}

fn is_digest(method: &str, login: &str) -> bool {
    let md5 = |text: String| glib::compute_checksum_for_data(glib::ChecksumType::Md5, text.as_bytes()).unwrap();
    let uri = login.split("uri=\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap_or("");
    login.contains(&*md5(format!("{}:n0:{}", md5("me:cam:p@ss/1 %".into()), md5(format!("{method}:{uri}")))))
}

fn guarded(challenges: &[&'static str], admits: fn(&str, &str) -> bool) -> ScriptedCamera {
    ScriptedCamera::start(Script { challenges: challenges.to_vec(), admits, ..Script::playing(&H264) })
}

#[test]
fn basic_and_digest_logins_connect_and_digest_is_preferred() {
    let digests = [&[MD5][..], &[BASIC, MD5], &[MD5, BASIC], &[SHA_256, MD5], &[MD5, SHA_256]];
    for camera in digests.map(|offer| guarded(offer, is_digest)).into_iter().chain([guarded(&[BASIC], is_basic)]) {
        assert_eq!(connect(&(camera.config("cam") + LOGIN)), Ok("H.264".to_owned()));
    }
}

#[test]
fn a_camera_with_only_sha_256_digest_is_named_as_such() {
    let camera = guarded(&[SHA_256], |_, _| false);
    let failure = connect(&(camera.config("cam") + LOGIN)).unwrap_err();
    assert!(failure.reason == DownReason::Unauthorized && failure.detail.contains("only SHA-256 digest"), "{failure}");
}

#[test]
fn digests_that_gstreamer_cannot_answer_are_named() {
    let separate = [MD5, "Digest realm=\"cam\", nonce=\"n1\", algorithm=\"SHA-256\""];
    let with_qop = ["Digest realm=\"cam\", nonce=\"n0\", qop=\"auth\""];
    for (challenges, cause) in [(&separate[..], "separate nonces"), (&with_qop, "insists on qop")] {
        let camera = guarded(challenges, |_, _| false);
        let failure = connect(&(camera.config("cam") + LOGIN)).unwrap_err();
        assert!(failure.reason == DownReason::Unauthorized && failure.detail.contains(cause), "{failure}");
    }
}

#[test]
fn a_forbidden_stream_and_a_busy_camera_are_named() {
    let cases = [
        ("403 Forbidden", DownReason::Unauthorized, "forbids this stream"),
        ("453 Not Enough Bandwidth", DownReason::Error, "as many streams as it can"),
    ];
    for (status, reason, detail) in cases {
        let camera = ScriptedCamera::start(Script { refusal: Some(status), ..Script::playing(&H264) });
        let failure = connect(&camera.config("cam")).unwrap_err();
        assert!(failure.reason == reason && failure.detail.contains(detail), "{failure}");
    }
}

#[test]
fn a_wrong_password_is_tried_too_seldom_to_lock_the_account() {
    let camera = guarded(&[MD5], is_digest);
    let failure = connect(&(camera.config("cam") + "user = \"me\"\npassword = \"wrong\"")).unwrap_err();
    assert!(failure.reason == DownReason::Unauthorized && failure.detail.contains("refused the login"), "{failure}");
    let tries = camera.requests("DESCRIBE").iter().filter(|request| request.login.is_some()).count();
    assert!((1..=2).contains(&tries), "{tries} tries");
}

#[test]
fn a_password_in_the_path_is_not_repeated() {
    let camera =
        ScriptedCamera::start(Script { reply: "Content-Type: text/html\n\n<p>".to_owned(), ..Script::playing(&H264) });
    let failure = connect(&camera.config("cam").replace("/stream", "/user=me&password=424242")).unwrap_err();
    assert!(!failure.detail.contains("424242") && failure.detail.contains(&camera.host), "{failure}");
}

/// A saved reply, or its SDP alone, with every address in it made the scripted camera's.
fn replayable(saved: &str) -> String {
    let saved = saved.replace("\r\n", "\n");
    let saved = if saved.starts_with("v=") { format!("Content-Type: application/sdp\n\n{saved}") } else { saved };
    let renewed = ["rtsp/1.0", "cseq", "content-length"];
    let kept = saved.lines().filter(|line| !renewed.iter().any(|start| line.to_lowercase().starts_with(start)));
    let lines = kept.map(|line| {
        let before_host = ["rtsp://", "Content-Base: "].iter().find_map(|start| Some(line.find(start)? + start.len()));
        match (before_host, line.split_once("IN IP4 ")) {
            (Some(at), _) => {
                format!("{}HOST{}\n", &line[..at], line[at..].find('/').map_or("", |path| &line[at + path..]))
            }
            (_, Some((before, _))) => format!("{before}IN IP4 127.0.0.1\n"),
            _ => format!("{line}\n"),
        }
    });
    format!("Server: replay\n{}", lines.collect::<String>())
}

/// `REIDD_REPLIES=FOLDER` replays the `.txt` files there instead.
#[test]
fn the_video_track_alone_is_played_from_each_reply() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/end_to_end/field/replies");
    let encoder = "x265enc speed-preset=ultrafast tune=zerolatency log-level=error key-int-max=10";
    let h265 = Clip::film(&format!("{PATTERN} ! {encoder} ! rtph265pay config-interval=-1"));
    let mut played = 0;
    let mut wrong = Vec::new();
    for entry in std::fs::read_dir(std::env::var_os("REIDD_REPLIES").map_or(own, Into::into)).unwrap() {
        let path = entry.unwrap().path();
        let reply = replayable(&std::fs::read_to_string(&path).unwrap());
        let Some((_, video)) = reply.split_once("m=video") else { continue };
        let video = video.split("\nm=").next().unwrap();
        let control =
            video.lines().find_map(|line| line.strip_prefix("a=control:")).unwrap().rsplit('/').next().unwrap();
        let (codec, clip) = if video.contains("H265") { ("H.265", &h265) } else { ("H.264", &*H264) };
        let camera = ScriptedCamera::start(Script { reply: reply.clone(), ..Script::playing(clip) });
        let outcome = connect(&camera.config("cam"));
        let setups = camera.requests("SETUP");
        if outcome.as_deref() != Ok(codec) || setups.len() != 1 || !setups[0].url.contains(control) {
            wrong.push(format!("{}: {outcome:?} after {setups:?}", path.display()));
        }
        played += 1;
    }
    println!("{played} replies");
    assert!(played > 0 && wrong.is_empty(), "{}", wrong.join("\n"));
}
