//! Real footage, a real RTSP server and a running reidd, for the demo and the end-to-end tests.

pub mod footage;
pub mod process;
pub mod server;
