//! One site's people: the linker, the store and the event log, and all that operators can ask of them.
//!
//! One thread, the writer, owns the linker and the only connection that writes. It takes commands from a channel, and
//! between them does long work a step at a time. Everything else reads through connections of its own. No thread ever
//! holds two locks, or waits for the writer while it holds one.
//!
//! - `Site` is the daemon's handle: it records reports and assesses health.
//! - `Session` is what the holder of a token may do.
//! - `EventLog` is what standard output, the sinks and the API's streams read.

mod clock;
pub mod control;
mod embedder;
mod event_log;
mod lookup;
mod mot;
mod privacy;
mod queries;
mod refusal;
mod renewal;
mod search_index;
mod session;
mod settings;
mod site;
mod status;
pub mod store;
#[cfg(test)]
mod tests;
mod totals;
pub mod wire;
mod writer;

pub use clock::Clock;
pub use embedder::PhotoEmbedder;
pub use event_log::{EventLog, Log, SinkNote};
pub use lookup::Lookup;
pub use mot::{MotFiles, file_stem};
pub use privacy::Privacy;
pub use refusal::Refusal;
pub use session::{MAX_RESULTS, Reassignment, Session};
pub use settings::{Settings, Setup, Timing};
pub use site::Site;
pub use status::{CameraInfo, Counts, HealthInputs};
