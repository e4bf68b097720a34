//! All cameras: decides who each track is. docs/linking.md gives the model.
//!
//! There is no I/O, thread or clock here.

mod calibration;
mod code;
mod decide;
mod evidence;
mod gallery;
mod index;
mod learned;
mod linker;
mod looks;
mod metric;
mod operator;
mod rules;
mod search;
#[cfg(test)]
mod tests;
mod transit;

pub use code::Code;
pub use gallery::{Track, Verdict};
pub use index::{Rebuild, Rebuilt};
pub use learned::{CameraSummary, Learned, RouteSummary, Summary};
pub use linker::Linker;
pub use metric::Metric;
pub use rules::{Rules, Walk};
pub use search::{Filter, Match};
