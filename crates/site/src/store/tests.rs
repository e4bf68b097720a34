use super::*;
use crate::wire::{Body, Event, GapReason, Time};

fn refusal(folder: &Path) -> String {
    format!("{:#}", Store::open(folder).err().expect("a refusal"))
}

/// Logs one event with a long name, and returns its `seq`.
fn speak(store: &mut Store) -> u64 {
    let mut mark = store.mark;
    mark.counters.seq += 1;
    let (site, time, body) = (store.site.clone(), Time::new(mark.now, 0), Body::CameraUp { camera: "x".repeat(5000) });
    store.commit(vec![Change::Event(Event { site, seq: mark.counters.seq, time, body })], mark).unwrap();
    mark.counters.seq
}

fn limit_pages(store: &Store, pages: u32) {
    store.database.pragma_update(None, "max_page_count", pages).unwrap();
}

/// Each event's `seq`, and the start and reason of each gap.
fn log(store: &Store) -> Vec<(u64, Option<(u64, GapReason)>)> {
    let gap = |body| if let Body::StreamGap { from, reason, .. } = body { Some((from, reason)) } else { None };
    store.events_after(0, 100).unwrap().into_iter().map(|event| (event.seq, gap(event.body))).collect()
}

#[test]
fn a_site_keeps_its_id_and_numbers_and_shares_neither() {
    let (folder, counters) = (tempfile::tempdir().unwrap(), Counters { seq: 9, track: 5, person: 3 });
    let mut first = Store::open(folder.path()).unwrap();
    first.mark.counters = counters;
    first.settle().unwrap();
    assert!(refusal(folder.path()).contains("another reidd"));
    let site = first.site.clone();
    drop(first);
    let second = Store::open(folder.path()).unwrap();
    assert_eq!((&second.site, second.mark.counters), (&site, counters));
    assert_ne!(Store::in_memory().unwrap().site, site);
}

#[test]
fn a_newer_or_damaged_store_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("site.sqlite");
    Connection::open(&path).unwrap().pragma_update(None, "user_version", FORMATS.len() as u32 + 1).unwrap();
    assert!(refusal(folder.path()).contains("upgrade reidd"));
    std::fs::write(&path, [7; 5000]).unwrap();
    assert!(refusal(folder.path()).contains("not a database"));
    assert_eq!(std::fs::read(&path).unwrap(), [7; 5000]);

    std::fs::remove_file(&path).unwrap();
    speak(&mut Store::open(folder.path()).unwrap());
    let mut scratched = std::fs::read(&path).unwrap();
    scratched[10 * 4096..][..4096].fill(7);
    for (bytes, why) in [(scratched, "damaged"), (Vec::new(), "emptied")] {
        std::fs::write(&path, &bytes).unwrap();
        assert!(refusal(folder.path()).contains(why), "{}", refusal(folder.path()));
        assert_eq!(std::fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn format_1_opens_with_its_id_and_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let released = "CREATE TABLE site (id TEXT NOT NULL, last_seq INTEGER NOT NULL DEFAULT 0,
        last_track INTEGER NOT NULL DEFAULT 0, last_person INTEGER NOT NULL DEFAULT 0) STRICT;
        INSERT INTO site VALUES ('abc', 9, 5, 3); PRAGMA user_version = 1; PRAGMA journal_mode = WAL";
    Connection::open(folder.path().join("site.sqlite")).unwrap().execute_batch(released).unwrap();
    let mut store = Store::open(folder.path()).unwrap();
    assert_eq!((&store.site[..], store.mark.counters), ("abc", Counters { seq: 9, track: 5, person: 3 }));
    speak(&mut store);
    assert_eq!(log(&store), [(9, Some((1, GapReason::Expired))), (10, None)]);
}

#[test]
fn what_a_full_disk_would_not_take_is_read_meanwhile_and_written_later() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::open(folder.path()).unwrap();
    limit_pages(&store, 1);
    let all = [speak(&mut store), speak(&mut store)].map(|seq| (seq, None));
    assert!(store.failure().unwrap().contains("full") && store.settle().is_err());
    assert_eq!(log(&store), all);
    limit_pages(&store, 1 << 20);
    store.settle().unwrap();
    drop(store);
    assert_eq!(log(&Store::open(folder.path()).unwrap()), all);
}

#[test]
fn numbers_that_never_reached_the_disk_or_the_backup_are_not_used_again() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut store = Store::open(folder.path()).unwrap();
    speak(&mut store);
    back_up(folder.path(), copy.path()).unwrap();
    assert!(format!("{:#}", back_up(folder.path(), copy.path()).unwrap_err()).contains("holds a site already"));
    limit_pages(&store, 1);
    let unwritten = speak(&mut store);
    drop(store);
    for folder in [folder, copy] {
        let mut store = Store::open(folder.path()).unwrap();
        let next = speak(&mut store);
        assert!(next > unwritten && store.mark.counters.person >= UNKNOWN_NUMBERS);
        assert_eq!(log(&store), [(1, None), (next - 1, Some((2, GapReason::Lost))), (next, None)]);
    }
}
