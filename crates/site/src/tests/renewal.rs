//! Changes of embedder.

use super::*;
use crate::control::{self, Request};
use crate::renewal::TRACKS_AT_START;
use reidd_core::link::Metric;

fn vector(site: &Site, seen: &Seen) -> Option<Appearance> {
    site.stored(seen).unwrap().sighting.appearance
}

#[test]
fn tracks_get_a_new_embedders_vectors_from_their_thumbnails_and_nothing_learned_is_carried_over() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let before = site.see(0, 0.0, 1);
    site.see_many(30);
    site.admin().set_metric(Some(Metric::new(vec![vec![1.0; 256]]))).unwrap();
    assert!(site.admin().map().unwrap().cameras[0].people > 0);
    drop(site);

    let site = open_with(folder.path(), "second", Timing::Recorded);
    let map = site.admin().map().unwrap();
    assert!(!map.adapted && map.cameras[0].people == 0 && map.cameras[0].tracks > 0, "{map:?}");
    assert!(vector(&site, &before).unwrap().descriptor.similarity(&look(1, 0)) > 0.999);
    assert_eq!(site.admin().search(&photo_of(1)).unwrap()[0].visit.track, before.track);
    assert_eq!(site.owner(&site.see(1, 400.0, 1)), site.owner(&before));
}

#[test]
fn going_back_to_an_embedder_gives_back_the_cameras_own_vectors() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let early = site.see(0, 0.0, 1);
    let original = vector(&site, &early);
    drop(site);
    let site = open_with(folder.path(), "own", Timing::Recorded);
    let meanwhile = site.see(0, 10.0, 2);
    assert_ne!(vector(&site, &early), original);
    drop(site);
    let site = open(folder.path());
    assert_eq!(vector(&site, &early), original);
    assert_eq!(vector(&site, &meanwhile).unwrap().crops, 1);
}

#[test]
fn a_track_with_no_thumbnail_keeps_its_journey_and_matches_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let privacy = Privacy { thumbnails: false, ..Privacy::default() };
    site.configure(&Settings { privacy, ..Settings::default() }).unwrap();
    let before = site.see(0, 0.0, 1);
    drop(site);
    let site = open_with(folder.path(), "second", Timing::Recorded);
    assert_ne!(site.owner(&site.see(1, 20.0, 1)), site.owner(&before));
    assert_eq!((site.person(&before).tracks, vector(&site, &before)), (1, None));
}

#[test]
fn tracks_too_many_to_renew_at_the_start_are_renewed_while_running() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let oldest = site.see(0, 0.0, 1);
    site.see_many(TRACKS_AT_START as u64 + 100);
    drop(site);
    let site = open_with(folder.path(), "second", Timing::Recorded);
    eventually("the oldest is renewed", || vector(&site, &oldest).is_some());
    let scope = Scope { to: Some(Time::new(START.plus(5.0), 0)), ..Scope::default() };
    let found = site.admin().search(&Search { scope, ..photo_of(1) }).unwrap().remove(0);
    assert!(found.visit.track == oldest.track && found.score > 0.99);
}

#[test]
fn a_search_with_no_daemon_renews_after_an_upgrade_but_not_for_a_site_with_its_own_weights() {
    let search = |folder: &Path, embedder| {
        control::ask::<Vec<Match>>(folder, Arc::new(FirstByte(embedder)), Request::Search(photo_of(1)))
    };
    let upgraded = tempfile::tempdir().unwrap();
    open(upgraded.path()).see(0, 0.0, 1);
    assert!(search(upgraded.path(), "second").unwrap()[0].score > 0.99);
    assert!(matches!(refusal(search(upgraded.path(), "own")), Refusal::Conflict(_)));

    let with_own_weights = tempfile::tempdir().unwrap();
    open_with(with_own_weights.path(), "own", Timing::Recorded).see(0, 0.0, 1);
    assert!(matches!(refusal(search(with_own_weights.path(), "second")), Refusal::Conflict(_)));
    assert_eq!(search(with_own_weights.path(), "own").unwrap().len(), 1);
}
