//! Follows people across cameras that do not overlap. docs/architecture.md is the map.

#![deny(unsafe_code)]

pub mod adapt;
pub mod cli;
pub mod config;
pub mod daemon;
pub mod data;
pub mod domain;
pub mod eval;
pub mod http;
pub mod ingest;
pub mod kernels;
pub mod link;
pub mod nn;
pub mod relay;
pub mod replay;
pub mod sink;
pub mod site;
pub mod store;
#[cfg(test)]
mod testing;
pub mod tls;
pub mod track;
pub mod train;
pub mod vision;
pub mod watch;
pub mod wire;
