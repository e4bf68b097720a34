//! Events as readers get them. The comments here become the published schema's descriptions.

use super::Health;
use reidd_core::domain::{
    self, CameraId, Description, Direction, DownReason, EventKind, Movement, PersonId, Rect, RevisionReason, Subject,
    Timestamp, TrackId,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

/// Shown as RFC 3339, in UTC, with milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Time(pub jiff::Timestamp);

impl Time {
    /// `to_utc` is the microseconds to add to the site's timeline to get UTC.
    pub fn new(time: Timestamp, to_utc: i64) -> Self {
        let milliseconds = time.0.saturating_add(to_utc).div_euclid(1000);
        Self(jiff::Timestamp::from_millisecond(milliseconds).unwrap_or(jiff::Timestamp::MAX))
    }

    pub fn on_timeline(self, to_utc: i64) -> Timestamp {
        Timestamp(self.0.as_microsecond() - to_utc)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.3}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// Something that happened at a site. Ignore types and fields that you do not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// A random id made with the site's state.
    pub site: String,
    /// Rises by one. A gap has the last `seq` that it stands for.
    pub seq: u64,
    /// When the frame was seen, so it may step back between events.
    pub time: Time,
    #[serde(flatten)]
    pub body: Body,
    /// The name that `person` has now, for readers who are allowed to see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct About {
    pub camera: String,
    pub track: TrackId,
    /// In fractions of the frame, from the top left.
    #[serde(rename = "box")]
    pub rect: Rect,
    /// The likely attributes of clothing and bags, with their probabilities.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub description: BTreeMap<String, f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    Erased,
    /// Past retention before this reader came to them.
    Expired,
    /// They never reached the disk.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type")]
pub enum Body {
    #[serde(rename = "camera.up")]
    CameraUp { camera: String },
    #[serde(rename = "camera.down")]
    CameraDown { camera: String, reason: DownReason },
    #[serde(rename = "track.started")]
    TrackStarted(About),
    #[serde(rename = "track.ended")]
    TrackEnded {
        #[serde(flatten)]
        about: About,
        person: PersonId,
        started: Time,
        last_seen: Time,
    },
    #[serde(rename = "person.new")]
    PersonNew {
        person: PersonId,
        #[serde(flatten)]
        about: About,
    },
    #[serde(rename = "person.linked")]
    PersonLinked {
        person: PersonId,
        #[serde(flatten)]
        about: About,
        from_camera: String,
        from_track: TrackId,
        from_time: Time,
        /// The probability that the link is right.
        confidence: f32,
    },
    #[serde(rename = "person.corrected")]
    PersonCorrected {
        person: PersonId,
        was: PersonId,
        camera: String,
        track: TrackId,
        /// The `seq` that last named the track's person.
        supersedes: u64,
        reason: RevisionReason,
    },
    #[serde(rename = "person.merged")]
    PersonMerged { person: PersonId, was: PersonId, reason: RevisionReason },
    /// Erased on request. Receivers should do the same.
    #[serde(rename = "person.erased")]
    PersonErased { person: PersonId },
    #[serde(rename = "zone.entered")]
    ZoneEntered { zone: String, camera: String, track: TrackId },
    /// It has the `track` that entered, and may follow that track's end.
    #[serde(rename = "zone.left")]
    ZoneLeft { zone: String, camera: String, track: TrackId, seconds: f32 },
    #[serde(rename = "line.crossed")]
    LineCrossed { line: String, camera: String, track: TrackId, direction: Direction },
    /// A track looks like an entry of the watchlist. Each track has one at most.
    #[serde(rename = "watch.matched")]
    WatchMatched {
        /// The entry's name.
        watch: String,
        person: PersonId,
        #[serde(flatten)]
        about: About,
        /// The probability that it is that entry's person.
        confidence: f32,
    },
    #[serde(rename = "health.changed")]
    HealthChanged(Health),
    #[serde(rename = "heartbeat")]
    Heartbeat(Health),
    /// This reader will never get the `seq`s from `from` to `to`, both included.
    #[serde(rename = "stream.gap")]
    StreamGap { from: u64, to: u64, reason: GapReason },
}

/// Rounds down, so that a box inside the frame stays inside.
pub(crate) fn four_places(value: f32) -> f32 {
    (value * 1e4).floor() / 1e4
}

pub fn likely_attributes(description: Option<Description>) -> BTreeMap<String, f32> {
    let likely = description.into_iter().flat_map(Description::probabilities).filter(|&(_, chance)| chance >= 0.5);
    likely.map(|(name, chance)| (name.to_owned(), (chance * 100.0).round() / 100.0)).collect()
}

impl Event {
    pub fn new(
        event: &domain::Event,
        site: &str,
        to_utc: i64,
        name: impl Fn(CameraId) -> String,
        health: &Health,
    ) -> Self {
        let utc = |time| Time::new(time, to_utc);
        let about = |Subject { camera, track, rect, description }| {
            let [x, y, w, h] = [rect.x, rect.y, rect.w, rect.h].map(four_places);
            About {
                camera: name(camera),
                track,
                rect: Rect { x, y, w, h },
                description: likely_attributes(description),
            }
        };
        let body = match event.kind {
            EventKind::CameraUp(camera) => Body::CameraUp { camera: name(camera) },
            EventKind::CameraDown(camera, reason) => Body::CameraDown { camera: name(camera), reason },
            EventKind::TrackStarted(subject) => Body::TrackStarted(about(subject)),
            EventKind::TrackEnded { subject, person, started, last_seen } => {
                Body::TrackEnded { about: about(subject), person, started: utc(started), last_seen: utc(last_seen) }
            }
            EventKind::PersonNew { subject, person } => Body::PersonNew { person, about: about(subject) },
            EventKind::PersonLinked { subject, person, from, from_time, confidence } => Body::PersonLinked {
                person,
                about: about(subject),
                from_camera: name(from.camera),
                from_track: from.track,
                from_time: utc(from_time),
                confidence: four_places(confidence),
            },
            EventKind::PersonCorrected { subject: Subject { camera, track, .. }, person, was, supersedes, reason } => {
                Body::PersonCorrected { person, was, camera: name(camera), track, supersedes, reason }
            }
            EventKind::PersonMerged { person, was, reason } => Body::PersonMerged { person, was, reason },
            EventKind::PersonErased(person) => Body::PersonErased { person },
            EventKind::Passage { camera, track, name: ref area, movement } => {
                let camera = name(camera);
                let area = area.to_string();
                match movement {
                    Movement::Entered => Body::ZoneEntered { zone: area, camera, track },
                    Movement::Left { seconds } => {
                        Body::ZoneLeft { zone: area, camera, track, seconds: (seconds * 1e3).round() / 1e3 }
                    }
                    Movement::Crossed(direction) => Body::LineCrossed { line: area, camera, track, direction },
                }
            }
            EventKind::WatchMatched { subject, person, name: ref watch, confidence, .. } => Body::WatchMatched {
                watch: watch.to_string(),
                person,
                about: about(subject),
                confidence: four_places(confidence),
            },
            EventKind::HealthChanged => Body::HealthChanged(health.clone()),
            EventKind::Heartbeat => Body::Heartbeat(health.clone()),
        };
        Self { site: site.to_owned(), seq: event.seq, time: utc(event.time), body, name: None }
    }
}

impl Body {
    /// Every value of `type`.
    pub const KINDS: [&str; 16] = [
        "camera.up",
        "camera.down",
        "track.started",
        "track.ended",
        "person.new",
        "person.linked",
        "person.corrected",
        "person.merged",
        "person.erased",
        "health.changed",
        "heartbeat",
        "stream.gap",
        "zone.entered",
        "zone.left",
        "line.crossed",
        "watch.matched",
    ];

    pub fn person(&self) -> Option<PersonId> {
        match *self {
            Self::TrackEnded { person, .. }
            | Self::PersonNew { person, .. }
            | Self::PersonLinked { person, .. }
            | Self::PersonCorrected { person, .. }
            | Self::PersonMerged { person, .. }
            | Self::PersonErased { person }
            | Self::WatchMatched { person, .. } => Some(person),
            _ => None,
        }
    }

    pub fn kind(&self) -> &'static str {
        Self::KINDS[match self {
            Self::CameraUp { .. } => 0,
            Self::CameraDown { .. } => 1,
            Self::TrackStarted(_) => 2,
            Self::TrackEnded { .. } => 3,
            Self::PersonNew { .. } => 4,
            Self::PersonLinked { .. } => 5,
            Self::PersonCorrected { .. } => 6,
            Self::PersonMerged { .. } => 7,
            Self::PersonErased { .. } => 8,
            Self::HealthChanged(_) => 9,
            Self::Heartbeat(_) => 10,
            Self::StreamGap { .. } => 11,
            Self::ZoneEntered { .. } => 12,
            Self::ZoneLeft { .. } => 13,
            Self::LineCrossed { .. } => 14,
            Self::WatchMatched { .. } => 15,
        }]
    }
}
