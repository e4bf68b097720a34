//! One site's people: the linker and the store together, and all that operators can ask of them.
//!
//! The daemon, the API and the commands share one `Site`. Its methods block. Locks are taken in the order of the
//! fields of `Shared`.

mod access;
mod catalogue;
pub mod control;
mod erasing;
mod health;
mod journal;
mod learning;
mod opening;
mod people;
mod recorder;
mod refusal;
mod renewing;
mod search;
#[cfg(test)]
mod tests;
mod upkeep;

pub use access::require;
pub use health::{CameraInfo, Counts, Outlook};
pub use opening::{Settings, Setup, Timing};
pub use refusal::Refusal;
pub use search::{MAX_RESULTS, PhotoReader};

use crate::store::{Folder, Store};
use catalogue::Catalogue;
use recorder::Recorder;
use reidd_core::status::CameraStatus;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, RwLock};

#[derive(Clone)]
pub struct Site(Arc<Shared>);

struct Shared {
    id: String,
    folder: Option<Arc<Folder>>,
    recorder: Mutex<Recorder>,
    catalogue: RwLock<Catalogue>,
    store: Mutex<Store>,
    /// With `store`: there are new events.
    logged: Condvar,
    removals: AtomicU64,
    photos: PhotoReader,
    /// Set if the cameras are in this process.
    views: OnceLock<Box<dyn CameraStatus>>,
}

/// After a panic in the middle of a change, only a restart from the disk is safe.
const POISONED: &str = "an earlier panic left the site half changed";

impl Site {
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// `None` if the site is in memory.
    pub fn folder(&self) -> Option<&Arc<Folder>> {
        self.0.folder.as_ref()
    }

    fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.0.recorder.lock().expect(POISONED)
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.store.lock().expect(POISONED)
    }
}
