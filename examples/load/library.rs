//! Trials that open a site in this process.

use crate::{CAMERAS_PER_EDGE, TRACK_SECONDS, percentiles};
use anyhow::{Result, ensure};
use reidd_core::domain::{
    Appearance, CameraId, Descriptor, Detection, Place, Presence, Rect, Sighting, Thumbnail, Timestamp, TrackKey,
};
use reidd_core::report::{CameraMessage, Report};
use reidd_core::synthetic::{Crowd, Glimpse, look};
use reidd_core::track::{Step, Tracker};
use reidd_site::store::Store;
use reidd_site::wire::{Caller, Likeness, PhotoBox, PhotoPeople, Right, Search};
use reidd_site::{Clock, PhotoEmbedder, Privacy, Settings, Setup, Site, Timing};
use reidd_train::usage::resident_megabytes;
use reidd_vision::Embedder;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

const FRAME: [usize; 2] = [360, 640];
const HOUR: f32 = 3600.0;

/// Passes for the built-in embedder, so that the daemon takes the site as its own. Every photo is of somebody new.
struct MadeUpPhotos;

impl PhotoEmbedder for MadeUpPhotos {
    fn fingerprint(&self) -> Result<String> {
        Embedder::built_in_fingerprint()
    }

    fn is_built_in(&self) -> bool {
        true
    }

    fn people_in_photo(&self, _: &[u8]) -> Result<PhotoPeople> {
        Ok(PhotoPeople::default())
    }

    fn embed_photo(&self, _: &[u8], _: Option<PhotoBox>) -> Result<Descriptor> {
        Ok(look(rand::random(), 0))
    }

    fn crop_photo(&self, file: &[u8], _: Option<PhotoBox>) -> Result<Thumbnail> {
        Ok(Thumbnail(file.into()))
    }

    fn embed_thumbnails(&self, thumbnails: &[Thumbnail]) -> Result<Vec<Option<Descriptor>>> {
        Ok(vec![None; thumbnails.len()])
    }
}

fn open(state: &Path, cameras: usize, privacy: Privacy) -> Result<Site> {
    let name = |camera| format!("{}-{}", camera / CAMERAS_PER_EDGE, camera % CAMERAS_PER_EDGE);
    let cameras = (0..cameras).map(|camera| (name(camera), None)).collect();
    let settings = Settings { cameras, privacy, ..Settings::default() };
    let setup =
        Setup { timing: Timing::Recorded, embedder: Arc::new(MadeUpPhotos), mot: None, settings, resumes: false };
    Site::open(Store::open(state)?, setup)
}

/// With a thumbnail for each sighting.
fn report(camera: usize, time: Timestamp, frame: u64, step: Step) -> Report {
    let thumbnails = step.sightings.iter().map(|seen| (seen.key, Thumbnail([7; 2000].into()))).collect();
    Report { camera: CameraId(camera), time, message: CameraMessage::Tracks { frame, size: FRAME, step, thumbnails } }
}

/// Somebody crosses the view in two seconds, and the tracker goes on until it has ended their track.
fn walk_past(tracker: &mut Tracker, camera: usize, person: u64, start: Timestamp) -> Result<Vec<Report>> {
    let mut reports = Vec::new();
    for frame in 0..16 {
        let time = start.plus(frame as f32 / 3.0);
        let seen = [Detection { rect: Rect::new(0.1 + 0.03 * frame as f32, 0.3, 0.1, 0.4), score: 0.8 }];
        let detections = if frame < 6 { &seen[..] } else { &[] };
        let crop = || Appearance::new(look(person, time.0.cast_unsigned()), 1);
        let describe = |rects: &[Rect]| Ok::<_, Infallible>(rects.iter().map(|_| crop()).collect());
        reports.push(report(camera, time, frame, tracker.step(time, FRAME, detections, describe)?));
    }
    Ok(reports)
}

/// For ten hours a day, somebody new walks past four cameras in a row every 24 seconds.
pub fn soak(state: &Path, days: u32) -> Result<()> {
    let site = open(state, 4, Privacy::default())?;
    let start = Clock::start().now().plus(-24.0 * HOUR * days as f32);
    let mut trackers = [0, 1, 2, 3].map(|camera| Tracker::new(CameraId(camera)));
    for day in 0..u64::from(days) {
        for passage in 0..1500 {
            for (camera, tracker) in trackers.iter_mut().enumerate() {
                let person = day * 10_000 + passage + 3 - camera as u64;
                let seconds = day * 86_400 + passage * 24 + camera as u64 * 6;
                let reports = walk_past(tracker, camera, person, Timestamp(start.0 + seconds as i64 * 1_000_000))?;
                site.record(reports, Vec::new())?;
            }
            if passage % 25 == 24 {
                site.age_by(25.0 * 24.0)?;
            }
        }
        let disk: u64 = std::fs::read_dir(state)?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum();
        let counts = site.counts()?;
        println!(
            "day {}: {} tracks, {} people, {} tracks stored, {:.0} MB resident, {} MB on disk",
            day + 1,
            counts.given_out.track,
            counts.given_out.person,
            counts.stored_tracks,
            resident_megabytes("self")?,
            disk / 1_000_000
        );
        site.age_by(14.0 * HOUR)?;
    }
    site.close()
}

pub fn fill(state: &Path, people: usize) -> Result<()> {
    let site = open(state, 1000, Privacy::default())?;
    let mut crowd = Crowd::new(0, 1000, TRACK_SECONDS);
    let now = Clock::start().now();
    crowd.begin(now.plus(-HOUR));
    while site.counts()?.gallery_people < people {
        let ends = std::iter::from_fn(|| crowd.glimpse(now)).filter(Glimpse::is_last);
        let reports: Vec<_> = ends.take(1000).map(|glimpse| glimpse.report()).collect();
        ensure!(!reports.is_empty(), "an hour of this crowd has fewer than {people} people");
        site.record(reports, Vec::new())?;
    }

    let session = site.session(Caller { name: "load".to_owned(), rights: Right::ALL.into() });
    let search = Search { likeness: Some(Likeness::Photo(Vec::new(), None)), limit: 20, ..Search::default() };
    let mut seconds = Vec::new();
    for _ in 0..100 {
        let since = Instant::now();
        session.search(&search)?;
        seconds.push(since.elapsed().as_secs_f64());
    }
    let counts = site.counts()?;
    println!(
        "search over {} people and {} tracks: {}",
        counts.gallery_people,
        counts.stored_tracks,
        percentiles(seconds)
    );
    site.close()
}

/// Nobody is matched, which is quick, and makes the most work for an erasure. The last camera sees nobody.
pub fn history(state: &Path, tracks: usize) -> Result<()> {
    let site = open(state, CAMERAS_PER_EDGE + 1, Privacy { match_seconds: 0.0, ..Privacy::default() })?;
    let span_microseconds = 60 * 3600 * 1_000_000;
    let start = Clock::start().now().0 - span_microseconds;
    let track = |number: usize| {
        let camera = number % CAMERAS_PER_EDGE;
        let time = Timestamp(start + span_microseconds / tracks as i64 * number as i64);
        let place = |time| Place { time, rect: Rect::new(0.4, 0.3, 0.1, 0.4) };
        let sighting = Sighting {
            key: TrackKey { camera: CameraId(camera), number: number as u64 },
            presence: Presence::Ended,
            first: place(time.plus(-TRACK_SECONDS)),
            last: place(time),
            velocity: [0.0; 2],
            appearance: Some(Appearance::new(look(rand::random(), 0), 8)),
        };
        report(camera, time, 1, Step { sightings: vec![sighting], ..Step::default() })
    };
    for first in (0..tracks).step_by(2000) {
        site.record((first..tracks.min(first + 2000)).map(track), Vec::new())?;
    }
    println!("{} tracks are stored", site.counts()?.stored_tracks);
    site.close()
}
