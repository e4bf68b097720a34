//! The authorities that a camera's `certificate` puts in place of the system's.

use crate::settings::Trust;
use gstreamer::Element;
use gstreamer::prelude::*;
use reidd_core::domain::DownReason;
use reidd_core::report::Failure;

pub fn set_authorities(source: &Element, trust: Option<&Trust>) -> Result<(), Failure> {
    if let Some(trust) = trust {
        let unusable = |error| Failure::new(DownReason::Error, format!("cannot use {}: {error}", trust.file.display()));
        source.set_property("tls-database", gio::TlsFileDatabase::new(&trust.file).map_err(unusable)?);
    }
    Ok(())
}
