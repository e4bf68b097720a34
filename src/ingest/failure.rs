//! Why frames stopped, in our own words: GStreamer's debug text repeats the url, which may hold a password.

use crate::config::Source;
use crate::domain::DownReason;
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

    pub(super) fn from_message(message: &gstreamer::message::Error, source: &Source) -> Self {
        let (error, debug) = (message.error(), message.debug().unwrap_or_default());
        let said = error.message().trim_end_matches('.');
        let undecodable = error.matches(CoreError::MissingPlugin) || error.matches(StreamError::CodecNotFound);
        if undecodable || debug.contains("not-linked") {
            return Self::new(
                DownReason::Unsupported,
                "it has no video that the installed GStreamer plugins can decode",
            );
        }
        let host = match source {
            Source::File { path, .. } => {
                return Self::new(DownReason::Error, format!("cannot play {}: {said}", path.display()));
            }
            Source::Rtsp { address, .. } => &address.host,
        };
        match error.kind::<ResourceError>() {
            Some(ResourceError::NotAuthorized) => {
                Self::new(DownReason::Unauthorized, format!("{host} refused the login; check the user and password"))
            }
            _ if debug.contains("No supported authentication protocol") => Self::new(
                DownReason::Unauthorized,
                format!("{host} wants a login; give a user and password, and let the camera accept MD5 digest"),
            ),
            Some(ResourceError::NotFound) => {
                Self::new(DownReason::NotFound, format!("{host} has no such stream; check the url's path"))
            }
            Some(ResourceError::OpenReadWrite | ResourceError::OpenRead) => Self::new(
                DownReason::Unreachable,
                format!("cannot connect to {host}; check its address, port and certificate"),
            ),
            Some(ResourceError::Read | ResourceError::Write) => {
                Self::new(DownReason::Unreachable, format!("{host} did not answer: {said}"))
            }
            _ => Self::new(DownReason::Error, format!("{host}: {said}")),
        }
    }
}
