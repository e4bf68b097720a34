//! The watchlist, and the alerts that it raises.

use super::{Person, PhotoBox, Time, TrackSummary};
use base64::prelude::{BASE64_STANDARD, Engine};
use reidd_core::domain::{PersonId, WatchId};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An image file, in base64.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
pub struct PhotoFile(#[schemars(with = "String")] pub Vec<u8>);

impl Serialize for PhotoFile {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for PhotoFile {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?);
        bytes.map(Self).map_err(|error| de::Error::custom(format!("a photo is not in base64: {error}")))
    }
}

/// A new entry, from `photos` or from a `person`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    /// Up to 200 bytes, and unlike any other entry's.
    pub name: String,
    /// They are left out of the totals, and raise no alert.
    #[serde(default)]
    pub staff: bool,
    /// From 0.05 to 1. By default it is 0.9, or 0.5 for staff.
    pub min_confidence: Option<f32>,
    /// Up to 1,000 bytes.
    pub reason: Option<String>,
    /// A day from now by default.
    pub until: Option<Time>,
    /// Up to 8, all in the same clothes.
    #[serde(default)]
    pub photos: Vec<PhotoFile>,
    /// Where they are in the photos, as `x,y,w,h` in fractions. By default the most prominent person is taken.
    #[serde(rename = "box")]
    pub photo_box: Option<PhotoBox>,
    pub person: Option<PersonId>,
    /// The person's `version` as it was shown. If it has changed, the answer is 409.
    pub version: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Watch {
    pub id: WatchId,
    pub name: String,
    pub staff: bool,
    /// The least confidence that is a match.
    pub min_confidence: f32,
    pub reason: Option<String>,
    /// The token or the user that added it.
    pub by: String,
    pub added: Time,
    pub until: Time,
    /// The ids of its pictures.
    pub pictures: Vec<u64>,
    /// False if it came from tracks with no thumbnails, and the embedder has changed since.
    pub can_match: bool,
}

/// A `watch.matched`, for somebody to look at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub time: Time,
    pub watch: Watch,
    /// The probability that the track is of that entry's person.
    pub confidence: f32,
    pub visit: TrackSummary,
    /// Whose track it is now.
    pub person: Person,
    /// Null until somebody has confirmed or dismissed it.
    pub confirmed: Option<bool>,
}
