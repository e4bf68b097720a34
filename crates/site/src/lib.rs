//! One site's people: the linker, the store and the event log, and all that operators can ask of them.

mod clock;
mod event_log;
mod mot;
mod privacy;
mod site;
pub mod store;
pub mod wire;

pub use clock::Clock;
pub use event_log::Log;
pub use mot::{MotFiles, file_stem};
pub use privacy::Privacy;
pub use site::*;
