//! `[[camera]]`.

use super::ConfigError;
use super::table::Table;
use reidd_camera::settings::{Address, Camera, Rotation, Rtsp, Source, Transport, Trust};
use reidd_vision::Mask;

pub const KEYS: &[&str] = &[
    "name",
    "label",
    "enabled",
    "url",
    "user",
    "password",
    "password_file",
    "password_credential",
    "transport",
    "certificate",
    "start_time",
    "rotate",
    "ignore",
];
const NETWORK_KEYS: &[&str] = &["user", "password", "password_file", "password_credential", "transport", "certificate"];
const MAX_CORNERS: usize = 1000;

pub fn camera(table: &Table) -> Result<Camera, ConfigError> {
    let name = table.name("lobby")?;
    let url = table.required_text("url", "rtsp://...")?.trim();
    let source = match url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
        Some("rtsp" | "rtsps") => rtsp_source(table, url)?,
        Some("http" | "https") => {
            table.refuse(&["transport"], "has no rtsp:// url")?;
            let address = address(table, url)?;
            Source::Http { trust: trust(table, &address)?, address }
        }
        Some("rtmp" | "rtmps") => {
            table.refuse(&["transport", "certificate"], "has an RTMP url")?;
            Source::Rtmp(address(table, url)?)
        }
        Some("v4l2") => device_source(table, url)?,
        Some(_) => {
            let kinds = "rtsp://, rtsps://, http://, https://, rtmp://, rtmps://, v4l2:// or a video file's path";
            return Err(table.error("url", format!("has a url of another kind; use {kinds}")));
        }
        // Such a url may hold a password, so it must not be quoted as a missing file's name.
        None if !table.resolve(url).exists() && (url.contains('@') || url.to_ascii_lowercase().starts_with("rtsp")) => {
            return Err(table.error("url", "has a url that is not a file; start a camera's with rtsp://"));
        }
        None => {
            table.refuse(NETWORK_KEYS, "is a file")?;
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
        rotation: rotation(table)?,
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
    table.expect_fractions("ignore", corners.as_flattened())?;
    let problem = if polygons.iter().any(|polygon| polygon.len() < 3) {
        "has a polygon to ignore with fewer than three corners; list every corner of the area".to_owned()
    } else if corners.len() > MAX_CORNERS {
        format!("has {} corners to ignore; the limit is {MAX_CORNERS}", corners.len())
    } else {
        return Ok(Mask(polygons));
    };
    Err(table.error("ignore", problem))
}

fn rotation(table: &Table) -> Result<Rotation, ConfigError> {
    let is_right_angle = |degrees: &i32| degrees % 90 == 0;
    let degrees = table.get("rotate", "90, 180 or 270 degrees clockwise, without quotes", is_right_angle)?;
    Ok(match degrees.unwrap_or(0).rem_euclid(360) {
        0 => Rotation::None,
        90 => Rotation::Quarter,
        180 => Rotation::Half,
        _ => Rotation::ThreeQuarters,
    })
}

fn address(table: &Table, url: &str) -> Result<Address, ConfigError> {
    table.refuse(&["start_time"], "is live")?;
    Address::parse(url, table.text("user")?, table.secret("password")?).map_err(|problem| table.error("url", problem))
}

fn trust(table: &Table, address: &Address) -> Result<Option<Trust>, ConfigError> {
    if !address.is_tls() {
        table.refuse(&["certificate"], "has no rtsps:// url, nor an https:// one")?;
    }
    let Some(file) = table.existing_file("certificate")? else { return Ok(None) };
    let read =
        || anyhow::Ok(Trust { certificates: reidd_net::tls::certificates(&file)?, file: std::path::absolute(&file)? });
    let unusable = |error| table.error("certificate", format!("has a certificate that cannot be used: {error:#}"));
    read().map(Some).map_err(unusable)
}

fn rtsp_source(table: &Table, url: &str) -> Result<Source, ConfigError> {
    let address = address(table, url)?;
    let transport = match table.text("transport")?.map(str::to_ascii_lowercase).as_deref() {
        None | Some("tcp") => Transport::Tcp,
        Some("udp") => Transport::Udp,
        Some(_) => return Err(table.error("transport", "has an unknown transport; use \"tcp\" or \"udp\"")),
    };
    if address.is_tls() && transport == Transport::Udp {
        return Err(table.error("transport", "has an rtsps:// url, which is always over TCP; remove transport"));
    }
    Ok(Source::Rtsp(Rtsp { trust: trust(table, &address)?, address, transport }))
}

/// The device need not be there yet: it is waited for, as any camera is.
fn device_source(table: &Table, url: &str) -> Result<Source, ConfigError> {
    table.refuse(&["start_time"], "is live")?;
    table.refuse(NETWORK_KEYS, "is a device")?;
    match url.split_once("://") {
        Some((_, path)) if path.starts_with('/') => Ok(Source::Device(path.into())),
        _ => Err(table.error("url", "needs a device's whole path, with three slashes: v4l2:///dev/video0")),
    }
}
