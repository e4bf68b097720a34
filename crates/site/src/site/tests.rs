use super::*;
use crate::Log;
use crate::Privacy;
use crate::store::vector_bytes;
use crate::wire::{Body, Caller, Erasure, GapReason, Likeness, Right, Scope, Search, Time};
use proptest::prelude::*;
use reidd_core::domain::{
    ATTRIBUTES, Appearance, CameraId, Description, PersonId, Place, Presence, Rect, Sighting, Thumbnail, Timestamp,
    TrackId, TrackKey,
};
use reidd_core::report::{News, Report};
use reidd_core::synthetic::look;
use reidd_core::track::Step;
use reidd_testing::{Noise, seeded};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

const HOUR: f32 = 3600.0;
const START: Timestamp = Timestamp(1_800_000_000_000_000);

fn admin() -> Caller {
    Caller { name: "admin".to_owned(), rights: Right::ALL.into() }
}

fn open_with(folder: &Path, embedder: &str, timing: Timing) -> Site {
    let cameras = ["lobby", "dock"].map(|name| (name.to_owned(), None)).into();
    let setup = Setup {
        timing,
        embedder: Some(embedder.to_owned()),
        photos: Box::new(|file, _| Ok(look(file[0].into(), 0))),
        mot: None,
        settings: Settings { cameras, walks: Vec::new(), privacy: Privacy::default() },
        resumes: Some(false),
    };
    Site::open(Store::open(folder).unwrap(), setup).unwrap()
}

fn open(folder: &Path) -> Site {
    open_with(folder, "first", Timing::Recorded)
}

/// One report of one track, and the bytes by which its vector and thumbnail can be found.
struct Seen {
    track: TrackId,
    traces: [Vec<u8>; 2],
}

/// Clothes below 9 have the upper colour of that number.
fn report(site: &Site, camera: usize, time: Timestamp, clothes: u64, presence: Presence) -> Seen {
    let key = TrackKey { camera: CameraId(camera), number: site.counts().given_out.track };
    let [first, last] = [time, time.plus(2.0)].map(|time| Place { time, rect: Rect::new(0.4, 0.3, 0.1, 0.4) });
    let description = Some(Description::new(std::array::from_fn(|index| f32::from(index as u64 == clothes))));
    let appearance = Appearance { description, ..Appearance::new(look(clothes, key.number + 1), 8) };
    let length = 300 + 997 * key.number as usize % 6000;
    let jpeg: Vec<_> = Noise::new(key.number).many(length).into_iter().map(|x| (x * 127.0 + 128.0) as u8).collect();
    let traces = [vector_bytes(&appearance.descriptor)[..24].to_vec(), jpeg[..24].to_vec()];
    let sightings = vec![Sighting { key, presence, first, last, velocity: [0.0; 2], appearance: Some(appearance) }];
    let (step, thumbnails) = (Step { sightings, ..Step::default() }, vec![(key, Thumbnail(jpeg.into()))]);
    let news = News::Tracks { frame: 1, size: [360, 640], step, thumbnails };
    site.record([Report { camera: key.camera, time: last.time, news }], Vec::new()).unwrap();
    Seen { track: TrackId(key.number + 1), traces }
}

fn see(site: &Site, camera: usize, seconds: f32, clothes: u64) -> Seen {
    report(site, camera, START.plus(seconds), clothes, Presence::Ended)
}

fn owner(site: &Site, seen: &Seen) -> Option<PersonId> {
    site.store().owner(seen.track).unwrap()
}

fn log(site: &Site, after: u64) -> Vec<Body> {
    site.after(after, 100_000, Duration::ZERO).unwrap().into_iter().map(|event| event.body).collect()
}

fn bytes_in(folder: &Path) -> Vec<u8> {
    std::fs::read_dir(folder).unwrap().flat_map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect()
}

/// Of the track's vector and thumbnail, how many are in the bytes.
fn found(bytes: &[u8], seen: &Seen) -> usize {
    seen.traces.iter().filter(|trace| bytes.windows(24).any(|window| window[0] == trace[0] && window == *trace)).count()
}

fn catch_up(site: &Site) {
    while site.keep_up().unwrap() {}
}

fn refusal<T>(outcome: anyhow::Result<T>) -> Refusal {
    outcome.err().expect("a refusal").downcast().unwrap()
}

#[test]
fn after_a_crash_the_same_people_are_known_and_open_tracks_are_closed() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let (gone, staying) = (see(&site, 0, 0.0, 1), report(&site, 1, START.plus(5.0), 2, Presence::Visible));
    let (people, last) = ([&gone, &staying].map(|seen| owner(&site, seen)), site.last_seq());
    drop(site);
    let site = open(folder.path());
    assert!(matches!(&log(&site, last)[..], [Body::TrackEnded { about, .. }] if about.track == staying.track));
    assert_eq!([see(&site, 1, 30.0, 1), see(&site, 0, 40.0, 2)].map(|seen| owner(&site, &seen)), people);
    assert_eq!(site.store().track(staying.track).unwrap().unwrap().sighting.presence, Presence::Ended);
    for entry in std::fs::read_dir(folder.path()).unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn new_weights_keep_the_history_but_match_nobody_from_before() {
    let folder = tempfile::tempdir().unwrap();
    let before = see(&open(folder.path()), 0, 0.0, 1);
    let site = open_with(folder.path(), "second", Timing::Recorded);
    let (after, again) = (see(&site, 1, 20.0, 1), see(&site, 0, 40.0, 1));
    assert!(owner(&site, &before) != owner(&site, &after) && owner(&site, &after) == owner(&site, &again));
    assert_eq!(site.journey(&admin(), owner(&site, &before).unwrap()).unwrap().visits.len(), 1);
    assert!(site.thumbnail(&admin(), before.track).is_ok());
}

#[test]
fn tracks_of_a_retired_built_in_embedder_get_new_vectors_from_their_thumbnails() {
    let folder = tempfile::tempdir().unwrap();
    let site = open_with(folder.path(), renewing::RETIRED[0], Timing::Recorded);
    let before = [see(&site, 0, 0.0, 1), see(&site, 0, 10.0, 2)];
    drop(site);
    // `open_with` reads a photo's first byte as its clothes.
    let (site, shown) = (open(folder.path()), before.each_ref().map(|seen| seen.traces[1][0]));
    assert_eq!(owner(&site, &see(&site, 1, 30.0, shown[0].into())), owner(&site, &before[0]));
    let likeness = Some(Likeness::Photo(vec![shown[1]]));
    let search = Search { likeness, attributes: vec![ATTRIBUTES[2].into()], scope: Scope::default(), limit: 1 };
    let found = site.search(&admin(), &search).unwrap().remove(0);
    assert!(found.visit.track == before[1].track && found.score > 0.99);
    assert!(site.thumbnail(&admin(), before[1].track).is_ok());
    assert!(renewing::Renewal::new(&site.store()).unwrap().is_done());
}

#[test]
fn tracks_too_many_to_renew_at_the_start_are_renewed_while_running() {
    let folder = tempfile::tempdir().unwrap();
    let site = open_with(folder.path(), renewing::RETIRED[1], Timing::Recorded);
    let before: Vec<_> = (0..renewing::AT_START + 20).map(|index| see(&site, 0, 10.0 * index as f32, 1)).collect();
    drop(site);
    let site = open(folder.path());
    see(&site, 1, 10.0 * before.len() as f32, 2);
    let is_done = || renewing::Renewal::new(&site.store()).unwrap().is_done();
    assert!(!is_done());
    while site.keep_up().unwrap() {}
    assert!(is_done());
    let scope = Scope { to: Some(Time::new(START.plus(5.0), 0)), ..Scope::default() };
    let likeness = Some(Likeness::Photo(vec![before[0].traces[1][0]]));
    let found = site.search(&admin(), &Search { likeness, attributes: Vec::new(), scope, limit: 1 }).unwrap().remove(0);
    assert!(found.visit.track == before[0].track && found.score > 0.99);
}

#[test]
fn an_erased_person_is_gone_from_the_files_the_log_and_the_gallery() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let (first, other, second) = (see(&site, 0, 0.0, 1), see(&site, 0, 10.0, 2), see(&site, 1, 20.0, 1));
    let (person, before) = (owner(&site, &first).unwrap(), log(&site, 0));
    site.set_name(&admin(), person, Some("a name to be erased with them")).unwrap();
    let rehearsal = site.erase(&admin(), &Erasure::Person(person), true).unwrap();
    assert_eq!((rehearsal.tracks, rehearsal.events, log(&site, 0)), (2, 6, before));
    assert_eq!(found(&bytes_in(folder.path()), &first), 2);

    site.erase(&admin(), &Erasure::Person(person), false).unwrap();
    let bytes = bytes_in(folder.path());
    assert_eq!([&first, &second, &other].map(|seen| found(&bytes, seen)), [0, 0, 2]);
    assert!(!String::from_utf8_lossy(&bytes).contains("a name to be erased"));
    let (after, gap) = (log(&site, 0), |from, to| Body::StreamGap { from, to, reason: GapReason::Erased });
    assert_eq!((&after[0], &after[4..]), (&gap(1, 3), &[gap(7, 9), Body::PersonErased { person }][..]));
    assert!(matches!(refusal(site.journey(&admin(), person)), Refusal::NotFound(_)));
    assert!(owner(&site, &see(&site, 0, 40.0, 1)) > owner(&site, &other));
}

#[test]
fn a_range_takes_its_tracks_and_everything_takes_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = [see(&site, 0, 0.0, 1), see(&site, 1, 20.0, 1), see(&site, 0, 30.0, 2), see(&site, 0, 90.0, 3)];
    let [from, to] = [15.0, 40.0].map(|seconds| Some(Time::new(START.plus(seconds), 0)));
    let passer_by = owner(&site, &seen[2]).unwrap();
    let erased = site.erase(&admin(), &Erasure::Tracks(Scope { from, to, camera: None }), false).unwrap();
    assert_eq!((erased.people, erased.tracks), (vec![passer_by], 2));
    assert_eq!(seen.each_ref().map(|seen| owner(&site, seen).is_some()), [true, false, false, true]);
    assert_eq!(site.erase(&admin(), &Erasure::Everything, false).unwrap().people.len(), 2);
    assert!(log(&site, 0).iter().all(|body| matches!(body, Body::StreamGap { .. } | Body::PersonErased { .. })));
    assert!(seen.iter().all(|seen| found(&bytes_in(folder.path()), seen) == 0) && site.map().cameras.is_empty());
}

#[test]
fn people_stop_matching_after_the_window_and_go_after_retention_unless_held() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let (passing, held) = (see(&site, 0, 0.0, 1), see(&site, 0, 10.0, 2));
    site.set_held(&admin(), owner(&site, &held).unwrap(), true).unwrap();
    see(&site, 0, 12.5 * HOUR, 4);
    let next_day = see(&site, 1, 13.0 * HOUR, 1);
    catch_up(&site);
    assert!(owner(&site, &passing).is_some() && owner(&site, &passing) != owner(&site, &next_day));

    see(&site, 0, 72.1 * HOUR, 3);
    catch_up(&site);
    assert_eq!([&passing, &held, &next_day].map(|seen| found(&bytes_in(folder.path()), seen)), [0, 2, 2]);
    assert_eq!(log(&site, 0)[0], Body::StreamGap { from: 1, to: 6, reason: GapReason::Expired });
    site.set_held(&admin(), owner(&site, &held).unwrap(), false).unwrap();
    see(&site, 0, 72.2 * HOUR, 5);
    catch_up(&site);
    assert_eq!(found(&bytes_in(folder.path()), &held), 0);
}

#[test]
fn a_host_clock_that_steps_expires_nobody_now_or_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let site = open_with(folder.path(), "first", Timing::Live);
    // It started a year slow, and was set right while reidd ran.
    let slow = site.clock().now().plus(-365.0 * 24.0 * HOUR);
    site.recorder().clock = crate::Clock::start_at(slow);
    let seen = report(&site, 0, slow.plus(-3.0), 1, Presence::Ended);
    catch_up(&site);
    drop(site);
    let site = open_with(folder.path(), "first", Timing::Live);
    catch_up(&site);
    let person = owner(&site, &seen).expect("not expired");
    let age = jiff::Timestamp::now().duration_since(site.journey(&admin(), person).unwrap().person.last_seen.0);
    assert!((0..600).contains(&age.as_secs()), "{age}");
    assert_eq!(owner(&site, &report(&site, 1, site.clock().now().plus(5.0), 1, Presence::Ended)), Some(person));
}

#[test]
fn a_command_shows_the_times_of_files_even_if_they_are_ahead_of_the_host() {
    let (folder, next_week) = (tempfile::tempdir().unwrap(), crate::Clock::start().now().plus(168.0 * HOUR));
    let seen = report(&open(folder.path()), 0, next_week, 1, Presence::Ended);
    let site = open_with(folder.path(), "first", Timing::Stopped);
    assert_eq!(site.store().visit(seen.track).unwrap().unwrap().started, Time::new(next_week, 0));
}

#[test]
fn an_operators_corrections_are_events_and_outlast_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = [see(&site, 0, 0.0, 1), see(&site, 1, 20.0, 1), see(&site, 0, 40.0, 2)];
    let [red, _, blue] = seen.each_ref().map(|seen| owner(&site, seen).unwrap());
    let last = site.last_seq();
    let split = site.reassign(&admin(), seen[1].track, None).unwrap().person;
    site.set_name(&admin(), blue, Some("<b>")).unwrap();
    assert_eq!(site.merge(&admin(), [blue, red]).unwrap().name.as_deref(), Some("<b>"));
    assert!(matches!(log(&site, last)[..], [Body::PersonCorrected { .. }, Body::PersonMerged { .. }]));
    assert!(matches!(refusal(site.reassign(&admin(), seen[1].track, None)), Refusal::Conflict(_)));
    drop(site);
    let site = open(folder.path());
    assert_eq!(seen.each_ref().map(|seen| owner(&site, seen).unwrap()), [red, split, red]);
    assert_eq!(site.journey(&admin(), blue).unwrap().person.person, red);
    let archive = site.export(&admin(), red).unwrap();
    assert_eq!((tar::Archive::new(&archive[..]).entries().unwrap().count(), found(&archive, &seen[2])), (3, 1));
}

#[test]
fn search_finds_by_photo_and_description_within_a_range_and_is_audited() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen: Vec<_> = (0..9).map(|clothes| see(&site, 0, 10.0 * clothes as f32, clothes)).collect();
    let best = |likeness, attributes: &[&str], from: f32| {
        let scope = Scope { from: Some(Time::new(START.plus(from), 0)), ..Scope::default() };
        let search =
            Search { likeness, attributes: attributes.iter().map(|&name| name.into()).collect(), scope, limit: 3 };
        site.search(&admin(), &search)
            .map(|found| found.first().filter(|best| best.score > 0.7).map(|best| best.visit.track))
    };
    assert_eq!(best(Some(Likeness::Photo(vec![4])), &[], 0.0).unwrap(), Some(seen[4].track));
    assert_eq!(best(Some(Likeness::Photo(vec![4])), &[], 45.0).unwrap(), None);
    assert_eq!(best(None, &[ATTRIBUTES[3]], 0.0).unwrap(), Some(seen[3].track));
    assert!(matches!(refusal(best(None, &["female"], 0.0)), Refusal::Invalid(_)));
    let records = site.audit_records(&admin(), None, 10).unwrap();
    assert!(records.len() == 3 && records.iter().all(|record| record.who == "admin" && record.action == "search"));
}

#[test]
fn a_token_has_only_its_rights_and_only_until_revoked() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let first = site.make_first_token().unwrap().unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("token")).unwrap().trim(), first);
    assert_eq!((site.authenticate(&first).unwrap(), site.make_first_token().unwrap()), (Some(admin()), None));
    let guard = site.add_token(&admin(), "guard", [Right::View].into()).unwrap();
    assert!(!String::from_utf8_lossy(&bytes_in(folder.path())).contains(&guard.token));
    assert!(matches!(refusal(site.erase(&guard.caller, &Erasure::Everything, true)), Refusal::Forbidden(_)));
    assert!(matches!(refusal(site.add_token(&guard.caller, "more", Right::ALL.into())), Refusal::Forbidden(_)));
    site.revoke_token(&admin(), "guard").unwrap();
    assert_eq!(site.authenticate(&guard.token).unwrap(), None);
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn no_order_of_erasures_leaves_a_byte_behind(order in Just((0..120).collect::<Vec<usize>>()).prop_shuffle()) {
        let folder = tempfile::tempdir().unwrap();
        let site = open(folder.path());
        let seen: Vec<_> = (0..120).map(|n| see(&site, 0, 10.0 * n as f32, 100 + n)).collect();
        for &index in &order[..100] {
            site.erase(&admin(), &Erasure::Person(owner(&site, &seen[index]).unwrap()), false).unwrap();
        }
        let bytes = bytes_in(folder.path());
        for (rank, &index) in order.iter().enumerate() {
            prop_assert_eq!(found(&bytes, &seen[index]), if rank < 100 { 0 } else { 2 });
        }
    }
}
