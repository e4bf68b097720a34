//! Why frames stopped, in our own words: GStreamer's debug text repeats the url, which may hold a password.

use super::rtsp::login_obstacle;
use crate::settings::{Address, Source};
use gio::prelude::TlsBackendExt;
use gstreamer::message::Error;
use gstreamer::{CoreError, ResourceError, StreamError};
use reidd_core::domain::DownReason;
use reidd_core::report::Failure;

const FORBIDDEN: u32 = 403;
const NOT_ENOUGH_BANDWIDTH: u32 = 453;

/// Explains an error on the bus.
pub(super) fn explain(message: &Error, source: &Source, certificate_refused: bool) -> Failure {
    let error = message.error();
    let undecodable = error.matches(CoreError::MissingPlugin) || error.matches(StreamError::CodecNotFound);
    if undecodable || debug_says(message, "not-linked") {
        return Failure::new(
            DownReason::Unsupported,
            "it has no video that the installed GStreamer plugins can decode",
        );
    }
    let address = match source {
        Source::File { path, .. } => {
            return Failure::new(DownReason::Error, format!("cannot play {}: {}", path.display(), summary(message)));
        }
        Source::Device(path) => {
            let reason = if path.exists() { DownReason::Error } else { DownReason::NotFound };
            return Failure::new(reason, format!("cannot use {}: {}", path.display(), summary(message)));
        }
        Source::Rtsp(camera) => &camera.address,
        Source::Http { address, .. } | Source::Rtmp(address) => address,
    };
    let (reason, problem) = match status_code(message) {
        Some(FORBIDDEN) => (
            DownReason::Unauthorized,
            "forbids this stream (403); check the user's rights, and that it is not locked out".to_owned(),
        ),
        Some(NOT_ENOUGH_BANDWIDTH) => (
            DownReason::Error,
            "serves as many streams as it can (453); close another viewer, or use a smaller stream".to_owned(),
        ),
        _ if error.matches(ResourceError::NotAuthorized)
            || debug_says(message, "No supported authentication protocol") =>
        {
            (DownReason::Unauthorized, login_problem(source, address))
        }
        // This is all that souphttpsrc says, whatever kept it from connecting.
        _ if matches!(source, Source::Http { .. }) && debug_says(message, "reason error") => {
            let certificate = if address.is_tls() { ", and that its certificate is trusted" } else { "" };
            (DownReason::Unreachable, format!("cannot be reached; check its address and port{certificate}"))
        }
        // A server that will not give a stream just hangs up.
        _ if matches!(source, Source::Rtmp(_)) && error.is::<StreamError>() => {
            (DownReason::Error, "sent no video; check the url's path, and the login".to_owned())
        }
        _ => return connection_failure(message, address, certificate_refused),
    };
    Failure::new(reason, format!("{} {problem}", address.host))
}

fn debug_says(message: &Error, words: &str) -> bool {
    message.debug().is_some_and(|debug| debug.contains(words))
}

/// GStreamer's own short text, unless it has a url in it.
fn summary(message: &Error) -> String {
    let text = message.error().message().trim_end_matches('.').to_owned();
    if text.contains("://") { "GStreamer cannot read it".to_owned() } else { text }
}

/// Of the server's last answer, over RTSP or HTTP.
fn status_code(message: &Error) -> Option<u32> {
    let from_http = message.details().and_then(|details| details.get("http-status-code").ok());
    let is_in_debug = |code: &u32| debug_says(message, &format!("({code})"));
    from_http.or_else(|| [FORBIDDEN, NOT_ENOUGH_BANDWIDTH].into_iter().find(is_in_debug))
}

/// Completes the sentence "HOST ...".
fn login_problem(source: &Source, address: &Address) -> String {
    let is_rtsp = matches!(source, Source::Rtsp(_));
    if is_rtsp && let Some(obstacle) = login_obstacle(address) {
        return obstacle;
    }
    let problem = match address.login {
        None => "wants a login; give a user and password",
        Some(_) if is_rtsp && address.is_tls() => {
            "refused the login; check the user and password, and that it offers more than SHA-256 digest"
        }
        Some(_) => "refused the login; check the user and password",
    };
    problem.to_owned()
}

fn connection_failure(message: &Error, address: &Address, certificate_refused: bool) -> Failure {
    let host = &address.host;
    if address.is_tls() && !gio::TlsBackend::default().supports_tls() {
        return Failure::new(DownReason::Unsupported, "TLS needs GLib's module for it; install glib-networking");
    }
    let (reason, detail) = match message.error().kind::<ResourceError>() {
        _ if certificate_refused => {
            let remedy = "save the right one and name it with certificate = \"FILE\"";
            (DownReason::Unreachable, format!("{host} showed a certificate that is not trusted; {remedy}"))
        }
        Some(ResourceError::NotFound) => {
            (DownReason::NotFound, format!("{host} has no such stream; check the url's path"))
        }
        Some(ResourceError::OpenReadWrite | ResourceError::OpenRead) => {
            (DownReason::Unreachable, format!("cannot connect to {host}; check its address and port"))
        }
        Some(ResourceError::Read | ResourceError::Write) => {
            (DownReason::Unreachable, format!("{host} did not answer: {}", summary(message)))
        }
        _ => (DownReason::Error, format!("{host}: {}", summary(message))),
    };
    Failure::new(reason, detail)
}
