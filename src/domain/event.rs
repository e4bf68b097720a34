//! What reidd tells the world. docs/events.md gives the form that they take on the wire.

use super::{CameraId, Rect, Timestamp};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct TrackId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct PersonId(pub u64);

/// The last of each number that a site has given out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub seq: u64,
    pub track: u64,
    pub person: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DownReason {
    Unreachable,
    Unauthorized,
    NotFound,
    Unsupported,
    Stalled,
    Ended,
    Stopped,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RevisionReason {
    /// More was seen of somebody.
    Evidence,
    /// Two tracks cannot both be this person.
    Conflict,
}

/// The track that an event is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subject {
    pub camera: CameraId,
    pub track: TrackId,
    pub rect: Rect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Happening {
    CameraUp(CameraId),
    CameraDown(CameraId, DownReason),
    TrackStarted(Subject),
    TrackEnded { subject: Subject, person: PersonId, started: Timestamp, last_seen: Timestamp },
    PersonNew { subject: Subject, person: PersonId },
    PersonLinked { subject: Subject, person: PersonId, from: Subject, from_time: Timestamp, confidence: f32 },
    PersonCorrected { subject: Subject, person: PersonId, was: PersonId, supersedes: u64, reason: RevisionReason },
    PersonMerged { person: PersonId, was: PersonId, reason: RevisionReason },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub seq: u64,
    pub time: Timestamp,
    pub happening: Happening,
}
