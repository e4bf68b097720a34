//! What the API and the commands say of people.

use super::{PhotoBox, Time};
use reidd_core::domain::{PersonId, Rect, TrackId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    /// After any merges.
    pub person: PersonId,
    pub name: Option<String>,
    /// Kept past retention.
    pub held: bool,
    pub first_seen: Time,
    pub last_seen: Time,
    pub tracks: u64,
    pub cameras: Vec<String>,
    /// The track that shows them best.
    pub cover: TrackSummary,
    /// Changes with their id, name, hold or set of tracks. Send it with an edit or an erasure, to have that refused if
    /// the person is no longer the one that was shown.
    pub version: u64,
    /// The last edit of them that can still be undone: `name`, `hold`, `release`, `merge` or `reassign`.
    pub undo: Option<String>,
}

/// A person to act on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PersonRef {
    pub id: PersonId,
    /// If it is given and is no longer theirs, the action is refused.
    pub version: Option<u64>,
}

impl From<PersonId> for PersonRef {
    fn from(id: PersonId) -> Self {
        Self { id, version: None }
    }
}

/// One track.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Visit")]
pub struct TrackSummary {
    pub track: TrackId,
    pub camera: String,
    pub started: Time,
    pub last_seen: Time,
    /// Still in view.
    pub open: bool,
    /// Where they were last, in fractions of the frame.
    #[serde(rename = "box")]
    pub rect: Rect,
    pub has_thumbnail: bool,
    /// The likely attributes of clothing and bags, with their probabilities.
    pub description: BTreeMap<String, f32>,
    /// Of the link that gave the track to this person, if one did.
    pub confidence: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Journey {
    #[serde(flatten)]
    pub person: Person,
    /// Oldest first; the latest 10,000 at most.
    pub visits: Vec<TrackSummary>,
}

/// What the linker would have changed, if an operator had not named, held or edited one of the two people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub suggestion: u64,
    /// Whether all of `from` would become one with `to`. If not, only `visit` would move.
    pub merge: bool,
    pub confidence: f32,
    pub from: Person,
    /// A track of `from`.
    pub visit: TrackSummary,
    pub to: Person,
    /// The track of `to` that it seems to carry on from.
    pub to_visit: TrackSummary,
}

/// Tracks that were in view at any moment from `from` to `to`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub camera: Option<String>,
}

/// What to look for. With a likeness and attributes both, the likeness ranks those who have the attributes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub likeness: Option<Likeness>,
    /// Names from `domain::ATTRIBUTES`.
    pub attributes: Vec<String>,
    pub scope: Scope,
    pub limit: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Likeness {
    /// An image file, and the box in it of whom to look for. With no box, that is `PhotoPeople::chosen`.
    Photo(Vec<u8>, Option<PhotoBox>),
    Track(TrackId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    #[serde(flatten)]
    pub person: Person,
    /// The cosine to a photo or track, or the chance of having every attribute. It ranks, and proves nothing.
    pub score: f32,
    /// Their track that fits best.
    pub visit: TrackSummary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Erasure {
    Person(PersonRef),
    Tracks(Scope),
    Everything,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    /// Nothing was changed.
    pub dry_run: bool,
    /// Those of whom nothing is left.
    pub people: Vec<PersonId>,
    pub tracks: u64,
    /// How many of the tracks belonged to people who were held.
    pub held_tracks: u64,
    pub events: u64,
    /// Entries of the watchlist.
    #[serde(default)]
    pub watches: u64,
}

/// Somebody in view now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LiveBox {
    pub track: TrackId,
    /// Absent until enough has been seen of them.
    pub person: Option<PersonId>,
    #[serde(rename = "box")]
    pub rect: Rect,
}
