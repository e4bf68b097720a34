//! Events as JSON, one to a line.

use crate::domain::{
    CameraId, DownReason, Event, Happening, PersonId, Rect, RevisionReason, Subject, Timestamp, TrackId,
};
use anyhow::{Context, Result};
use serde::Serialize;
use std::io::Write;

#[derive(Serialize)]
struct Line<'a> {
    site: &'a str,
    seq: u64,
    time: String,
    #[serde(flatten)]
    body: Body<'a>,
}

#[derive(Serialize)]
struct About<'a> {
    camera: &'a str,
    track: TrackId,
    #[serde(rename = "box")]
    rect: Rect,
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Body<'a> {
    #[serde(rename = "camera.up")]
    CameraUp { camera: &'a str },
    #[serde(rename = "camera.down")]
    CameraDown { camera: &'a str, reason: DownReason },
    #[serde(rename = "track.started")]
    TrackStarted(About<'a>),
    #[serde(rename = "track.ended")]
    TrackEnded {
        #[serde(flatten)]
        about: About<'a>,
        person: PersonId,
        started: String,
        last_seen: String,
    },
    #[serde(rename = "person.new")]
    PersonNew {
        person: PersonId,
        #[serde(flatten)]
        about: About<'a>,
    },
    #[serde(rename = "person.linked")]
    PersonLinked {
        person: PersonId,
        #[serde(flatten)]
        about: About<'a>,
        from_camera: &'a str,
        from_track: TrackId,
        from_time: String,
        confidence: f32,
    },
    #[serde(rename = "person.corrected")]
    PersonCorrected {
        person: PersonId,
        was: PersonId,
        camera: &'a str,
        track: TrackId,
        supersedes: u64,
        reason: RevisionReason,
    },
    #[serde(rename = "person.merged")]
    PersonMerged { person: PersonId, was: PersonId, reason: RevisionReason },
}

pub struct JsonLines<W> {
    pub out: W,
    pub site: String,
    /// By `CameraId`.
    pub cameras: Vec<String>,
}

/// Rounds down, so that a box inside the frame stays inside.
fn four_places(value: f32) -> f32 {
    (value * 1e4).floor() / 1e4
}

impl<W: Write> JsonLines<W> {
    /// `to_utc` is the microseconds to add to the site's timeline to get UTC.
    pub fn write(&mut self, events: &[Event], to_utc: i64) -> Result<()> {
        let mut lines = Vec::new();
        for event in events {
            serde_json::to_writer(&mut lines, &self.line(event, to_utc))?;
            lines.push(b'\n');
        }
        self.out.write_all(&lines).and_then(|()| self.out.flush()).context("cannot write events to standard output")
    }

    fn line(&self, event: &Event, to_utc: i64) -> Line<'_> {
        let utc = |time: Timestamp| {
            format!("{:.3}", jiff::Timestamp::from_microsecond(time.0 + to_utc).unwrap_or(jiff::Timestamp::MAX))
        };
        let name = |camera: CameraId| self.cameras[camera.0].as_str();
        let about = |Subject { camera, track, rect }| {
            let [x, y, w, h] = [rect.x, rect.y, rect.w, rect.h].map(four_places);
            About { camera: name(camera), track, rect: Rect { x, y, w, h } }
        };
        let body = match event.happening {
            Happening::CameraUp(camera) => Body::CameraUp { camera: name(camera) },
            Happening::CameraDown(camera, reason) => Body::CameraDown { camera: name(camera), reason },
            Happening::TrackStarted(subject) => Body::TrackStarted(about(subject)),
            Happening::TrackEnded { subject, person, started, last_seen } => {
                Body::TrackEnded { about: about(subject), person, started: utc(started), last_seen: utc(last_seen) }
            }
            Happening::PersonNew { subject, person } => Body::PersonNew { person, about: about(subject) },
            Happening::PersonLinked { subject, person, from, from_time, confidence } => Body::PersonLinked {
                person,
                about: about(subject),
                from_camera: name(from.camera),
                from_track: from.track,
                from_time: utc(from_time),
                confidence: four_places(confidence),
            },
            Happening::PersonCorrected { subject: Subject { camera, track, .. }, person, was, supersedes, reason } => {
                Body::PersonCorrected { person, was, camera: name(camera), track, supersedes, reason }
            }
            Happening::PersonMerged { person, was, reason } => Body::PersonMerged { person, was, reason },
        };
        Line { site: &self.site, seq: event.seq, time: utc(event.time), body }
    }
}
