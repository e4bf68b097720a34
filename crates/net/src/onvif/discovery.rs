//! WS-Discovery.

use super::soap::{envelope, text_in, url_on};
use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use roxmltree::Document;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};
use url::Url;

pub const MULTICAST: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(239, 255, 255, 250)), 3702);
/// The probe is sent this many times, since any datagram may be lost.
const PROBES: u32 = 3;
const MAX_DEVICES: usize = 2000;
const MAX_DATAGRAM: usize = 65_535;

#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    /// Where its answer came from.
    pub address: IpAddr,
    /// Its device service, at that address.
    pub service: Url,
    /// What it calls itself.
    pub name: Option<String>,
}

fn probe() -> String {
    let id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    let addressing = r#"xmlns="http://schemas.xmlsoap.org/ws/2004/08/addressing""#;
    let header = format!(
        "<Action {addressing}>http://schemas.xmlsoap.org/ws/2005/04/discovery/Probe</Action>\
         <MessageID {addressing}>urn:uuid:{id}</MessageID>\
         <To {addressing}>urn:schemas-xmlsoap-org:ws:2005:04:discovery</To>"
    );
    let body = r#"<d:Probe xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery" xmlns:dn="http://www.onvif.org/ver10/network/wsdl"><d:Types>dn:NetworkVideoTransmitter</d:Types></d:Probe>"#;
    envelope(&header, body)
}

/// `None` for anything but a camera's answer. Printers and Windows machines answer too.
fn device(answer: &[u8], address: IpAddr) -> Option<Device> {
    let answer = String::from_utf8_lossy(answer);
    let document = Document::parse(&answer).ok()?;
    let found = document.descendants().find(|node| node.has_tag_name("ProbeMatch"))?;
    let scopes = text_in(found, "Scopes").unwrap_or_default();
    let is_camera = text_in(found, "Types").is_some_and(|types| types.contains("NetworkVideoTransmitter"));
    if !is_camera && !scopes.contains("onvif://") {
        return None;
    }
    let name = scopes.split_whitespace().find_map(|scope| scope.strip_prefix("onvif://www.onvif.org/name/"));
    let services = text_in(found, "XAddrs")?.split_whitespace().filter_map(|url| url_on(address, url));
    let service =
        services.filter(|url| matches!(url.scheme(), "http" | "https")).min_by_key(|url| url.scheme() != "http");
    Some(Device {
        address,
        service: service?,
        name: name.map(|name| percent_decode_str(name).decode_utf8_lossy().into()),
    })
}

/// Sends a probe from the address `from` to each of `targets`, and lists those who answer within `wait`.
pub fn discover(from: IpAddr, targets: &[SocketAddr], wait: Duration) -> Result<Vec<Device>> {
    let socket = UdpSocket::bind((from, 0)).with_context(|| format!("cannot send from {from}"))?;
    let probe = probe();
    let mut devices = BTreeMap::new();
    let mut answer = vec![0; MAX_DATAGRAM];
    for _ in 0..PROBES {
        for target in targets {
            socket.send_to(probe.as_bytes(), target).with_context(|| format!("cannot send to {target}"))?;
        }
        let end = Instant::now() + wait / PROBES;
        while let Some(left) = end.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) {
            socket.set_read_timeout(Some(left))?;
            let (length, sender) = match socket.recv_from(&mut answer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => continue,
                received => received?,
            };
            if let Some(device) = device(&answer[..length], sender.ip()).filter(|_| devices.len() < MAX_DEVICES) {
                devices.insert((device.address, device.service.clone()), device);
            }
        }
    }
    Ok(devices.into_values().collect())
}
