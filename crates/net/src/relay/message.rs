//! What an edge sends: a header and then records, each in postcard.

use anyhow::{Context, Result, bail, ensure};
use async_nats::HeaderMap;
use reidd_core::domain::{CameraId, DownReason, Movement, Rect, Sighting, Thumbnail, Timestamp, TrackKey};
use reidd_core::report::Failure;
use reidd_core::report::{CameraMessage, Report};
use reidd_core::track::{Step, Trace};
use reidd_core::zones::{Layout, Passage};
use serde::{Deserialize, Serialize};

/// The first byte of every message and spool file. It rises whenever what follows changes.
pub const PROTOCOL: u8 = 2;
/// It differs only in having no layouts or passages.
const OLDEST_PROTOCOL: u8 = 1;
/// A tracker's own numbers stay below this many bits. Above them goes the linker's number for the edge's run.
const TRACK_BITS: u32 = 40;
const MAX_NAME_BYTES: usize = 1000;
/// Of one frame.
const MAX_SIGHTINGS: usize = 2000;
const MAX_THUMBNAIL_BYTES: usize = 64 << 10;
/// NATS headers. Each has two numbers, and a reader that finds none does without.
const INSTANCE_HEADER: &str = "Reidd-Instance";
const STORED_HEADER: &str = "Reidd-Stored";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// Random, and kept in the edge's state folder.
    pub id: String,
    /// For people.
    pub name: String,
    pub embedder: String,
    /// Names and labels.
    pub cameras: Vec<(String, Option<String>)>,
    /// Its cameras are files, whose times are their own.
    pub recorded: bool,
    /// By the edge's clock.
    pub sent: Timestamp,
    pub overloaded: bool,
    /// Nothing follows from this run.
    pub leaving: bool,
    /// It travels as a NATS header.
    #[serde(skip)]
    pub instance: Option<Instance>,
}

impl Header {
    /// The rest is filled in as it is sent.
    pub fn new(name: String, embedder: String, cameras: Vec<(String, Option<String>)>, recorded: bool) -> Self {
        Self { name, embedder, cameras, recorded, ..Self::default() }
    }
}

/// One process of an edge. Two with one id and one run were started from copies of one state folder.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub run: u64,
    /// Random.
    pub nonce: u64,
}

fn header_of(name: &'static str, first: u64, second: u64) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(name, format!("{first} {second}"));
    headers
}

fn numbers_in(headers: Option<&HeaderMap>, name: &'static str) -> Option<(u64, u64)> {
    let (first, second) = headers?.get(name)?.as_str().split_once(' ')?;
    Some((first.parse().ok()?, second.parse().ok()?))
}

impl Instance {
    pub fn to_headers(self) -> HeaderMap {
        header_of(INSTANCE_HEADER, self.run, self.nonce)
    }

    pub fn from_headers(headers: Option<&HeaderMap>) -> Option<Self> {
        numbers_in(headers, INSTANCE_HEADER).map(|(run, nonce)| Self { run, nonce })
    }
}

/// In the linker's answer to a join, as the last record that it has stored.
impl Position {
    pub fn to_headers(self) -> HeaderMap {
        header_of(STORED_HEADER, self.run, self.number)
    }

    pub fn from_headers(headers: Option<&HeaderMap>) -> Option<Self> {
        numbers_in(headers, STORED_HEADER).map(|(run, number)| Self { run, number })
    }
}

/// Rises through all of one edge's records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub run: u64,
    /// From 1 in each run.
    pub number: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub position: Position,
    pub camera: String,
    pub time: Timestamp,
    pub body: RecordBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RecordBody {
    Up,
    Down(DownReason, String),
    Tracks {
        frame: u64,
        size: [usize; 2],
        sightings: Vec<Sighting>,
        /// Only from files, for `--mot-out`.
        #[serde(with = "as_json")]
        traces: Vec<Trace>,
        thumbnails: Vec<(TrackKey, Thumbnail)>,
    },
    Layout(Layout),
    Passages(Vec<Passage>),
}

/// postcard cannot take a detection's flattened box.
mod as_json {
    use reidd_core::track::Trace;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(traces: &[Trace], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&serde_json::to_string(traces).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<Trace>, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}

impl RecordBody {
    /// `None` if the linker has no use for it.
    pub fn from_message(message: CameraMessage, recorded: bool) -> Option<Self> {
        match message {
            CameraMessage::Up => Some(Self::Up),
            CameraMessage::Down(Failure { reason, detail }) => Some(Self::Down(reason, detail)),
            CameraMessage::Tracks { step, .. } if !recorded && step.sightings.is_empty() => None,
            CameraMessage::Tracks { frame, size, step, thumbnails } => {
                let traces = if recorded { step.traces } else { Vec::new() };
                Some(Self::Tracks { frame, size, sightings: step.sightings, traces, thumbnails })
            }
            CameraMessage::Layout(layout) => Some(Self::Layout(layout)),
            CameraMessage::Passages(passages) => Some(Self::Passages(passages)),
        }
    }
}

impl Record {
    /// In the linker's terms: its camera, its number for the edge's run, and microseconds to add to the edge's times.
    pub fn into_report(self, camera: CameraId, session: u64, offset: i64) -> Report {
        let rekey = |key: &mut TrackKey| *key = TrackKey { camera, number: session << TRACK_BITS | key.number };
        let shifted = |time: Timestamp| Timestamp(time.0.saturating_add(offset));
        let message = match self.body {
            RecordBody::Up => CameraMessage::Up,
            RecordBody::Down(reason, detail) => CameraMessage::Down(Failure::new(reason, detail)),
            RecordBody::Tracks { frame, size, mut sightings, mut traces, mut thumbnails } => {
                for sighting in &mut sightings {
                    rekey(&mut sighting.key);
                    for place in [&mut sighting.first, &mut sighting.last] {
                        place.time = shifted(place.time);
                    }
                }
                for trace in &mut traces {
                    match trace {
                        Trace::Seen(key, ..) => rekey(key),
                        Trace::Swap { tracks, .. } => {
                            for key in tracks {
                                rekey(key);
                            }
                        }
                    }
                }
                for (key, _) in thumbnails.iter_mut() {
                    rekey(key);
                }
                CameraMessage::Tracks { frame, size, step: Step { sightings, traces, ..Step::default() }, thumbnails }
            }
            RecordBody::Layout(layout) => CameraMessage::Layout(layout),
            RecordBody::Passages(mut passages) => {
                for passage in &mut passages {
                    rekey(&mut passage.track);
                    passage.time = shifted(passage.time);
                }
                CameraMessage::Passages(passages)
            }
        };
        Report { camera, time: shifted(self.time), message }
    }

    /// No tracker sends what this refuses, and the linker and the store rely on that.
    fn check(&self) -> Result<()> {
        check_name(&self.camera)?;
        check_time(self.time)?;
        match &self.body {
            RecordBody::Up | RecordBody::Down(..) => Ok(()),
            RecordBody::Tracks { sightings, thumbnails, .. } => check_tracks(sightings, thumbnails),
            RecordBody::Layout(layout) => check_layout(layout),
            RecordBody::Passages(passages) => passages.iter().try_for_each(check_passage),
        }
    }
}

fn check_tracks(sightings: &[Sighting], thumbnails: &[(TrackKey, Thumbnail)]) -> Result<()> {
    ensure!(sightings.len() <= MAX_SIGHTINGS, "it has over {MAX_SIGHTINGS} sightings");
    let is_small = |(_, Thumbnail(jpeg)): &(_, Thumbnail)| jpeg.len() <= MAX_THUMBNAIL_BYTES;
    ensure!(thumbnails.iter().all(is_small), "a thumbnail is over {MAX_THUMBNAIL_BYTES} bytes");
    for sighting in sightings {
        check_key(sighting.key)?;
        check_time(sighting.first.time)?;
        check_time(sighting.last.time)?;
        // A number that is not finite would be stored as JSON that cannot be read back.
        let boxes = [sighting.first.rect, sighting.last.rect].into_iter().flat_map(Rect::edges);
        ensure!(boxes.chain(sighting.velocity).all(|number| number.abs() < 1e6), "a box is not a number");
    }
    Ok(())
}

fn check_layout(layout: &Layout) -> Result<()> {
    ensure!(layout.names().count() <= Layout::MAX_SHAPES, "it has over {} zones and lines", Layout::MAX_SHAPES);
    layout.names().try_for_each(|name| check_name(name))
}

fn check_passage(passage: &Passage) -> Result<()> {
    check_key(passage.track)?;
    check_time(passage.time)?;
    if let Movement::Left { seconds } = passage.movement {
        ensure!((0.0..1e9).contains(&seconds), "the length of a stay is not a time");
    }
    check_name(&passage.name)
}

fn check_name(name: &str) -> Result<()> {
    ensure!(name.len() <= MAX_NAME_BYTES, "a name is over {MAX_NAME_BYTES} bytes");
    Ok(())
}

fn check_key(key: TrackKey) -> Result<()> {
    ensure!(key.number >> TRACK_BITS == 0, "a track's number is too large");
    Ok(())
}

/// Within these, differences of times cannot overflow.
fn check_time(time: Timestamp) -> Result<()> {
    ensure!(jiff::Timestamp::from_microsecond(time.0).is_ok(), "a time is not within 10,000 years");
    Ok(())
}

/// `records` are encoded already.
pub fn encode(header: &Header, records: &[u8]) -> Result<Vec<u8>> {
    let mut message = postcard::to_extend(header, vec![PROTOCOL])?;
    message.extend(records);
    Ok(message)
}

/// What follows the first byte of a message or a spool file, if that is a protocol that can be read.
pub fn after_protocol(bytes: &[u8]) -> Option<&[u8]> {
    let (protocol, rest) = bytes.split_first()?;
    (OLDEST_PROTOCOL..=PROTOCOL).contains(protocol).then_some(rest)
}

pub fn decode(message: &[u8]) -> Result<(Header, Vec<Record>)> {
    let Some(rest) = after_protocol(message) else {
        bail!("it does not speak protocol {PROTOCOL}; run the same version of reidd on every machine");
    };
    let (header, mut rest): (Header, _) = postcard::take_from_bytes(rest)?;
    check_time(header.sent)?;
    let mut records = Vec::new();
    while !rest.is_empty() {
        let record: Record;
        (record, rest) = postcard::take_from_bytes(rest)?;
        record.check().context("a record is damaged")?;
        records.push(record);
    }
    Ok((header, records))
}
