//! The binary as users run it, on real footage and through a real RTSP server.

mod files;
mod fixtures;
mod images;
mod live;
#[path = "../support/mod.rs"]
mod support;
mod training;
