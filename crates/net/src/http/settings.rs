//! Where the API listens.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Http {
    pub listen: Option<Listen>,
    /// The certificate's file and the key's.
    pub tls: Option<[PathBuf; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listen {
    Off,
    At(SocketAddr),
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
        match port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse()) {
            Ok(address) => Ok(Self::At(address)),
            Err(_) if text == "off" => Ok(Self::Off),
            Err(_) => Err("write an address and a port, such as 127.0.0.1:7343, 0.0.0.0:7343 or [::]:7343, or off"),
        }
    }
}
