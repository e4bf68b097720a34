//! Why frames stopped, in our own words: GStreamer's debug text repeats the url, which may hold a password.

use super::rtsp::unusable_login;
use crate::settings::Source;
use gio::prelude::TlsBackendExt;
use gstreamer::{CoreError, ResourceError, StreamError};
use reidd_core::domain::DownReason;
use reidd_core::report::Failure;

/// Explains an error on the bus.
pub(super) fn explain(message: &gstreamer::message::Error, source: &Source, certificate_refused: bool) -> Failure {
    let error = message.error();
    let debug = message.debug().unwrap_or_default();
    let said = error.message().trim_end_matches('.');
    let undecodable = error.matches(CoreError::MissingPlugin) || error.matches(StreamError::CodecNotFound);
    if undecodable || debug.contains("not-linked") {
        return Failure::new(
            DownReason::Unsupported,
            "it has no video that the installed GStreamer plugins can decode",
        );
    }
    let camera = match source {
        Source::File { path, .. } => {
            return Failure::new(DownReason::Error, format!("cannot play {}: {said}", path.display()));
        }
        Source::Rtsp(camera) => camera,
    };
    let host = &camera.address.host;
    if error.matches(ResourceError::NotAuthorized) || debug.contains("No supported authentication protocol") {
        let problem = match (unusable_login(camera), &camera.address.login) {
            (Some(scheme), _) => {
                format!("offers only {scheme} logins, which GStreamer lacks; allow MD5 digest on the camera")
            }
            (None, None) => "wants a login; give a user and password".to_owned(),
            (None, Some(_)) if camera.address.is_tls() => {
                "refused the login; check the user and password, and that it offers more than SHA-256 digest".to_owned()
            }
            (None, Some(_)) => "refused the login; check the user and password".to_owned(),
        };
        return Failure::new(DownReason::Unauthorized, format!("{host} {problem}"));
    }
    match error.kind::<ResourceError>() {
        _ if certificate_refused => Failure::new(
            DownReason::Unreachable,
            format!(
                "{host} showed a certificate that is not trusted; save the right one and name it with certificate = \"FILE\""
            ),
        ),
        _ if camera.address.is_tls() && !gio::TlsBackend::default().supports_tls() => {
            Failure::new(DownReason::Unsupported, "rtsps needs GLib's TLS module; install glib-networking")
        }
        Some(ResourceError::NotFound) => {
            Failure::new(DownReason::NotFound, format!("{host} has no such stream; check the url's path"))
        }
        Some(ResourceError::OpenReadWrite | ResourceError::OpenRead) => {
            Failure::new(DownReason::Unreachable, format!("cannot connect to {host}; check its address and port"))
        }
        Some(ResourceError::Read | ResourceError::Write) => {
            Failure::new(DownReason::Unreachable, format!("{host} did not answer: {said}"))
        }
        _ => Failure::new(DownReason::Error, format!("{host}: {said}")),
    }
}
