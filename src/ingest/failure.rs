//! Why frames stopped, in our own words: GStreamer's debug text repeats the url, which may hold a password.

use super::rtsp::unusable_login;
use crate::config::Source;
use crate::domain::DownReason;
use gio::prelude::TlsBackendExt;
use gstreamer::{CoreError, ResourceError, StreamError};
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: DownReason,
    pub detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.detail)
    }
}

impl std::error::Error for Failure {}

impl Failure {
    pub fn new(reason: DownReason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }

    pub(super) fn from_message(
        message: &gstreamer::message::Error,
        source: &Source,
        certificate_refused: bool,
    ) -> Self {
        let (error, debug) = (message.error(), message.debug().unwrap_or_default());
        let said = error.message().trim_end_matches('.');
        let undecodable = error.matches(CoreError::MissingPlugin) || error.matches(StreamError::CodecNotFound);
        if undecodable || debug.contains("not-linked") {
            return Self::new(
                DownReason::Unsupported,
                "it has no video that the installed GStreamer plugins can decode",
            );
        }
        let camera = match source {
            Source::File { path, .. } => {
                return Self::new(DownReason::Error, format!("cannot play {}: {said}", path.display()));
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
                    "refused the login; check the user and password, and that it offers more than SHA-256 digest"
                        .to_owned()
                }
                (None, Some(_)) => "refused the login; check the user and password".to_owned(),
            };
            return Self::new(DownReason::Unauthorized, format!("{host} {problem}"));
        }
        match error.kind::<ResourceError>() {
            _ if certificate_refused => Self::new(
                DownReason::Unreachable,
                format!(
                    "{host} showed a certificate that is not trusted; save the right one and name it with certificate = \"FILE\""
                ),
            ),
            _ if camera.address.is_tls() && !gio::TlsBackend::default().supports_tls() => {
                Self::new(DownReason::Unsupported, "rtsps needs GLib's TLS module; install glib-networking")
            }
            Some(ResourceError::NotFound) => {
                Self::new(DownReason::NotFound, format!("{host} has no such stream; check the url's path"))
            }
            Some(ResourceError::OpenReadWrite | ResourceError::OpenRead) => {
                Self::new(DownReason::Unreachable, format!("cannot connect to {host}; check its address and port"))
            }
            Some(ResourceError::Read | ResourceError::Write) => {
                Self::new(DownReason::Unreachable, format!("{host} did not answer: {said}"))
            }
            _ => Self::new(DownReason::Error, format!("{host}: {said}")),
        }
    }
}
