//! Data sets, evaluation, training, adaptation to a site, and benchmarks of the linker.

pub mod adapt;
pub mod data;
pub mod eval;
pub mod replay;
pub mod train;
pub mod usage;
mod xqda;
