//! Follows people across cameras that do not overlap. docs/architecture.md is the map.

#![forbid(unsafe_code)]

pub mod cli;
pub mod config;
mod daemon;
mod folders;
#[cfg(feature = "cameras")]
mod footage;
mod published;
mod signals;
