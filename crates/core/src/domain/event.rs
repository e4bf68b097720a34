//! What reidd tells the world. docs/events.md gives the form that they take on the wire.

use super::{CameraId, Description, Rect, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct TrackId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PersonId(pub u64);

/// An entry of the watchlist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct WatchId(pub u64);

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    In,
    Out,
}

/// What somebody did at a zone or a line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Movement {
    Entered,
    Left { seconds: f32 },
    Crossed(Direction),
}

/// The track that an event is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subject {
    pub camera: CameraId,
    pub track: TrackId,
    pub rect: Rect,
    pub description: Option<Description>,
}

#[derive(Clone, Debug, PartialEq)]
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
    Passage { camera: CameraId, track: TrackId, name: Arc<str>, movement: Movement },
    WatchMatched { subject: Subject, person: PersonId, watch: WatchId, name: Arc<str>, confidence: f32 },
    HealthChanged,
    Heartbeat,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub seq: u64,
    pub time: Timestamp,
    pub kind: EventKind,
}
