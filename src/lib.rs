//! Follows people across cameras that do not overlap. docs/architecture.md is the map.

#![deny(unsafe_code)]

pub mod adapt;
pub mod cli;
pub mod config;
#[cfg(feature = "cameras")]
pub mod daemon;
pub mod data;
pub mod domain;
pub mod eval;
#[cfg(feature = "cameras")]
pub mod http;
#[cfg(feature = "cameras")]
pub mod ingest;
pub mod kernels;
pub mod link;
pub mod nn;
#[cfg(feature = "cameras")]
pub mod relay;
pub mod replay;
pub mod signals;
pub mod sink;
#[cfg(feature = "cameras")]
pub mod site;
pub mod store;
#[cfg(test)]
mod testing;
pub mod tls;
pub mod track;
pub mod train;
pub mod usage;
pub mod vision;
#[cfg(feature = "cameras")]
pub mod watch;
pub mod wire;
