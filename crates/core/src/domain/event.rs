//! What reidd tells the world. docs/events.md gives the form that they take on the wire.

use super::{CameraId, Description, Rect, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct TrackId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PersonId(pub u64);

/// The last of each number that a site has given out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub seq: u64,
    pub track: u64,
    pub person: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RevisionReason {
    /// More was seen of somebody.
    Evidence,
    /// Two tracks cannot both be this person.
    Conflict,
    /// An operator said so.
    Operator,
}

/// The track that an event is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subject {
    pub camera: CameraId,
    pub track: TrackId,
    pub rect: Rect,
    pub description: Option<Description>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventKind {
    CameraUp(CameraId),
    CameraDown(CameraId, DownReason),
    TrackStarted(Subject),
    TrackEnded { subject: Subject, person: PersonId, started: Timestamp, last_seen: Timestamp },
    PersonNew { subject: Subject, person: PersonId },
    PersonLinked { subject: Subject, person: PersonId, from: Subject, from_time: Timestamp, confidence: f32 },
    PersonCorrected { subject: Subject, person: PersonId, was: PersonId, supersedes: u64, reason: RevisionReason },
    PersonMerged { person: PersonId, was: PersonId, reason: RevisionReason },
    PersonErased(PersonId),
    HealthChanged,
    Heartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub seq: u64,
    pub time: Timestamp,
    pub kind: EventKind,
}
