use super::*;
use crate::wire::Erased;
use proptest::prelude::*;
use reidd_testing::seeded;

/// Also checks that a dry run foretold it.
fn erase(site: &Site, erasure: Erasure) -> Erased {
    let foretold = site.admin().erase(erasure.clone(), true).unwrap();
    let erased = site.admin().erase(erasure, false).unwrap();
    assert_eq!(erased, Erased { dry_run: false, ..foretold });
    erased
}

#[test]
fn an_erased_person_is_gone_from_the_files_the_log_and_the_gallery() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let [first, other, second] = [site.see(0, 0.0, 1), site.see(0, 10.0, 2), site.see(1, 20.0, 1)];
    let person = site.owner(&first).unwrap();
    let before = site.events(0);
    for name in ["a name to be erased, which was replaced", "a name to be erased with them"] {
        site.admin().set_name(person.into(), Some(name.to_owned())).unwrap();
    }
    let rehearsal = site.admin().erase(Erasure::Person(person.into()), true).unwrap();
    assert_eq!((rehearsal.tracks, rehearsal.events, site.events(0)), (2, 6, before));
    assert_eq!(first.traces_in(&bytes_in(folder.path())), 2);

    erase(&site, Erasure::Person(person.into()));
    let bytes = bytes_in(folder.path());
    assert_eq!([&first, &second, &other].map(|seen| seen.traces_in(&bytes)), [0, 0, 2]);
    assert!(!String::from_utf8_lossy(&bytes).contains("a name to be erased"));
    let after = site.events(0);
    let gap = |from, to| Body::StreamGap { from, to, reason: GapReason::Erased };
    assert_eq!((&after[0], &after[4..]), (&gap(1, 3), &[gap(7, 9), Body::PersonErased { person }][..]));
    assert!(matches!(refusal(site.admin().journey(person)), Refusal::NotFound(_)));
    assert!(site.owner(&site.see(0, 40.0, 1)) > site.owner(&other));
}

#[test]
fn a_range_takes_its_tracks_and_everything_takes_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = [site.see(0, 0.0, 1), site.see(1, 20.0, 1), site.see(0, 30.0, 2), site.see(0, 90.0, 3)];
    let [from, to] = [15.0, 40.0].map(|seconds| Some(Time::new(START.plus(seconds), 0)));
    let passer_by = site.owner(&seen[2]).unwrap();
    let erased = erase(&site, Erasure::Tracks(Scope { from, to, camera: None }));
    assert_eq!((erased.people, erased.tracks), (vec![passer_by], 2));
    assert_eq!(seen.each_ref().map(|seen| site.owner(seen).is_some()), [true, false, false, true]);
    assert_eq!(erase(&site, Erasure::Everything).people.len(), 2);
    assert!(site.events(0).iter().all(|body| matches!(body, Body::StreamGap { .. } | Body::PersonErased { .. })));
    assert!(seen.iter().all(|seen| seen.traces_in(&bytes_in(folder.path())) == 0));
    assert!(site.admin().map().unwrap().cameras.is_empty());
}

#[test]
fn an_open_track_that_is_erased_is_ignored_until_it_ends() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    site.report(0, START, 1, Presence::Visible);
    assert_eq!(erase(&site, Erasure::Everything).tracks, 1);
    let last = site.log().last_seq();
    site.record([track(0, 0, START.plus(1.0), 1, Presence::Ended).0], Vec::new()).unwrap();
    assert_eq!((site.events(last), site.counts().unwrap().stored_tracks), (vec![], 0));
}

#[test]
fn a_large_erasure_lets_linking_go_on_and_is_finished_after_a_crash_and_audited_only_then() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let crowd = site.see_many(1200);
    let last = crowd.last().unwrap();
    // Crashes as soon as it has begun.
    let begin_and_crash = |writer: &mut writer::Writer| {
        writer.begin_erasure("guard".to_owned(), &Erasure::Everything)?;
        writer.record(vec![track(1200, 1, START.plus(12_010.0), 1299, Presence::Ended).0], &[])?;
        writer.stop();
        Ok(())
    };
    site.0.writer.call(begin_and_crash).unwrap();
    assert!(site.owner(last).is_some() && site.audited_actions() == ["begin erasure"]);
    drop(site);

    let site = open(folder.path());
    let namesake = site.see(1, 12_020.0, 1298);
    assert_eq!(site.person(&namesake).tracks, 1);
    eventually("it is finished", || site.audited_actions() == ["begin erasure", "erase"]);
    let record = site.admin().audit_records(None, 1).unwrap().remove(0);
    assert_eq!([record.who, record.detail], ["guard", "everything: 1200 tracks"]);
    assert_eq!(site.admin().people(&Scope::default(), false, 1000).unwrap().len(), 2);
    assert_eq!(last.traces_in(&bytes_in(folder.path())), 0);
}

#[test]
fn an_erasure_is_not_done_while_a_reader_keeps_the_old_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = site.see(0, 0.0, 1);
    std::thread::scope(|scope| {
        let while_reading = |reader: store::Reader| {
            assert!(reader.has_tracks()?);
            let erasing = scope.spawn(|| site.admin().erase(Erasure::Everything, false));
            eventually("the track is removed", || site.health().erasures == 1);
            site.see(0, 10.0, 2);
            assert!(!erasing.is_finished() && !site.audited_actions().contains(&"erase".to_owned()));
            Ok(erasing)
        };
        site.0.shared.readers.read(while_reading).unwrap().join().unwrap().unwrap();
    });
    assert_eq!(seen.traces_in(&bytes_in(folder.path())), 0);
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn no_order_of_erasures_leaves_a_byte_behind(order in Just((0..120).collect::<Vec<usize>>()).prop_shuffle()) {
        let folder = tempfile::tempdir().unwrap();
        let site = open(folder.path());
        let seen = site.see_many(120);
        for &index in &order[..100] {
            site.admin().erase(Erasure::Person(site.owner(&seen[index]).unwrap().into()), false).unwrap();
        }
        let bytes = bytes_in(folder.path());
        for (rank, &index) in order.iter().enumerate() {
            prop_assert_eq!(seen[index].traces_in(&bytes), if rank < 100 { 0 } else { 2 });
        }
    }
}
