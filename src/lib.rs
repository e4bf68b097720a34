//! Follows people across cameras that do not overlap. docs/architecture.md is the map.

#![deny(unsafe_code)]

pub mod cli;
pub mod data;
pub mod domain;
pub mod eval;
pub mod kernels;
pub mod nn;
#[cfg(test)]
mod testing;
pub mod train;
pub mod vision;
