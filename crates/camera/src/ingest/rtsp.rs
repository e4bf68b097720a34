//! Connecting to a camera: its login, its certificate and its one video track.

use crate::settings::{Rtsp, Transport};
use gio::prelude::TlsCertificateExt;
use gstreamer::prelude::*;
use gstreamer::{Caps, Element};
use parking_lot::Mutex;
use reidd_core::domain::DownReason;
use reidd_core::report::Failure;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// The most that a right password needs to be told of the stream: OPTIONS and DESCRIBE, each challenged once.
const MAX_REQUESTS: u32 = 4;
const CHALLENGE_WAIT: Duration = Duration::from_secs(2);
const MAX_CHALLENGE_BYTES: u64 = 8192;

/// Returns a flag that is set if the camera's certificate is refused.
pub fn configure(element: &Element, camera: &Rtsp) -> Result<Arc<AtomicBool>, Failure> {
    let Rtsp { address, transport, trust } = camera;
    element.set_property("location", &address.location.0);
    if let Some((user, password)) = &address.login {
        element.set_property("user-id", user);
        element.set_property("user-pw", &password.0);
        limit_logins(element, password.0.clone());
    }
    // The scheme has already chosen TCP for rtsps.
    if !address.is_tls() {
        element.set_property_from_str("protocols", if *transport == Transport::Tcp { "tcp" } else { "udp" });
    }
    let chosen = AtomicBool::new(false);
    element.connect("select-stream", false, move |values| {
        let is_video = |caps: &Caps| caps.structure(0).is_some_and(|caps| caps.get::<&str>("media") == Ok("video"));
        Some((values[2].get().is_ok_and(is_video) && !chosen.swap(true, Ordering::Relaxed)).to_value())
    });
    element.connect("new-manager", false, |values| {
        values[1].get::<Element>().ok()?.connect("new-jitterbuffer", false, |values| {
            // Otherwise the first frame is held for the whole of `latency`.
            values[1].get::<Element>().ok()?.set_property("faststart-min-packets", 1u32);
            None
        });
        None
    });

    if let Some(trust) = trust {
        let unusable = |error| Failure::new(DownReason::Error, format!("cannot use {}: {error}", trust.file.display()));
        element.set_property("tls-database", gio::TlsFileDatabase::new(&trust.file).map_err(unusable)?);
    }
    let refused = Arc::<AtomicBool>::default();
    let pinned = trust.clone().map_or(Vec::new(), |trust| trust.certificates);
    let refusal = refused.clone();
    // Asked only about a certificate that failed verification. A pinned one may have any name, issuer or dates.
    element.connect("accept-certificate", false, move |values| {
        let shown = values[2].get::<gio::TlsCertificate>().ok().and_then(|shown| shown.certificate());
        let accepted = shown.is_some_and(|shown| pinned.iter().any(|pin| pin[..] == shown[..]));
        refusal.store(!accepted, Ordering::Relaxed);
        Some(accepted.to_value())
    });
    Ok(refused)
}

/// rtspsrc tries a refused password eight times at once, which is enough to lock an account. It stops when it has none.
fn limit_logins(element: &Element, password: String) {
    // The address, which a redirection changes, and the requests sent to it. `None` once the camera has let us in.
    let attempt = Arc::new(Mutex::new(Some((String::new(), 0))));
    let admitted = attempt.clone();
    element.connect("before-send", false, move |values| {
        if let (Some((asked, requests)), Ok(element)) = (&mut *attempt.lock(), values[0].get::<Element>()) {
            let location: String = element.property("location");
            *requests = if location == *asked { *requests + 1 } else { 1 };
            *asked = location;
            if *requests == MAX_REQUESTS {
                element.set_property("user-pw", None::<&str>);
            }
        }
        Some(true.to_value())
    });
    element.connect("on-sdp", false, move |values| {
        *admitted.lock() = None;
        // The camera may change its challenge later.
        values[0].get::<Element>().ok()?.set_property("user-pw", &password);
        None
    });
}

/// The kind of login that the camera asks for, if it offers none that GStreamer has. GStreamer does not say, so this
/// asks once more, with no password: that counts as no failed login.
pub fn unusable_login(camera: &Rtsp) -> Option<String> {
    let location = &camera.address.location.0;
    let url = url::Url::parse(&camera.address.location.0).ok()?;
    let places = url.socket_addrs(|| Some(554)).ok().filter(|_| !camera.address.is_tls())?;
    let mut stream = places.iter().find_map(|place| TcpStream::connect_timeout(place, CHALLENGE_WAIT).ok())?;
    stream.set_read_timeout(Some(CHALLENGE_WAIT)).ok()?;
    stream.write_all(format!("DESCRIBE {location} RTSP/1.0\r\nCSeq: 1\r\n\r\n").as_bytes()).ok()?;
    let lines = BufReader::new(stream.take(MAX_CHALLENGE_BYTES)).lines().map_while(Result::ok);
    let headers = lines.take_while(|line| !line.is_empty()).map(|line| line.to_ascii_uppercase());
    let lacking = headers.filter_map(|header| {
        let challenge = header.strip_prefix("WWW-AUTHENTICATE:")?.trim();
        let word = |text: &str| -> String {
            text.trim_start_matches('"')
                .chars()
                .take_while(|&letter| letter.is_alphanumeric() || letter == '-')
                .collect()
        };
        let algorithm = challenge.split_once("ALGORITHM=").map(|(_, rest)| word(rest));
        Some(match &word(challenge)[..] {
            "BASIC" => None,
            "DIGEST" => algorithm.filter(|algorithm| algorithm != "MD5").map(|algorithm| format!("{algorithm} digest")),
            other => Some(other.to_owned()),
        })
    });
    lacking.collect::<Option<Vec<_>>>()?.into_iter().next()
}
