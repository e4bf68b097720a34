//! Whole sites on real folders, with made-up people.

mod access;
mod editing;
mod erasure;
mod random_use;
mod renewal;
mod restarts;
mod retention;
mod suggestions;
mod totals;
mod watchlist;

use crate::clock::utc_now;
use crate::store::{Store, StoredTrack, vector_bytes};
use crate::wire::{
    Body, Caller, Erasure, GapReason, Likeness, Match, Period, Person, PhotoBox, PhotoPeople, Right, Scope, Search,
    Time, TotalKind, TotalsQuery,
};
use crate::*;
use anyhow::Result;
use jiff::tz::TimeZone;
use reidd_core::domain::{
    Appearance, CameraId, Description, Descriptor, PersonId, Place, Presence, Rect, Sighting, Thumbnail, Timestamp,
    TrackId, TrackKey,
};
use reidd_core::report::{CameraMessage, Report};
use reidd_core::synthetic::look;
use reidd_core::track::Step;
use reidd_testing::Noise;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const HOUR: f32 = 3600.0;
/// 03:43:20 on 15 November 2023, by the clocks of these sites.
const START: Timestamp = Timestamp(1_700_000_000_000_000);

/// Takes a picture's first byte for the clothes in it. Only the name `own` is not built in.
struct FirstByte(&'static str);

impl PhotoEmbedder for FirstByte {
    fn fingerprint(&self) -> Result<String> {
        Ok(self.0.to_owned())
    }

    fn is_built_in(&self) -> bool {
        self.0 != "own"
    }

    fn people_in_photo(&self, _: &[u8]) -> Result<PhotoPeople> {
        Ok(PhotoPeople::default())
    }

    fn embed_photo(&self, file: &[u8], _: Option<PhotoBox>) -> Result<Descriptor> {
        Ok(look(file[0].into(), 0))
    }

    fn crop_photo(&self, file: &[u8], _: Option<PhotoBox>) -> Result<Thumbnail> {
        Ok(Thumbnail(file.into()))
    }

    fn embed_thumbnails(&self, thumbnails: &[Thumbnail]) -> Result<Vec<Option<Descriptor>>> {
        Ok(thumbnails.iter().map(|Thumbnail(jpeg)| Some(look(jpeg[0].into(), 0))).collect())
    }
}

fn open_store(store: Store, embedder: &'static str, timing: Timing) -> Site {
    let cameras = ["lobby", "dock"].map(|name| (name.to_owned(), None)).into();
    let settings = Settings { cameras, time_zone: Some(TimeZone::get("Asia/Kolkata").unwrap()), ..Settings::default() };
    Site::open(store, Setup { timing, embedder: Arc::new(FirstByte(embedder)), mot: None, settings, resumes: false })
        .unwrap()
}

fn open_with(folder: &Path, embedder: &'static str, timing: Timing) -> Site {
    open_store(Store::open(folder).unwrap(), embedder, timing)
}

fn open(folder: &Path) -> Site {
    open_with(folder, "first", Timing::Recorded)
}

/// One track, and the bytes by which its vector and thumbnail can be found in a file.
struct Seen {
    track: TrackId,
    traces: [Vec<u8>; 2],
}

impl Seen {
    /// Of the vector and the thumbnail, how many are in the bytes.
    fn traces_in(&self, bytes: &[u8]) -> usize {
        let is_found = |trace: &&Vec<u8>| bytes.windows(24).any(|window| window[0] == trace[0] && window == *trace);
        self.traces.iter().filter(is_found).count()
    }
}

/// The report of a track that gets the id `number + 1`. Clothes below 9 have the upper colour of that number.
fn track(number: u64, camera: usize, time: Timestamp, clothes: u64, presence: Presence) -> (Report, Seen) {
    let key = TrackKey { camera: CameraId(camera), number };
    let [first, last] = [time, time.plus(2.0)].map(|time| Place { time, rect: Rect::new(0.4, 0.6, 0.1, 0.4) });
    let description = Some(Description::new(std::array::from_fn(|index| f32::from(index as u64 == clothes))));
    let appearance = Appearance { description, ..Appearance::new(look(clothes, number + 1), 8) };
    let length = 300 + (997 * number % 6000) as usize;
    let mut jpeg: Vec<_> = Noise::new(number).many(length).into_iter().map(|x| (x * 127.0 + 128.0) as u8).collect();
    jpeg[0] = clothes as u8;
    let traces = [vector_bytes(&appearance.descriptor)[..24].to_vec(), jpeg[..24].to_vec()];
    let sightings = vec![Sighting { key, presence, first, last, velocity: [0.0; 2], appearance: Some(appearance) }];
    let step = Step { sightings, ..Step::default() };
    let message =
        CameraMessage::Tracks { frame: 1, size: [360, 640], step, thumbnails: vec![(key, Thumbnail(jpeg.into()))] };
    (Report { camera: key.camera, time: last.time, message }, Seen { track: TrackId(number + 1), traces })
}

impl Site {
    fn report(&self, camera: usize, time: Timestamp, clothes: u64, presence: Presence) -> Seen {
        let (report, seen) = track(self.counts().unwrap().given_out.track, camera, time, clothes, presence);
        self.record([report], Vec::new()).unwrap();
        seen
    }

    fn see(&self, camera: usize, seconds: f32, clothes: u64) -> Seen {
        self.report(camera, START.plus(seconds), clothes, Presence::Ended)
    }

    /// Strangers in the lobby, ten seconds apart.
    fn see_many(&self, count: u64) -> Vec<Seen> {
        let first = self.counts().unwrap().given_out.track;
        let stranger = |number| track(number, 0, START.plus(10.0 * number as f32), 100 + number, Presence::Ended);
        let (reports, seen): (Vec<_>, _) = (first..first + count).map(stranger).unzip();
        self.record(reports, Vec::new()).unwrap();
        seen
    }

    fn admin(&self) -> Session {
        self.session(Caller { name: "admin".to_owned(), rights: Right::ALL.into() })
    }

    fn stored(&self, seen: &Seen) -> Option<StoredTrack> {
        self.0.shared.readers.read(|reader| reader.track(seen.track)).unwrap()
    }

    fn owner(&self, seen: &Seen) -> Option<PersonId> {
        Some(self.stored(seen)?.verdict?.person)
    }

    /// Whose track it is.
    fn person(&self, seen: &Seen) -> Person {
        self.0.shared.readers.read(|reader| queries::person(reader, queries::owner(reader, seen.track)?)).unwrap()
    }

    fn events(&self, after: u64) -> Vec<Body> {
        self.log().after(after, 100_000, Duration::ZERO).unwrap().into_iter().map(|event| event.body).collect()
    }

    /// Oldest first.
    fn audited_actions(&self) -> Vec<String> {
        self.admin().audit_records(None, 1000).unwrap().into_iter().rev().map(|record| record.action).collect()
    }

    /// The CSV's rows of a kind, less their last cell.
    fn totals(&self, by: Period, kind: TotalKind) -> Vec<String> {
        let csv = self.admin().totals_as_csv(&TotalsQuery { by, kind: Some(kind), ..TotalsQuery::default() }).unwrap();
        let csv = String::from_utf8(csv).unwrap();
        csv.lines().skip(1).map(|line| line.rsplit_once(',').unwrap().0.to_owned()).collect()
    }

    fn pretend_full(&self, full: bool) {
        let change = move |writer: &mut writer::Writer| {
            writer.store.pretend_full(full);
            Ok(())
        };
        self.0.writer.call(change).unwrap();
    }
}

/// As an operator saw them.
fn shown(person: &Person) -> wire::PersonRef {
    wire::PersonRef { id: person.person, version: Some(person.version) }
}

fn split(seen: &Seen) -> Reassignment {
    Reassignment { track: seen.track, from: None, from_version: None, to: None }
}

fn photo_of(clothes: u64) -> Search {
    Search { likeness: Some(Likeness::Photo(vec![clothes as u8], None)), limit: 1, ..Search::default() }
}

fn bytes_in(folder: &Path) -> Vec<u8> {
    std::fs::read_dir(folder).unwrap().flat_map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect()
}

fn rows_in(folder: &Path, table: &str) -> i64 {
    let database = rusqlite::Connection::open(folder.join("site.sqlite")).unwrap();
    database.query_one(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[track_caller]
fn refusal<T>(outcome: Result<T>) -> Refusal {
    outcome.err().expect("a refusal").downcast().unwrap()
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let since = Instant::now();
    while !holds() {
        assert!(since.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
