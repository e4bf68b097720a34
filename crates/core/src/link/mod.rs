//! All cameras: decides who each track is. docs/linking.md gives the model.
//!
//! There is no I/O, thread or clock here.

mod calibration;
mod code;
mod contest;
mod crowd;
mod decide;
mod evidence;
mod gallery;
mod index;
mod learned;
mod linker;
mod looks;
mod metric;
mod nuisance;
mod operator;
mod rules;
mod search;
mod shelf;
#[cfg(test)]
mod tests;
mod traffic;
mod transit;

pub use code::Code;
pub use gallery::{Track, Verdict};
pub use index::Index;
pub use index::{Rebuild, Rebuilt};
pub use learned::{CameraSummary, Learned, RouteSummary, Summary};
pub use linker::Linker;
pub use metric::Metric;
pub use rules::{Rules, Walk};
pub use search::LINKING_BREADTH;
pub use shelf::Entry;
