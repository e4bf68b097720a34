//! `adapt` and `replay`, on little data.

use crate::fixtures::Folder;
use crate::support::footage::H264;
use reidd_core::domain::{
    Appearance, CameraId, Descriptor, Place, Presence, Sighting, Thumbnail, Timestamp, TrackKey, UNIT,
};
use reidd_core::report::{CameraMessage, Report};
use reidd_core::track::Step;
use reidd_site::store::Store;
use reidd_site::wire::{PhotoBox, PhotoPeople};
use reidd_site::{PhotoEmbedder, Settings, Setup, Site, Timing};
use reidd_testing::Noise;
use std::sync::Arc;

pub struct MadeUpEmbedder;

impl PhotoEmbedder for MadeUpEmbedder {
    fn fingerprint(&self) -> anyhow::Result<String> {
        Ok("made up".to_owned())
    }

    fn is_built_in(&self) -> bool {
        false
    }

    fn people_in_photo(&self, _: &[u8]) -> anyhow::Result<PhotoPeople> {
        unreachable!("this test searches by no photo")
    }

    fn embed_photo(&self, _: &[u8], _: Option<PhotoBox>) -> anyhow::Result<Descriptor> {
        unreachable!("this test searches by no photo")
    }

    fn crop_photo(&self, _: &[u8], _: Option<PhotoBox>) -> anyhow::Result<Thumbnail> {
        unreachable!("this test enrols nobody")
    }

    fn embed_thumbnails(&self, _: &[Thumbnail]) -> anyhow::Result<Vec<Option<Descriptor>>> {
        unreachable!("this test stores no thumbnails")
    }
}

/// One of a person's two tracks. Light changes a few of its features far more than who they are does.
fn track_in_changing_light(number: u64) -> Report {
    let person = Noise::new(number / 2).many(32);
    let light = Noise::new(!number).many(32);
    let feature = |index: usize| (person[index] + light[index] * if index < 4 { 6.0 } else { 0.8 }) as f32;
    let appearance = Appearance::new(Descriptor::new(&Vec::from_iter((0..32).map(feature))), 5);
    let camera = CameraId(number as usize % 2);
    let time = Timestamp(1_800_000_000_000_000).plus(number as f32);
    let place = Place { time, rect: UNIT };
    let sighting = Sighting {
        key: TrackKey { camera, number },
        presence: Presence::Ended,
        first: place,
        last: place,
        velocity: [0.0; 2],
        appearance: Some(appearance),
    };
    let step = Step { sightings: vec![sighting], ..Step::default() };
    Report { camera, time, message: CameraMessage::Tracks { frame: 1, size: [360, 640], step, thumbnails: Vec::new() } }
}

#[test]
fn a_metric_that_finds_people_better_is_adopted_and_can_be_reset() {
    let folder = Folder::new();
    let cameras = vec![("west".to_owned(), None), ("east".to_owned(), None)];
    let setup = Setup {
        timing: Timing::Recorded,
        embedder: Arc::new(MadeUpEmbedder),
        mot: None,
        settings: Settings { cameras, ..Settings::default() },
        resumes: false,
    };
    let site = Site::open(Store::open(&folder.path("state")).unwrap(), setup).unwrap();
    site.record(Vec::from_iter((0..300).map(track_in_changing_light)), Vec::new()).unwrap();
    site.close().unwrap();
    drop(site);
    // As if operators had corrected every link.
    let database = rusqlite::Connection::open(folder.path("state/site.sqlite")).unwrap();
    assert_eq!(database.execute("UPDATE track SET person = 1 + number / 2", []), Ok(300));
    drop(database);

    let adapt = |options: &str| folder.run(&format!("adapt --state state {options}"));
    let is_adapted = || folder.run("learned --state state --json").lines()[0]["adapted"].as_bool().unwrap();
    assert!(adapt("--dry-run").out.contains("without --dry-run") && !is_adapted());
    assert!(adapt("").out.contains("now in use") && is_adapted());
    assert!(adapt("--reset").code == Some(0) && !is_adapted());
}

#[test]
fn adapt_changes_nothing_without_evidence_and_leaves_no_crops() {
    let folder = Folder::new();
    folder.record("square.mp4", 150, &format!("{H264} ! mp4mux"));
    folder.write("cams.toml", "[[camera]]\nname = \"square\"\nurl = \"square.mp4\"\n");
    folder.run("--cameras cams.toml --state state").lines();
    folder.run("adapt --state state").assert_fails(1, "a metric needs 30");
    assert_eq!(folder.run("adapt --state state --reset").code, Some(0));

    let tuned = folder.run("adapt --tune cams.toml --out tuned --steps 1");
    assert!(tuned.out.contains("rank-1") && tuned.out.contains("not kept"), "{}{}", tuned.out, tuned.log);
    assert_eq!(std::fs::read_dir(folder.path("tuned")).unwrap().count(), 0);
}

#[test]
fn the_benchmarks_that_need_no_data_run() {
    let folder = Folder::new();
    let index = &folder.run("replay index --tracks 3000 --queries 50").lines()[0];
    assert!(index["recall_at_1"].as_f64().unwrap() >= 0.98, "{index}");
    let load = &folder.run("replay load --cameras 8 --people 200 --tracks-a-second 2 --seconds 300").lines()[0];
    assert!(["precision", "recall"].iter().all(|share| load["links"][1][share].as_f64().unwrap() > 0.8), "{load}");
}
