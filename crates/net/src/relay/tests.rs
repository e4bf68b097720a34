use super::message::{self, Header, Instance, Position, Record, RecordBody};
use super::roster::{Roster, SILENCE};
use super::sender::keep_embedders_apart;
use super::skew::Skew;
use super::spool::Spool;
use proptest::prelude::*;
use rand::RngExt;
use rand::rngs::StdRng;
use reidd_core::domain::{
    Appearance, CameraId, Counters, Descriptor, DownReason, Movement, Presence, Thumbnail, Timestamp, TrackKey,
};
use reidd_core::link::{Learned, Linker, Rules};
use reidd_core::report::CameraMessage;
use reidd_core::synthetic::{look, sighting};
use reidd_core::zones::Passage;
use reidd_site::store::Folder;
use reidd_testing::{damage, fuzz, seeded};
use std::time::Duration;

fn header(id: &str, camera: &str) -> Header {
    Header {
        id: id.to_owned(),
        ..Header::new(id.to_owned(), "ours".to_owned(), vec![(camera.to_owned(), None)], false)
    }
}

/// About 10 KB.
fn record(number: u64) -> Record {
    let body = RecordBody::Down(DownReason::Error, "x".repeat(10_000));
    Record { position: Position { run: 1, number }, camera: "lobby".to_owned(), time: Timestamp(0), body }
}

fn deliver(spool: &mut Spool) -> Vec<u64> {
    let mut numbers = Vec::new();
    while let Some((path, records)) = spool.next_to_send() {
        let (_, records) = message::decode(&message::encode(&header("a", "lobby"), &records).unwrap()).unwrap();
        numbers.extend(records.iter().map(|record| record.position.number));
        spool.mark_sent(&path);
    }
    numbers
}

#[test]
fn a_spool_outlasts_a_crash_in_mid_record_and_keeps_what_it_sent_until_that_is_confirmed() {
    let state = tempfile::tempdir().unwrap();
    let files = || std::fs::read_dir(state.path().join("spool")).unwrap().map(|entry| entry.unwrap().path());
    let mut spool = Spool::open(state.path(), 1 << 30).unwrap();
    for number in 1..=100 {
        spool.push(&record(number)).unwrap();
    }
    let last = std::fs::OpenOptions::new().write(true).open(files().max().unwrap()).unwrap();
    last.set_len(last.metadata().unwrap().len() - 5).unwrap();
    let mut spool = Spool::open(state.path(), 1 << 30).unwrap();
    assert_eq!(deliver(&mut spool), Vec::from_iter(1..100));
    spool.confirm(Position { run: 1, number: 60 });
    spool.rewind();
    let again = deliver(&mut spool);
    assert!((30..=61).contains(&again[0]) && again == Vec::from_iter(again[0]..100), "{again:?}");
    spool.confirm(Position { run: 1, number: 99 });
    assert_eq!(files().count(), 0);
}

#[test]
fn a_spool_and_a_message_of_protocol_1_are_read_whole() {
    let start = |number: u8| vec![1, number, 1, b'a', 0];
    let place = [&[0][..], &0.5f32.to_le_bytes().repeat(4)].concat();
    let seen = [&[0, 5, 2][..], &place, &place, &[0; 8], &[1, 1], &1f32.to_le_bytes(), &[3, 0, 1]].concat();
    let tracks = [&[2, 7, 9, 9, 1][..], &seen, b"\x02[]", &[1, 0, 5, 1, 42]].concat();
    let records = [start(1), vec![0], start(2), tracks, start(3), vec![1, 5, 0]].concat();
    let state = tempfile::tempdir().unwrap();
    std::fs::create_dir(state.path().join("spool")).unwrap();
    std::fs::write(state.path().join("spool/0000000001-000000000000001"), [&[1], &records[..]].concat()).unwrap();
    assert_eq!(deliver(&mut Spool::open(state.path(), 1 << 30).unwrap()), [1, 2, 3]);

    let header = [1, b'i', 1, b'n', 1, b'e', 1, 1, b'a', 0, 0, 0, 0, 0];
    let (header, records) = message::decode(&[&[1], &header[..], &records].concat()).unwrap();
    let RecordBody::Tracks { sightings, thumbnails, .. } = &records[1].body else { panic!("{records:?}") };
    let appearance = sightings[0].appearance.as_ref().unwrap();
    assert_eq!((&header.embedder[..], appearance.crops, appearance.grey, thumbnails[0].1.0[0]), ("e", 3, true, 42));
    assert_eq!(records[2].body, RecordBody::Down(DownReason::Ended, String::new()));
}

#[test]
fn a_passage_that_no_monitor_sends_is_refused() {
    let is_taken = |seconds: f32, name: &str| {
        let track = TrackKey { camera: CameraId(0), number: 1 };
        let passage = Passage { track, time: Timestamp(0), name: name.into(), movement: Movement::Left { seconds } };
        let record = postcard::to_stdvec(&Record { body: RecordBody::Passages(vec![passage]), ..record(1) }).unwrap();
        message::decode(&message::encode(&header("a", "lobby"), &record).unwrap()).is_ok()
    };
    assert_eq!([4.0, -1.0, f32::NAN, 1e30].map(|seconds| is_taken(seconds, "till")), [true, false, false, false]);
    assert!(!is_taken(4.0, &"x".repeat(1001)));
}

#[test]
fn a_spool_keeps_the_newest_within_its_bound_and_nothing_past_retention() {
    let state = tempfile::tempdir().unwrap();
    let mut spool = Spool::open(state.path(), 1_000_000).unwrap();
    for number in 1..=300 {
        spool.push(&record(number)).unwrap();
    }
    let kept = deliver(&mut spool);
    assert!((70..100).contains(&kept.len()) && kept == (kept[0]..=300).collect::<Vec<_>>(), "{kept:?}");
    spool.push(&record(301)).unwrap();
    spool.expire(Duration::ZERO);
    assert_eq!(deliver(&mut spool), [0; 0]);
}

#[test]
fn spooled_sightings_lose_their_vectors_only_when_the_embedder_changes() {
    let vectors_after = |embedders: &[&str]| {
        let state = tempfile::tempdir().unwrap();
        let folder = Folder::claim(state.path()).unwrap();
        let sightings = vec![sighting(0, 1, [0.0, 1.0], Presence::Ended, Some(Appearance::new(look(1, 1), 3)))];
        let body = RecordBody::Tracks { frame: 1, size: [9, 9], sightings, traces: Vec::new(), thumbnails: Vec::new() };
        Spool::open(state.path(), 1 << 30).unwrap().push(&Record { body, ..record(1) }).unwrap();
        for embedder in embedders.iter() {
            keep_embedders_apart(&folder, embedder, *embedder == "built-in").unwrap();
        }
        let (_, bytes) = Spool::open(state.path(), 1 << 30).unwrap().next_to_send().unwrap();
        let RecordBody::Tracks { sightings, .. } = postcard::from_bytes::<Record>(&bytes).unwrap().body else {
            panic!()
        };
        sightings[0].appearance.is_some()
    };
    assert!(vectors_after(&["own", "own"]));
    assert!(!vectors_after(&["own", "other"]));
    assert!(!vectors_after(&["built-in"]));
}

#[test]
fn other_weights_and_a_taken_name_are_refused_by_name_but_a_silent_edge_can_be_replaced() {
    let mut roster = Roster::new("ours".to_owned());
    let now = Timestamp(0);
    roster.admit(&header("north", "gate"), now);
    let foreign =
        roster.refusal(&Header { embedder: "theirs".to_owned(), ..header("south", "dock") }, true, now).unwrap();
    assert!(foreign.contains("\"south\"") && foreign.contains("other weights"), "{foreign}");
    let namesake = header("south", "gate");
    let later = now.plus(SILENCE);
    assert!(roster.refusal(&namesake, true, now).unwrap().contains("\"gate\" is taken by edge \"north\""));
    assert_eq!(roster.refusal(&namesake, true, later), None);
    roster.admit(&namesake, later);
    assert!(roster.refusal(&header("north", "gate"), true, later).unwrap().contains("taken by edge \"south\""));
}

#[test]
fn a_copy_of_an_edge_is_refused_by_name_but_its_own_restart_and_its_old_messages_are_not() {
    let mut roster = Roster::new("ours".to_owned());
    let process = |run, nonce| Header { instance: Some(Instance { run, nonce }), ..header("north", "gate") };
    roster.admit(&process(2, 1), Timestamp(0));
    let is_refused = |header: Header, is_live| roster.refusal(&header, is_live, Timestamp(0)).is_some();
    assert!(is_refused(process(2, 9), false) && is_refused(process(1, 9), true));
    assert!(!is_refused(process(2, 1), true) && !is_refused(process(3, 9), true) && !is_refused(process(1, 9), false));
    assert!(!is_refused(header("north", "gate"), true));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_clock_is_followed_through_delays_and_a_step(
        offsets in [-1e10f64..1e10, -1e10f64..1e10], delays in prop::collection::vec(0..3_000_000i64, 80),
    ) {
        let mut skew = Skew::default();
        for (half, offset) in offsets.map(|offset| offset as i64).into_iter().enumerate() {
            for (second, &delay) in delays.iter().enumerate().skip(40 * half).take(40) {
                let sent = second as i64 * 1_000_000;
                let delay = if second % 5 == 0 { 1000 } else { delay };
                skew.observe(Timestamp(sent - offset), Timestamp(sent + delay));
            }
            prop_assert!((skew.offset - offset).abs() <= 251_000);
        }
    }
}

/// A short message of two people's sightings in one frame.
fn sound_message(random: &mut StdRng, seconds: f32) -> Vec<u8> {
    let mut seen = || {
        let presence = [Presence::Visible, Presence::Hidden, Presence::Ended][random.random_range(0..3)];
        let vector = Descriptor::new(&look(random.random_range(0..4), random.random()).values()[..8]);
        let appearance = Appearance::new(vector, random.random_range(1..12));
        sighting(0, random.random_range(0..6), [seconds - 2.0, seconds], presence, Some(appearance))
    };
    let sightings = vec![seen(), seen()];
    let thumbnails = vec![(sightings[0].key, Thumbnail([7; 9].into()))];
    let body = RecordBody::Tracks { frame: 1, size: [9, 9], sightings, traces: Vec::new(), thumbnails };
    let record = Record { time: Timestamp(0).plus(seconds), body, ..record(1) };
    message::encode(&header("a", "lobby"), &postcard::to_stdvec(&record).unwrap()).unwrap()
}

#[test]
fn fuzz_relay_messages() {
    let mut linked = 0;
    let rounds = fuzz(200, |random| {
        let mut linker = Linker::new(Rules::new(2, Vec::new()), Counters::default());
        for step in 0..50 {
            let mut bytes = sound_message(random, step as f32);
            for _ in 0..random.random_range(0..3) {
                damage(&mut bytes, random);
            }
            for record in message::decode(&bytes).map(|(_, records)| records).unwrap_or_default() {
                let report = record.into_report(CameraId(step % 2), 1, 0);
                if let CameraMessage::Tracks { step, .. } = report.message {
                    linker.observe(report.time, step.sightings);
                    linked += 1;
                }
            }
        }
        let learned = serde_json::to_string(&linker.learned()).unwrap();
        if let Err(error) = serde_json::from_str::<Learned>(&learned) {
            panic!("what was learned cannot be read again: {error}: {learned}");
        }
    });
    assert!((rounds * 20..rounds * 45).contains(&linked), "{linked} were sound");
}
