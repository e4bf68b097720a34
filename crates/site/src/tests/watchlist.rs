use super::*;
use crate::control::{self, Request};
use crate::wire::{Enrolment, PhotoFile, Watch};

const NAME: &str = "A name that nothing else has";

/// Its first byte is the clothes, and the rest can be looked for in a file.
fn photo(clothes: u8) -> Vec<u8> {
    [&[clothes][..], b"the bytes of an enrolled photo"].concat()
}

fn by_photo(name: &str, clothes: u8) -> Enrolment {
    Enrolment { name: name.to_owned(), photos: vec![PhotoFile(photo(clothes))], ..Enrolment::default() }
}

fn by_person(site: &Site, name: &str, seen: &Seen) -> Enrolment {
    Enrolment { name: name.to_owned(), person: site.owner(seen), ..Enrolment::default() }
}

fn matches(site: &Site) -> Vec<(String, TrackId)> {
    let matched = |body| match body {
        Body::WatchMatched { watch, about, .. } => Some((watch, about.track)),
        _ => None,
    };
    site.events(0).into_iter().filter_map(matched).collect()
}

fn holds(folder: &Path, bytes: &[u8]) -> bool {
    bytes_in(folder).windows(bytes.len()).any(|window| window == bytes)
}

#[test]
fn each_track_of_somebody_enrolled_raises_one_alert_which_can_be_reviewed() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let entry = site.admin().enrol(by_photo(NAME, 1)).unwrap();
    assert_eq!(entry.until.0.duration_since(entry.added.0).as_secs(), 24 * 3600);
    site.see_many(20);
    let first = site.report(0, START.plus(300.0), 1, Presence::Visible);
    site.record([track(first.track.0 - 1, 0, START.plus(300.0), 1, Presence::Ended).0], Vec::new()).unwrap();
    drop(site);
    let site = open(folder.path());
    let second = site.see(1, 320.0, 1);
    assert_eq!(matches(&site), [first.track, second.track].map(|track| (NAME.to_owned(), track)));

    assert_eq!(site.admin().review_alert(first.track, true).unwrap().confirmed, Some(true));
    let [waiting] = &site.admin().alerts(true, 10).unwrap()[..] else { panic!("one alert waits") };
    assert_eq!((waiting.visit.track, &waiting.watch), (second.track, &entry));
    assert_eq!(site.admin().watch_picture(entry.pictures[0]).unwrap().0[..], photo(1));
    site.admin().remove_watch_named(NAME).unwrap();
    site.see(0, 340.0, 1);
    assert_eq!((matches(&site).len(), site.admin().alerts(false, 10).unwrap().len()), (2, 0));
    assert_eq!(site.audited_actions(), ["add watch", "confirm alert", "watch picture", "remove watch"]);
    assert!(site.admin().audit_records(None, 10).unwrap().iter().all(|record| !record.detail.contains(NAME)));
}

#[test]
fn a_wrong_enrolment_is_refused_and_adds_nothing() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    let seen = site.see(0, 0.0, 1);
    let sound = by_photo(NAME, 1);
    let invalid = [
        by_photo(" ", 1),
        Enrolment { photos: Vec::new(), ..sound.clone() },
        Enrolment { photos: vec![PhotoFile(photo(1)); 9], ..sound.clone() },
        Enrolment { person: site.owner(&seen), ..sound.clone() },
        Enrolment { min_confidence: Some(80.0), ..sound.clone() },
        Enrolment { reason: Some("x".repeat(1001)), ..sound.clone() },
        Enrolment { until: Some(Time::new(START, 0)), ..sound.clone() },
    ];
    for enrolment in invalid {
        assert!(matches!(refusal(site.admin().enrol(enrolment)), Refusal::Invalid(_)));
    }
    let unentitled = site.session(Caller { name: "guard".to_owned(), rights: Right::ADMINISTRATOR.into() });
    assert!(matches!(refusal(unentitled.enrol(sound.clone())), Refusal::Forbidden(_)));
    site.admin().enrol(sound.clone()).unwrap();
    for enrolment in [sound, Enrolment { version: Some(1), ..by_person(&site, "other", &seen) }] {
        assert!(matches!(refusal(site.admin().enrol(enrolment)), Refusal::Conflict(_)));
    }
    assert_eq!(site.admin().watches().unwrap().len(), 1);
}

#[test]
fn entries_outlast_their_tracks_and_a_change_of_embedder_and_can_come_before_the_first_run() {
    let folder = tempfile::tempdir().unwrap();
    control::ask::<Watch>(folder.path(), Arc::new(FirstByte("first")), Request::Enrol(by_photo("photo", 1))).unwrap();
    let site = open(folder.path());
    let seen = site.see(0, 0.0, 2);
    site.admin().enrol(by_person(&site, "journey", &seen)).unwrap();
    site.age_by(73.0 * HOUR).unwrap();
    drop(site);
    let site = open_with(folder.path(), "second", Timing::Recorded);
    let [red, blue] = [1, 2].map(|clothes| site.see(1, HOUR * clothes as f32, clothes).track);
    assert_eq!(matches(&site), [("photo".to_owned(), red), ("journey".to_owned(), blue)]);
}

#[test]
fn staff_raise_no_alert_and_are_in_no_total_unless_their_entry_is_removed() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    let [_, cashier] = [1, 2].map(|clothes| site.queue(0.0, clothes));
    site.admin().enrol(Enrolment { staff: true, ..by_person(&site, "cashier", &cashier) }).unwrap();
    site.admin().enrol(Enrolment { staff: true, ..by_photo("guard", 3) }).unwrap();
    site.queue(10.0, 3);
    let counts =
        || (site.today().unwrap().counted.visitors, site.occupancy(), site.totals(Period::Day, TotalKind::Line));
    assert_eq!(counts(), (1, 1, vec!["2023-11-15,line,lobby,door,,,1,,,1,0,".to_owned()]));
    assert_eq!(matches(&site), []);
    site.admin().remove_watch_named("guard").unwrap();
    assert_eq!(counts(), (2, 2, vec!["2023-11-15,line,lobby,door,,,2,,,2,0,".to_owned()]));
}

#[test]
fn an_entry_ends_by_itself_and_leaves_no_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let until = Some(Time::new(utc_now().plus(2.0), 0));
    site.admin().enrol(Enrolment { until, ..by_photo(NAME, 1) }).unwrap();
    eventually("it is gone", || !holds(folder.path(), &photo(1)));
    site.see(0, 0.0, 1);
    assert!(matches(&site).is_empty() && !holds(folder.path(), NAME.as_bytes()));
}

#[test]
fn erasure_takes_the_entries_that_are_of_the_erased_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let names = || Vec::from_iter(site.admin().watches().unwrap().into_iter().map(|watch| watch.name));
    let erase = |seen: &Seen, dry_run| site.admin().erase(Erasure::Person(site.owner(seen).unwrap().into()), dry_run);
    for (name, clothes) in [(NAME, 1), ("dismissed", 2)] {
        site.admin().enrol(by_photo(name, clothes)).unwrap();
    }
    let [matched, bystander, source, timed] = [1, 2, 3, 4].map(|clothes| site.see(0, 100.0 * clothes as f32, clothes));
    for (name, seen) in [("source", &source), ("timed", &timed)] {
        site.admin().enrol(by_person(&site, name, seen)).unwrap();
    }
    site.admin().review_alert(bystander.track, false).unwrap();

    assert_eq!((erase(&matched, true).unwrap().watches, names().len()), (1, 4));
    assert_eq!([&matched, &bystander, &source].map(|seen| erase(seen, false).unwrap().watches), [1, 0, 1]);
    assert!(!holds(folder.path(), NAME.as_bytes()) && !holds(folder.path(), &photo(1)));
    assert_eq!(source.traces_in(&bytes_in(folder.path())), 0);

    site.age_by(73.0 * HOUR).unwrap();
    let from = Some(Time::new(START.plus(399.0), 0));
    site.admin().erase(Erasure::Tracks(Scope { from, ..Scope::default() }), false).unwrap();
    assert_eq!((names(), timed.traces_in(&bytes_in(folder.path()))), (vec!["dismissed".to_owned()], 0));
    site.admin().erase(Erasure::Everything, false).unwrap();
    site.see(0, 1000.0, 2);
    assert!(names().is_empty() && matches(&site).is_empty());
}

#[test]
fn an_event_is_given_the_name_that_its_person_has_now() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    let people = [site.see(0, 0.0, 1), site.see(1, 20.0, 2)].map(|seen| site.owner(&seen).unwrap().into());
    site.admin().set_name(people[0], Some("Ann".to_owned())).unwrap();
    site.admin().merge(people).unwrap();
    let mut events = site.log().after(0, 100, Duration::ZERO).unwrap();
    assert!(events.iter().all(|event| event.name.is_none()));
    site.add_names(&mut events).unwrap();
    assert!(events.iter().all(|event| event.name.as_deref() == event.body.person().map(|_| "Ann")));
}
