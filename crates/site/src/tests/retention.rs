use super::*;
use crate::writer::counted_stop_seconds;

/// Leaves the state as a daemon would have whose clock was behind by so much.
fn stop_with_slow_clock(site: Site, folder: &Path, seconds: f32) {
    drop(site);
    let database = rusqlite::Connection::open(folder.join("site.sqlite")).unwrap();
    database.execute("UPDATE site SET saved_utc = saved_utc - ?", [Timestamp(0).plus(seconds)]).unwrap();
}

#[test]
fn people_stop_matching_after_the_window_and_go_after_retention_unless_held() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let [passing, held] = [site.see(0, 0.0, 1), site.see(0, 10.0, 2)];
    site.admin().set_held(shown(&site.person(&held)), true).unwrap();
    site.age_by(13.0 * HOUR).unwrap();
    site.see(0, 12.5 * HOUR, 4);
    let next_day = site.see(1, 13.0 * HOUR, 1);
    assert!(site.owner(&passing).is_some() && site.owner(&passing) != site.owner(&next_day));

    site.age_by(59.1 * HOUR).unwrap();
    assert_eq!([&passing, &held, &next_day].map(|seen| seen.traces_in(&bytes_in(folder.path()))), [0, 2, 2]);
    assert_eq!(site.events(0)[0], Body::StreamGap { from: 1, to: 6, reason: GapReason::Expired });
    site.admin().set_held(shown(&site.person(&held)), false).unwrap();
    site.age_by(23.9 * HOUR).unwrap();
    assert!(site.owner(&held).is_some(), "a release leaves a day's grace");
    site.age_by(0.2 * HOUR).unwrap();
    assert_eq!(held.traces_in(&bytes_in(folder.path())), 0);
}

#[test]
fn retention_runs_from_when_a_recording_was_stored_or_filmed_whichever_is_later() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let last_year = site.report(0, utc_now().plus(-365.0 * 24.0 * HOUR), 1, Presence::Ended);
    let next_week = site.report(0, utc_now().plus(168.0 * HOUR), 2, Presence::Ended);
    drop(site);
    let site = open_with(folder.path(), "first", Timing::Live);
    let are_kept_after = |hours: f32| {
        site.age_by(hours * HOUR).unwrap();
        [&last_year, &next_week].map(|seen| site.owner(seen).is_some())
    };
    assert_eq!([71.0, 2.0, 166.0, 2.0].map(are_kept_after), [[true; 2], [false, true], [false, true], [false; 2]]);
}

#[test]
fn time_stopped_counts_but_a_jump_of_the_clock_does_not_wipe_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let mut site = open_with(folder.path(), "first", Timing::Live);
    let seen = site.report(0, site.clock().now(), 1, Presence::Ended);
    // The first counts as 24 hours.
    for (hours, is_kept) in [(30.0 * 24.0, true), (47.0, true), (2.0, false)] {
        stop_with_slow_clock(site, folder.path(), hours * HOUR);
        site = open_with(folder.path(), "first", Timing::Live);
        site.age_by(0.0).unwrap();
        assert_eq!(site.owner(&seen).is_some(), is_kept, "after {hours} hours");
    }
    assert_eq!(counted_stop_seconds(-HOUR, HOUR), 0.0);
    assert_eq!(counted_stop_seconds(2.0 * HOUR, HOUR), 2.0 * HOUR);
    assert_eq!(counted_stop_seconds(25.0 * HOUR, HOUR), HOUR / 3.0);
}

#[test]
fn expiry_needs_no_asking() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = site.see(0, 0.0, 1);
    let privacy = Privacy { retention_seconds: 0.1, match_seconds: 0.1, thumbnails: true };
    site.configure(&Settings { privacy, ..Settings::default() }).unwrap();
    eventually("it has expired", || site.owner(&seen).is_none());
}

#[test]
fn a_track_whose_end_was_never_stored_still_expires() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let ended = site.see(0, 0.0, 1);
    let in_view = site.report(1, START.plus(5.0), 2, Presence::Visible);
    let database = rusqlite::Connection::open(folder.path().join("site.sqlite")).unwrap();
    site.0.writer.call(move |_| Ok(database.execute("UPDATE track SET open = 1", [])?)).unwrap();
    site.age_by(73.0 * HOUR).unwrap();
    assert!(site.stored(&ended).is_none() && site.stored(&in_view).is_some());
}

#[test]
fn a_host_clock_that_steps_expires_nobody_now_or_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let site = open_with(folder.path(), "first", Timing::Live);
    // It started a year slow, and was set right while reidd ran.
    let slow = site.clock().now().plus(-365.0 * 24.0 * HOUR);
    let turn_back = move |writer: &mut writer::Writer| {
        writer.clock = Clock::start_at(slow);
        Ok(())
    };
    site.0.writer.call(turn_back).unwrap();
    let seen = site.report(0, slow.plus(-3.0), 1, Presence::Ended);
    site.age_by(0.0).unwrap();
    drop(site);
    let site = open_with(folder.path(), "first", Timing::Live);
    site.age_by(0.0).unwrap();
    let person = site.person(&seen);
    let age = jiff::Timestamp::now().duration_since(person.last_seen.0);
    assert!((0..600).contains(&age.as_secs()), "{age}");
    assert_eq!(site.owner(&site.report(1, site.clock().now().plus(5.0), 1, Presence::Ended)), Some(person.person));
}

#[test]
fn a_command_shows_the_times_of_files_even_if_they_are_ahead_of_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let next_week = utc_now().plus(168.0 * HOUR);
    let seen = open(folder.path()).report(0, next_week, 1, Presence::Ended);
    let site = open_with(folder.path(), "first", Timing::Stopped);
    assert_eq!(site.person(&seen).first_seen, Time::new(next_week, 0));
}
