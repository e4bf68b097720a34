//! Crashes, full disks, copies and earlier formats.

use super::*;
use crate::store::{Portrait, back_up};
use rusqlite::Connection;
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc::channel;

const SKIPPED: u64 = 10_000_000_000;

fn gaps(site: &Site) -> Vec<Body> {
    site.events(0).into_iter().filter(|body| matches!(body, Body::StreamGap { .. })).collect()
}

/// Its writes need new pages, which a disk that is full refuses.
fn see_on_a_full_disk(site: &Site) -> Seen {
    site.pretend_full(true);
    let seen = site.see(0, 500.0, 2);
    assert!(!site.is_durable());
    seen
}

#[test]
fn after_a_crash_the_same_people_are_known_and_open_tracks_are_closed() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let gone = site.see(0, 0.0, 1);
    let staying = site.report(1, START.plus(5.0), 2, Presence::Visible);
    let people = [&gone, &staying].map(|seen| site.owner(seen));
    let last = site.log().last_seq();
    drop(site);
    let site = open(folder.path());
    assert!(matches!(&site.events(last)[..], [Body::TrackEnded { about, .. }] if about.track == staying.track));
    assert_eq!([site.see(1, 30.0, 1), site.see(0, 40.0, 2)].map(|seen| site.owner(&seen)), people);
    assert_eq!(site.stored(&staying).unwrap().sighting.presence, Presence::Ended);
    for entry in std::fs::read_dir(folder.path()).unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_site_starts_though_what_it_learned_cannot_be_read() {
    let folder = tempfile::tempdir().unwrap();
    let seen = open(folder.path()).see(0, 0.0, 1);
    let database = Connection::open(folder.path().join("site.sqlite")).unwrap();
    database.execute("REPLACE INTO note VALUES ('learned', '{')", []).unwrap();
    let site = open(folder.path());
    assert_eq!(site.owner(&site.see(1, 20.0, 1)), site.owner(&seen));
}

#[test]
fn a_site_in_memory_is_read_while_it_is_written() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..50 {
                site.see_many(2);
            }
        });
        let mut seq = 0;
        while seq < 300 {
            for event in site.log().after(seq, 7, Duration::from_secs(60)).unwrap() {
                seq += 1;
                assert!(event.seq == seq && !matches!(event.body, Body::StreamGap { .. }), "{event:?}");
            }
        }
    });
    assert!(!site.admin().people(&Scope::default(), false, 5).unwrap().is_empty());
}

#[test]
fn queries_and_the_writer_do_not_wait_for_each_other_and_a_stuck_writer_shows() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = site.0.shared.readers.read(|reader| {
        assert!(!reader.has_tracks()?);
        Ok(site.see(0, 0.0, 1))
    });
    let seen = seen.unwrap();

    let (stuck, is_stuck) = channel();
    let (release, released) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            site.0.writer.call(move |writer| {
                writer.shared.status.lock().writer_seen -= Duration::from_secs(16);
                stuck.send(())?;
                Ok(released.recv()?)
            })
        });
        is_stuck.recv().unwrap();
        assert!(!site.is_progressing());
        assert_eq!(site.admin().people(&Scope::default(), false, 5).unwrap()[0].cover.track, seen.track);
        assert_eq!(site.events(0).len(), 3);
        release.send(()).unwrap();
    });
    eventually("it is seen again", || site.is_progressing());
}

#[test]
fn what_a_full_disk_would_not_take_is_read_meanwhile_and_written_later() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let first = site.see(0, 0.0, 1);
    let unwritten = see_on_a_full_disk(&site);
    let all = site.events(0);
    assert!(all.len() == 6 && gaps(&site).is_empty() && site.owner(&unwritten).is_none());
    let error = site.admin().set_held(shown(&site.person(&first)), true).unwrap_err().to_string();
    assert!(error.contains("make room"), "{error}");
    assert!(site.admin().thumbnail(first.track).is_ok());

    site.pretend_full(false);
    eventually("it is written", || site.is_durable());
    drop(site);
    let site = open(folder.path());
    assert_eq!(site.events(0), all);
    assert_eq!(site.audited_actions(), ["thumbnail"]);
    assert!(site.owner(&unwritten).is_some());
}

#[test]
fn no_number_is_used_again_after_a_full_disk_or_in_a_backup_or_a_copy() {
    let [folder, backup, copy] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let site = open(folder.path());
    let first = site.see(0, 0.0, 1);
    back_up(folder.path(), backup.path()).unwrap();
    assert!(format!("{:#}", back_up(folder.path(), backup.path()).unwrap_err()).contains("holds a site already"));
    for entry in std::fs::read_dir(folder.path()).unwrap().flatten() {
        std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    see_on_a_full_disk(&site);
    drop(site);
    for folder in [folder, backup, copy] {
        let site = open(folder.path());
        let next = site.see(1, 600.0, 3);
        assert!(site.owner(&first).is_some() && next.track.0 > SKIPPED && site.owner(&next).unwrap().0 > SKIPPED);
        assert_eq!(gaps(&site), [Body::StreamGap { from: 4, to: 3 + SKIPPED, reason: GapReason::Lost }]);
    }
}

#[test]
fn a_state_that_is_moved_keeps_its_numbers() {
    let parent = tempfile::tempdir().unwrap();
    open(&parent.path().join("old")).see(0, 0.0, 1);
    std::fs::rename(parent.path().join("old"), parent.path().join("new")).unwrap();
    assert_eq!(open(&parent.path().join("new")).see(0, 10.0, 2).track, TrackId(2));
}

#[test]
fn format_1_opens_with_its_id_and_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let released = "CREATE TABLE site (id TEXT NOT NULL, last_seq INTEGER NOT NULL DEFAULT 0,
        last_track INTEGER NOT NULL DEFAULT 0, last_person INTEGER NOT NULL DEFAULT 0) STRICT;
        INSERT INTO site VALUES ('abc', 9, 5, 3); PRAGMA user_version = 1; PRAGMA journal_mode = WAL";
    Connection::open(folder.path().join("site.sqlite")).unwrap().execute_batch(released).unwrap();
    let site = open(folder.path());
    let seen = site.see(0, 0.0, 1);
    assert_eq!((site.id(), seen.track, site.owner(&seen)), ("abc", TrackId(6), Some(PersonId(4))));
    assert_eq!(gaps(&site), [Body::StreamGap { from: 1, to: 9, reason: GapReason::Expired }]);
}

/// A recording from long ago, which a command has opened since: person 1 has a name and a hold, and was once person 3.
fn write_format_2(folder: &Path) {
    let database = Connection::open(folder.join("site.sqlite")).unwrap();
    database.execute_batch(include_str!("../store/format-1.sql")).unwrap();
    database.execute_batch(include_str!("../store/format-2.sql")).unwrap();
    let contents = "PRAGMA user_version = 2; PRAGMA journal_mode = WAL;
        UPDATE site SET last_seq = 1, last_track = 3, last_person = 3, now = unixepoch() * 1000000;
        INSERT INTO camera VALUES (0, 'lobby'); INSERT INTO generation VALUES (1, 'retired');
        INSERT INTO note VALUES ('embedder', 'retired'), ('metric', '{\"rows\": [[1.0]]}');
        INSERT INTO person VALUES (1, 'Courier', 1); INSERT INTO alias VALUES (3, 1, 0);
        INSERT INTO token VALUES ('admin', x'01', '[\"view\",\"search\",\"edit\",\"erase\"]'), ('guard', x'02', '[\"view\"]');
        INSERT INTO audit VALUES (1, 0, 'admin', 'hold', 'person 1');
        INSERT INTO event VALUES (1, unixepoch() * 1000000, NULL, NULL, NULL, NULL,
            '{\"site\":\"a\",\"seq\":1,\"time\":\"2023-11-14T22:13:20.000Z\",\"type\":\"camera.up\",\"camera\":\"lobby\"}')";
    database.execute_batch(contents).unwrap();
    for (id, person) in [(1, 1), (2, 2), (3, 1)] {
        let track =
            "INSERT INTO track VALUES (?1, 0, ?1, 0, ?2, ?2 + 1, zeroblob(40), 1, 8, 0, NULL, 1, ?3, 1, 0, NULL)";
        database.execute(track, (id, START.plus(10.0 * id as f32), person)).unwrap();
        let descriptor = Some(Descriptor::new(&[1.0; 512]));
        let portrait = Portrait { descriptor, thumbnail: Some(Thumbnail([person].into())), renewed: None };
        database.execute("INSERT INTO portrait VALUES (?, ?)", (id, portrait.to_bytes())).unwrap();
    }
    std::fs::write(folder.join("durable"), "").unwrap();
}

#[test]
fn format_2_opens_whole_and_is_renewed() {
    let folder = tempfile::tempdir().unwrap();
    write_format_2(folder.path());
    let site = open_with(folder.path(), "first", Timing::Live);
    site.age_by(0.0).unwrap();
    let journey = site.admin().journey(PersonId(3)).unwrap();
    let Person { person, name, held, .. } = journey.person;
    assert_eq!((person, name.as_deref(), held, journey.visits.len()), (PersonId(1), Some("Courier"), true, 2));
    assert_eq!(journey.visits[0].started, Time::new(START.plus(10.0), 0));
    assert_eq!(site.admin().search(&photo_of(2)).unwrap()[0].person.person, PersonId(2));
    assert_eq!(site.events(0), [Body::CameraUp { camera: "lobby".to_owned() }]);
    assert_eq!(site.audited_actions(), ["hold", "view", "search"]);
    assert_eq!(site.counts().unwrap().given_out.track, 3);
    assert!(!site.admin().map().unwrap().adapted);
    let rights = Vec::from_iter(site.admin().tokens().unwrap().into_iter().map(|token| token.rights));
    assert_eq!(rights, [Right::ALL.into(), [Right::View].into()]);

    // They were never counted, so nothing is taken off for them.
    site.admin().merge([1, 2].map(|person| PersonId(person).into())).unwrap();
    assert_eq!(rows_in(folder.path(), "total"), 0);
}
