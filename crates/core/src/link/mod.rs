//! All cameras: decides who each track is. docs/linking.md gives the model.
//!
//! A track is either somebody new, or carries on from an earlier track: its origin. `search` finds the people worth
//! weighing, `origins` gives each of their tracks odds from `appearance` and `transit`, `association` shares the origins
//! out between the tracks that want them, and `decide` turns that into events. A track stays in the `window`, and is
//! reviewed, for some minutes after it ends. Each review also refits the odds, by incremental expectation-maximisation.
//!
//! There is no I/O, thread or clock here.

mod allowance;
mod appearance;
mod association;
mod calibration;
mod cohort;
mod decide;
mod flat_index;
mod gallery;
mod hash;
mod index;
mod learned;
mod linker;
mod merging;
mod metric;
mod normalisation;
mod nuisance;
mod operator;
mod origins;
mod review;
mod rules;
mod search;
mod side;
mod suggestions;
#[cfg(test)]
mod tests;
mod traffic;
mod transit;
mod watching;
mod watchlist;
mod window;

pub use flat_index::Entry;
pub use gallery::{Track, Verdict};
pub use hash::BinaryHash;
pub use index::{Index, Rebuild, Rebuilt};
pub use learned::{CameraSummary, Learned, RouteSummary, Summary};
pub use linker::Linker;
pub use metric::Metric;
pub use rules::{Rules, Walk};
pub use search::LINKING_BREADTH;
pub use suggestions::Suggestion;
pub use watchlist::{Watch, WatchPicture};
