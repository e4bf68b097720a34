//! The values that pass between the stages.

mod description;
mod descriptor;
mod event;
mod identities;
mod rect;
mod secret;
mod sighting;
#[cfg(feature = "rusqlite")]
mod sql;
mod time;

pub use description::{ATTRIBUTES, Description};
pub use descriptor::{Descriptor, add_scaled, dot, levelled};
pub use event::{
    Counters, Direction, DownReason, Event, EventKind, Movement, PersonId, RevisionReason, Subject, TrackId, WatchId,
};
pub use identities::Identities;
pub use rect::{Detection, Rect, UNIT};
pub use secret::Secret;
pub use sighting::{Appearance, CameraId, Place, Presence, Sighting, Thumbnail, TrackKey};
pub use time::Timestamp;
