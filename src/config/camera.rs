//! `[[camera]]`.

use super::ConfigError;
use super::table::Table;
use reidd_camera::settings::{Camera, Rtsp, RtspAddress, Source, Transport, Trust};
use reidd_vision::Mask;

pub const KEYS: &[&str] = &[
    "name",
    "label",
    "url",
    "user",
    "password",
    "password_file",
    "password_credential",
    "transport",
    "certificate",
    "start_time",
    "ignore",
];
const MAX_NAME_BYTES: usize = 200;
const MAX_CORNERS: usize = 1000;

pub fn camera(table: &Table) -> Result<Camera, ConfigError> {
    let name = table.required_text("name", "lobby")?;
    if name.len() > MAX_NAME_BYTES || name.chars().any(char::is_control) {
        return Err(
            table.error("name", format!("needs a name of at most {MAX_NAME_BYTES} bytes, with no control characters"))
        );
    }
    let url = table.required_text("url", "rtsp://...")?.trim();
    let source = match url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
        Some("rtsp" | "rtsps") => rtsp_source(table, url)?,
        Some(_) => {
            return Err(table.error("url", "has a url of another kind; use rtsp://, rtsps:// or a video file's path"));
        }
        // Such a url may hold a password, so it must not be quoted as a missing file's name.
        None if !table.resolve(url).exists() && (url.contains('@') || url.to_ascii_lowercase().starts_with("rtsp")) => {
            return Err(table.error("url", "has a url that is not a file; start a camera's with rtsp://"));
        }
        None => {
            table.refuse(
                &["user", "password", "password_file", "password_credential", "transport", "certificate"],
                "is a file",
            )?;
            Source::File {
                path: table.existing_file("url")?.unwrap_or_default(),
                start_time: table.time("start_time")?,
            }
        }
    };
    Ok(Camera {
        name: name.to_owned(),
        label: table.text("label")?.filter(|label| !label.trim().is_empty()).map(str::to_owned),
        source,
        ignore: mask(table)?,
    })
}

fn mask(table: &Table) -> Result<Mask, ConfigError> {
    #[derive(serde::Deserialize)]
    #[serde(untagged)]
    enum Polygons {
        Several(Vec<Vec<[f32; 2]>>),
        One(Vec<[f32; 2]>),
    }
    let form = "polygons of [x, y] corners, as in ignore = [[[0, 0], [0.3, 0], [0.3, 0.5]]]";
    let polygons = match table.get("ignore", form, |_| true)? {
        Some(Polygons::Several(polygons)) => polygons,
        Some(Polygons::One(polygon)) => vec![polygon],
        None => Vec::new(),
    };
    let corners = polygons.concat();
    let problem = if polygons.iter().any(|polygon| polygon.len() < 3) {
        "has a polygon to ignore with fewer than three corners; list every corner of the area".to_owned()
    } else if let Some(outside) = corners.as_flattened().iter().find(|at| !(0.0..=1.0).contains(*at)) {
        format!("has a corner at {outside}; give fractions of the frame from 0 to 1, not pixels")
    } else if corners.len() > MAX_CORNERS {
        format!("has {} corners to ignore; the limit is {MAX_CORNERS}", corners.len())
    } else {
        return Ok(Mask(polygons));
    };
    Err(table.error("ignore", problem))
}

fn rtsp_source(table: &Table, url: &str) -> Result<Source, ConfigError> {
    table.refuse(&["start_time"], "is live")?;
    let address = RtspAddress::parse(url, table.text("user")?, table.secret("password")?)
        .map_err(|problem| table.error("url", problem))?;
    let transport = match table.text("transport")?.map(str::to_ascii_lowercase).as_deref() {
        None | Some("tcp") => Transport::Tcp,
        Some("udp") => Transport::Udp,
        Some(_) => return Err(table.error("transport", "has an unknown transport; use \"tcp\" or \"udp\"")),
    };
    if !address.is_tls() {
        table.refuse(&["certificate"], "has no rtsps:// url")?;
    } else if transport == Transport::Udp {
        return Err(table.error("transport", "has an rtsps:// url, which is always over TCP; remove transport"));
    }
    let trust = table.existing_file("certificate")?.map(|file| {
        anyhow::Ok(Trust { certificates: reidd_net::tls::certificates(&file)?, file: std::path::absolute(file)? })
    });
    let unusable = |error| table.error("certificate", format!("has a certificate that cannot be used: {error:#}"));
    Ok(Source::Rtsp(Rtsp { address, transport, trust: trust.transpose().map_err(unusable)? }))
}
