use super::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{Direction, Movement};
use reidd_core::zones::{Layout, Passage, Zone};

impl Site {
    fn tell(&self, camera: usize, seconds: f32, message: CameraMessage) {
        self.record([Report { camera: CameraId(camera), time: START.plus(seconds), message }], Vec::new()).unwrap();
    }

    /// The track is in the lobby.
    fn pass(&self, seen: &Seen, seconds: f32, name: &str, movement: Movement) {
        let track = TrackKey { camera: CameraId(0), number: seen.track.0 - 1 };
        let passage = Passage { track, time: START.plus(seconds), name: name.into(), movement };
        self.tell(0, seconds, CameraMessage::Passages(vec![passage]));
    }

    /// Somebody comes into the lobby, and stays at the till.
    pub(super) fn queue(&self, seconds: f32, clothes: u64) -> Seen {
        let zones = vec![Zone { name: "till".into(), polygon: Vec::new() }];
        self.tell(0, seconds, CameraMessage::Layout(Layout { zones, lines: Vec::new() }));
        let seen = self.report(0, START.plus(seconds), clothes, Presence::Visible);
        self.pass(&seen, seconds, "door", Movement::Crossed(Direction::In));
        self.pass(&seen, seconds + 0.5, "till", Movement::Entered);
        seen
    }

    pub(super) fn occupancy(&self) -> u64 {
        self.today().unwrap().cameras[0].zones[0].occupancy
    }

    fn all_totals(&self) -> Vec<wire::Total> {
        let of = |by| self.admin().totals(&TotalsQuery { by, ..TotalsQuery::default() }).unwrap();
        [of(Period::Hour), of(Period::Day)].concat()
    }
}

#[test]
fn a_visitor_counts_once_across_cameras_and_once_in_a_day_that_they_come_back_in() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    let [first, ..] = [site.see(0, 0.0, 1), site.see(1, 20.0, 1), site.see(0, 60.0, 2)];
    let back = site.see(0, 2.0 * HOUR, 1);
    site.admin().merge([first, back].map(|seen| site.owner(&seen).unwrap().into())).unwrap();
    let hours = ["2023-11-15 03:00,site,,,,,2,2,0,,,24", "2023-11-15 05:00,site,,,,,1,1,1,,,2"];
    assert_eq!(site.totals(Period::Hour, TotalKind::Site), hours);
    assert_eq!(site.totals(Period::Day, TotalKind::Site), ["2023-11-15,site,,,,,2,3,1,,,26"]);
    let cameras = ["2023-11-15,camera,lobby,,,,2,3,,,,6", "2023-11-15,camera,dock,,,,1,1,,,,2"];
    assert_eq!(site.totals(Period::Day, TotalKind::Camera), cameras);
    assert_eq!(site.totals(Period::Day, TotalKind::CameraFlow), ["2023-11-15,camera_flow,lobby,,dock,,1,1,,,,18"]);
    assert_eq!(site.today().unwrap().counted.visitors, 2);
}

#[test]
fn a_track_with_no_crop_or_a_fleeting_one_in_the_middle_of_the_picture_is_no_visitor() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    let visitors_after = |number: u64, change: fn(&mut Sighting)| {
        let (mut report, _) = track(number, 0, START.plus(100.0 * number as f32), number, Presence::Ended);
        let CameraMessage::Tracks { step, .. } = &mut report.message else { unreachable!() };
        step.sightings[0].first.rect.y = 0.3;
        change(&mut step.sightings[0]);
        site.record([report], Vec::new()).unwrap();
        site.today().unwrap().counted.visitors
    };
    assert_eq!(visitors_after(0, |seen| seen.appearance = None), 0);
    assert_eq!(visitors_after(1, |seen| seen.last.rect = seen.first.rect), 0);
    assert_eq!(visitors_after(2, |_| {}), 1);
}

#[test]
fn zones_and_lines_are_counted_and_nobody_stays_in_a_zone_after_an_erasure_or_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let [served, erased, _] = [1, 2, 3].map(|clothes| site.queue(clothes as f32, clothes));
    assert_eq!(site.occupancy(), 3);
    site.pass(&served, 31.5, "till", Movement::Left { seconds: 30.0 });
    site.pass(&served, 32.0, "exit", Movement::Entered);
    site.admin().erase(Erasure::Person(site.owner(&erased).unwrap().into()), false).unwrap();
    let last = site.log().last_seq();
    site.pass(&erased, 33.0, "till", Movement::Left { seconds: 30.0 });
    assert_eq!((site.occupancy(), site.events(last).len()), (1, 0));
    site.record([track(2, 0, START.plus(11.5), 3, Presence::Visible).0], Vec::new()).unwrap();
    drop(site);

    let site = open(folder.path());
    assert!(matches!(site.events(last)[0], Body::ZoneLeft { track: TrackId(3), seconds: 10.0, .. }));
    assert_eq!(site.occupancy(), 0);
    assert_eq!(site.totals(Period::Day, TotalKind::Zone)[0], "2023-11-15,zone,lobby,till,,,3,3,,,,40");
    assert_eq!(site.totals(Period::Day, TotalKind::Line), ["2023-11-15,line,lobby,door,,,3,,,3,0,"]);
    assert_eq!(site.totals(Period::Day, TotalKind::ZoneFlow), ["2023-11-15,zone_flow,lobby,till,lobby,exit,1,1,,,,1"]);
}

#[test]
fn merges_and_splits_mend_the_totals_and_erasure_and_expiry_leave_them() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = [site.see(0, 0.0, 1), site.see(1, 20.0, 2), site.see(0, 40.0, 3)];
    let apart = site.all_totals();
    site.admin().merge([0, 1].map(|at| site.owner(&seen[at]).unwrap().into())).unwrap();
    assert_eq!(site.totals(Period::Day, TotalKind::Site), ["2023-11-15,site,,,,,2,2,0,,,24"]);
    site.admin().reassign(split(&seen[1])).unwrap();
    assert_eq!(site.all_totals(), apart);

    site.admin().erase(Erasure::Person(site.owner(&seen[0]).unwrap().into()), false).unwrap();
    site.age_by(73.0 * HOUR).unwrap();
    site.admin().erase(Erasure::Everything, false).unwrap();
    assert_eq!((site.all_totals(), rows_in(folder.path(), "track")), (apart, 0));
}

#[test]
fn a_range_takes_every_period_that_it_overlaps() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    for hours in [0, 1, 2, 24] {
        site.see(0, hours as f32 * HOUR, hours);
    }
    let hours = |from: &str, to: &str| {
        let [from, to] = [from, to].map(|text| text.parse().ok());
        let totals =
            site.admin().totals(&TotalsQuery { from, to, kind: Some(TotalKind::Site), ..TotalsQuery::default() });
        totals.map(|totals| Vec::from_iter(totals.iter().map(|total| total.local[8..13].to_owned())))
    };
    assert_eq!(hours("2023-11-15", "2023-11-15").unwrap(), ["15 03", "15 04", "15 05"]);
    assert_eq!(hours("2023-11-15T03:59:00+05:30", "2023-11-15T05:00:00+05:30").unwrap(), ["15 03", "15 04"]);
    assert_eq!(hours("2023-11-16", "").unwrap(), ["16 03"]);
    for (from, to) in [("2023-11-17", "2023-11-15"), ("", "9999-12-31")] {
        assert!(matches!(refusal(hours(from, to)), Refusal::Invalid(_)));
    }
}

/// The totals are kept by differences, so any change that the ledger missed would stay in them for good.
#[test]
fn after_any_linking_edits_crashes_and_full_disks_the_totals_are_those_of_a_fresh_count() {
    for seed in 0..4 {
        let folder = tempfile::tempdir().unwrap();
        let mut site = open(folder.path());
        let mut random = StdRng::seed_from_u64(seed);
        let mut seen = Vec::new();
        let mut seconds = 0.0;
        for _ in 0..60 {
            seconds += [5.0, 20.0, 2000.0][random.random_range(0..3)];
            site.pretend_full(random.random_bool(0.1));
            let new = site.queue(seconds, random.random_range(0..5));
            if random.random_bool(0.9) {
                site.pass(&new, seconds + 1.5, "till", Movement::Left { seconds: 1.0 });
                let end = track(new.track.0 - 1, 0, START.plus(seconds), random.random_range(0..5), Presence::Ended);
                site.record([end.0], Vec::new()).unwrap();
            }
            seen.extend([new, site.see(1, seconds + 3.0, random.random_range(0..5))]);
            site.pretend_full(false);
            site.0.writer.call(|writer| writer.store.flush()).unwrap();
            let [one, other] = [(); 2].map(|()| &seen[random.random_range(0..seen.len())]);
            let people = [one, other].map(|seen| site.owner(seen).unwrap().into());
            // Some of these are refused.
            match random.random_range(0..8) {
                0 => drop(site.admin().merge(people)),
                1 => drop(site.admin().reassign(split(one))),
                2 => drop(site.admin().undo(people[0])),
                3 => {
                    drop(site);
                    site = open(folder.path());
                }
                _ => {}
            }
        }
        let kept = site.all_totals();
        site.0.writer.call(|writer| writer.store.count_afresh()).unwrap();
        assert_eq!(kept, site.all_totals());
        let crossings: u64 = kept.iter().map(|total| total.counted.ins).sum();
        assert_eq!(crossings, 2 * 60, "each is in an hour and in a day");
    }
}
