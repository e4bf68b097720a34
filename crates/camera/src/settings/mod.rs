//! Where a camera is, and what of its picture to ignore.

mod address;

pub use address::Address;

use reidd_core::domain::Timestamp;
use reidd_vision::Mask;
use rustls_pki_types::CertificateDer;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct Camera {
    pub name: String,
    pub label: Option<String>,
    pub source: Source,
    pub rotation: Rotation,
    /// On the upright picture.
    pub ignore: Mask,
}

impl Camera {
    /// A video file, named after its path.
    pub fn of_file(path: PathBuf) -> Self {
        Self {
            name: path.display().to_string(),
            label: None,
            source: Source::File { path, start_time: None },
            rotation: Rotation::None,
            ignore: Mask::default(),
        }
    }

    /// If not, a reload must restart the camera.
    pub fn gives_same_frames(&self, other: &Self) -> bool {
        self.source == other.source && self.rotation == other.rotation && self.ignore == other.ignore
    }
}

/// Clockwise, on top of what a file's own tag says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rotation {
    None,
    Quarter,
    Half,
    ThreeQuarters,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Rtsp(Rtsp),
    /// MJPEG, FLV or HLS.
    Http {
        address: Address,
        trust: Option<Trust>,
    },
    Rtmp(Address),
    /// A Video4Linux device.
    Device(PathBuf),
    File {
        path: PathBuf,
        start_time: Option<jiff::Timestamp>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rtsp {
    pub address: Address,
    pub transport: Transport,
    /// In place of the system's authorities.
    pub trust: Option<Trust>,
}

/// The camera's own certificate, or its issuer's.
#[derive(Clone, Debug, PartialEq)]
pub struct Trust {
    pub file: PathBuf,
    pub certificates: Vec<CertificateDer<'static>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Tcp,
    Udp,
}

impl Source {
    /// When a file's first frame was filmed, if that is stated.
    pub fn start_time(&self) -> Option<Timestamp> {
        let Self::File { start_time, .. } = self else { return None };
        start_time.map(|time| Timestamp(time.as_microsecond()))
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File { .. })
    }
}
