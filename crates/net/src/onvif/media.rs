//! A device's video streams, by its media service.

use super::Device;
use super::soap::{Client, element_in, text_in, url_on};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use quick_xml::escape::escape;
use reidd_core::domain::Secret;
use roxmltree::Node;
use url::Url;

const MAX_PROFILES: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    /// Streams of one source show the same picture. A recorder has a source for each channel.
    pub source: String,
    /// `[height, width]`
    pub size: [u32; 2],
    pub url: Url,
}

struct Profile {
    token: String,
    source: String,
    size: [u32; 2],
}

fn clock(reply: Node) -> Option<Timestamp> {
    let utc = element_in(reply, "UTCDateTime")?;
    let number = |name| text_in(utc, name)?.parse::<i8>().ok();
    let date = jiff::civil::Date::new(text_in(utc, "Year")?.parse().ok()?, number("Month")?, number("Day")?).ok()?;
    let time = jiff::civil::Time::new(number("Hour")?, number("Minute")?, number("Second")?, 0).ok()?;
    jiff::tz::Offset::UTC.to_timestamp(date.to_datetime(time)).ok()
}

/// `None` for one with no video.
fn profile(node: Node) -> Option<Profile> {
    let source = element_in(node, "VideoSourceConfiguration")?;
    let side = |name, attribute| {
        let encoded = element_in(node, "VideoEncoderConfiguration").and_then(|encoder| text_in(encoder, name));
        // This service cannot describe an H.265 encoder, so some cameras leave it out.
        encoded.or_else(|| element_in(source, "Bounds")?.attribute(attribute))?.parse().ok()
    };
    Some(Profile {
        token: node.attribute("token")?.to_owned(),
        source: text_in(source, "SourceToken")?.to_owned(),
        size: [side("Height", "height")?, side("Width", "width")?],
    })
}

pub fn streams(device: &Device, login: Option<&(String, Secret)>) -> Result<Vec<Stream>> {
    let mut client = Client::new();
    // A camera that will not tell the time is taken to have it right.
    if let Ok(time) = client.call(&device.service, ["device", "GetSystemDateAndTime"], "", clock) {
        client.clock_offset = time.duration_since(Timestamp::now());
    }
    client.login = login;
    let media = client.call(&device.service, ["device", "GetCapabilities"], "<Category>Media</Category>", |reply| {
        url_on(device.address, text_in(element_in(reply, "Media")?, "XAddr")?)
    })?;
    let profiles: Vec<_> = client.call(&media, ["media", "GetProfiles"], "", |reply| {
        let profiles = reply.descendants().filter(|node| node.has_tag_name("Profiles"));
        Some(profiles.filter_map(profile).take(MAX_PROFILES).collect())
    })?;
    ensure!(!profiles.is_empty(), "it has no video profile");

    let stream = |Profile { token, source, size }| {
        let arguments = format!(
            "<StreamSetup><tt:Stream>RTP-Unicast</tt:Stream><tt:Transport><tt:Protocol>RTSP</tt:Protocol>\
             </tt:Transport></StreamSetup><ProfileToken>{}</ProfileToken>",
            escape(token)
        );
        let read = |reply: Node| url_on(device.address, text_in(reply, "Uri")?);
        Ok(Stream { source, size, url: client.call(&media, ["media", "GetStreamUri"], &arguments, read)? })
    };
    // A profile that is not fully set up has no stream, and the others still count.
    let (streams, failures): (Vec<_>, Vec<_>) = profiles.into_iter().map(stream).partition(Result::is_ok);
    let outcomes = if streams.is_empty() { failures } else { streams };
    outcomes.into_iter().collect()
}
