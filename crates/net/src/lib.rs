//! What a site says over the network: the API, the sinks, and the relay between edges and a linker.

pub mod http;
pub mod onvif;
pub mod relay;
pub mod sink;
pub mod tls;
