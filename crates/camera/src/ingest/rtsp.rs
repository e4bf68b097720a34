//! Connecting to a camera: its login, its certificate and its one video track.

use super::tls::set_authorities;
use crate::settings::{Address, Rtsp, Transport};
use gio::prelude::TlsCertificateExt;
use gstreamer::prelude::*;
use gstreamer::{Caps, Element};
use parking_lot::Mutex;
use reidd_core::report::Failure;
use std::collections::BTreeSet;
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

    set_authorities(element, trust.as_ref())?;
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

/// One way in which a camera offers to take a login.
struct Challenge {
    /// In capitals, as is all of `parameters`.
    scheme: String,
    parameters: String,
}

impl Challenge {
    fn parameter(&self, name: &str) -> Option<&str> {
        let (_, rest) = self.parameters.split_once(&format!("{name}="))?;
        rest.trim_start_matches('"').split(['"', ',', ' ']).next()
    }

    /// Its name, if GStreamer lacks it.
    fn unsupported(&self) -> Option<String> {
        match (self.scheme.as_str(), self.parameter("ALGORITHM")) {
            ("BASIC", _) | ("DIGEST", None | Some("MD5")) => None,
            ("DIGEST", Some(algorithm)) => Some(format!("{algorithm} digest")),
            (other, _) => Some(other.to_owned()),
        }
    }
}

/// GStreamer does not say what the camera offered, so this asks once more, with no password: that counts as no failed
/// login. `None` if it cannot.
fn challenges(address: &Address) -> Option<Vec<Challenge>> {
    if address.is_tls() {
        return None;
    }
    let location = &address.location.0;
    let places = url::Url::parse(location).ok()?.socket_addrs(|| Some(554)).ok()?;
    let mut stream = places.iter().find_map(|place| TcpStream::connect_timeout(place, CHALLENGE_WAIT).ok())?;
    stream.set_read_timeout(Some(CHALLENGE_WAIT)).ok()?;
    stream.write_all(format!("DESCRIBE {location} RTSP/1.0\r\nCSeq: 1\r\n\r\n").as_bytes()).ok()?;
    let lines = BufReader::new(stream.take(MAX_CHALLENGE_BYTES)).lines().map_while(Result::ok);
    let mut challenges = Vec::new();
    for header in lines.take_while(|line| !line.is_empty()) {
        if let Some(challenge) = header.to_ascii_uppercase().strip_prefix("WWW-AUTHENTICATE:").map(str::trim) {
            let (scheme, parameters) = challenge.split_once(' ').unwrap_or((challenge, ""));
            challenges.push(Challenge { scheme: scheme.to_owned(), parameters: parameters.to_owned() });
        }
    }
    Some(challenges)
}

/// Why a login may have failed although its password is right. It completes the sentence "HOST ...".
pub fn login_obstacle(address: &Address) -> Option<String> {
    let challenges = challenges(address)?;
    let unsupported: Vec<_> = challenges.iter().filter_map(Challenge::unsupported).collect();
    if !unsupported.is_empty() && unsupported.len() == challenges.len() {
        return Some(format!(
            "offers only {} logins, which GStreamer lacks; allow MD5 digest on the camera",
            unsupported[0]
        ));
    }
    address.login.as_ref()?;
    let nonces: BTreeSet<_> = challenges.iter().filter_map(|challenge| challenge.parameter("NONCE")).collect();
    let cause = if nonces.len() > 1 {
        "GStreamer has mixed up its digests, which have separate nonces; allow only MD5 digest on the camera"
    } else if challenges.iter().any(|challenge| challenge.parameter("QOP").is_some()) {
        "it insists on qop in its digest, which GStreamer lacks; allow Basic logins on the camera"
    } else {
        return None;
    };
    Some(format!("refused the login; if the user and password are right, {cause}"))
}
