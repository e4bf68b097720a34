use super::*;
use crate::domain::{Detection, add_scaled};
use crate::track::Tracker;
use proptest::prelude::*;
use reidd_testing::{Noise, seeded};

#[test]
fn a_person_is_linked_and_a_stranger_is_new() {
    let mut site = Site::new(Vec::new());
    let first = site.see(LOBBY, 0.0, RED_COAT);
    assert_ne!(site.see(DOCK, 10.0, BLUE_SUIT), first);
    assert_eq!(site.see(DOCK, 20.0, RED_COAT), first);
    let from_lobby =
        |kind: &EventKind| matches!(kind, EventKind::PersonLinked { from, .. } if from.camera == CameraId(LOBBY));
    assert!(site.events.iter().any(from_lobby));
}

#[test]
fn twins_are_told_apart_and_then_neither_is_guessed() {
    let mut site = Site::new(Vec::new());
    let twins = [1, 2]
        .map(|number| site.report(LOBBY, number, [0.0, 5.0], Presence::Ended, Some(RED_COAT)))
        .map(|track| site.person(track));
    assert_ne!(twins[0], twins[1]);
    site.see(DOCK, 20.0, RED_COAT);
    let sure = |kind: &EventKind| matches!(kind, EventKind::PersonLinked { confidence, .. } if *confidence > 0.8);
    assert!(!site.events.iter().any(sure));
}

#[test]
fn a_wrong_first_answer_is_corrected() {
    let mut site = Site::new(Vec::new());
    let red = site.see(LOBBY, 0.0, RED_COAT);
    let blue = site.see(LOBBY, 10.0, BLUE_SUIT);
    let track = site.report(DOCK, 1, [20.0, 21.0], Presence::Visible, Some(RED_COAT));
    assert_eq!(site.person(track), red);
    site.report(DOCK, 1, [20.0, 25.0], Presence::Visible, Some(BLUE_SUIT));
    assert!(
        matches!(site.events.last(), Some(&EventKind::PersonCorrected { person, was, .. }) if (person, was) == (blue, red))
    );
}

#[test]
fn somebody_not_recognised_at_first_is_merged() {
    let mut site = Site::new(Vec::new());
    let red = site.see(LOBBY, 0.0, RED_COAT);
    site.report(DOCK, 1, [20.0, 21.0], Presence::Visible, Some(BLUE_SUIT));
    site.report(DOCK, 1, [20.0, 25.0], Presence::Visible, Some(RED_COAT));
    assert!(matches!(site.events.last(), Some(&EventKind::PersonMerged { person, .. }) if person == red));
}

#[test]
fn a_track_with_no_crop_is_a_person_of_its_own() {
    let mut site = Site::new(Vec::new());
    let first = site.see(LOBBY, 0.0, RED_COAT);
    let track = site.report(LOBBY, 1, [2.5, 4.0], Presence::Ended, None);
    assert_ne!(site.person(track), first);
}

#[test]
fn the_index_finds_somebody_after_hundreds_of_others_but_not_after_the_window() {
    let mut site = Site::new(Vec::new());
    let first = [RED_COAT, BLUE_SUIT].map(|clothes| site.see(LOBBY, clothes as f32 * 10.0, clothes));
    let strangers: BTreeSet<_> = (10..400).map(|clothes| site.see(DOCK, clothes as f32 * 10.0, clothes)).collect();
    assert_eq!(strangers.len(), 390);
    assert_eq!(site.see(DOCK, 5000.0, RED_COAT), first[0]);
    assert_ne!(site.see(DOCK, 12.1 * 3600.0, BLUE_SUIT), first[1]);
}

#[test]
fn one_person_who_fills_a_camera_all_day_stays_one_person() {
    let mut site = Site::new(Vec::new());
    let first = site.see(LOBBY, 0.0, RED_COAT);
    assert!((1..200).all(|visit| site.see(LOBBY, visit as f32 * 300.0, RED_COAT) == first));
}

#[test]
fn a_stated_walk_bounds_the_time_both_ways() {
    let linked = |walk: Walk, gap: f32| {
        let mut site = Site::new(vec![walk]);
        site.see(LOBBY, 0.0, RED_COAT) == site.see(DOCK, 2.0 + gap, RED_COAT)
    };
    let timed = Walk { shortest: Some(40.0), longest: Some(90.0), ..WALK };
    assert_eq!([30.0, 60.0, 100.0].map(|gap| linked(timed, gap)), [false, true, false]);
    assert_eq!([true, false].map(|overlap| linked(Walk { overlap: Some(overlap), ..WALK }, -1.0)), [true, false]);
}

#[test]
fn competing_tracks_are_assigned_jointly() {
    // The first track is a little more like the red coat than the blue suit, and the second can only be the red coat.
    let mut site = commuters(10);
    let red = site.see(LOBBY, 300.0, RED_COAT);
    let blue = site.see(LOBBY, 301.0, BLUE_SUIT);
    let mut torn = look(RED_COAT, 77).values().to_vec();
    add_scaled(&mut torn, 0.9, look(BLUE_SUIT, 78).values());
    let looks = [torn.into(), look(RED_COAT, 79)].map(|look| Some(Appearance::new(look, 8)));
    let frame = looks
        .into_iter()
        .zip(1..)
        .map(|(look, number)| sighting(DOCK, number, [322.0, 323.0], Presence::Visible, look));
    let tracks = site.observe(frame.collect());
    assert_eq!([0, 1].map(|track| site.person(tracks[track].unwrap())), [blue, red]);
    assert_eq!(site.revisions(), 0);
}

#[test]
fn people_in_uniform_get_no_link_rather_than_a_wrong_one() {
    let mut site = Site::new(Vec::new());
    let people: BTreeSet<_> =
        (0..60).map(|person| site.see(person / 2 % 2, (person / 2 * 15) as f32, RED_COAT)).collect();
    assert_eq!(people.len(), 60);
    // Somebody in other clothes is still followed among them.
    assert_eq!(site.see(LOBBY, 500.0, BLUE_SUIT), site.see(DOCK, 515.0, BLUE_SUIT));
}

#[test]
fn a_grey_crop_is_not_linked_by_colour_that_is_not_there() {
    let mut site = Site::new(Vec::new());
    let in_grey_clothes = site.see(LOBBY, 0.0, RED_COAT);
    site.dress = |look| Appearance { grey: true, ..Appearance::new(look, 8) };
    let under_infrared = site.see(DOCK, 15.0, RED_COAT);
    assert_ne!(under_infrared, in_grey_clothes);
    assert_eq!(site.see(LOBBY, 30.0, RED_COAT), under_infrared);
}

#[test]
fn somebody_hidden_for_seven_seconds_keeps_the_id() {
    let mut site = Site::new(Vec::new());
    let mut tracker = Tracker::new(CameraId(LOBBY));
    let mut tracks = BTreeSet::new();
    for frame in 0..45 {
        let time = frame as f32 / 3.0;
        let found = Detection { rect: Rect::around([0.1 + 0.05 * time, 0.5], 0.07, 0.3), score: 0.8 };
        let found = Vec::from_iter((!(4.0..11.0).contains(&time)).then_some(found));
        let embed = |rects: &[Rect]| Ok::<_, ()>(vec![Appearance::new(look(RED_COAT, frame), 1); rects.len()]);
        tracks.extend(site.observe(tracker.step(at(time), [360, 640], &found, embed).unwrap().sightings));
    }
    let people: Vec<_> = tracks.into_iter().map(|track| site.person(track.unwrap())).collect();
    assert_eq!(people, [people[0]; 2]);
}

#[test]
fn it_calibrates_itself_to_any_embedder() {
    let dresses: [fn(Descriptor) -> Vec<f32>; 3] = [
        |look| look.values()[..100].to_vec(),
        |look| look.values().iter().map(|value| value.max(0.0)).collect(),
        // Strangers have a cosine of 0.9.
        |look| look.values().iter().zip(Noise::new(0).many(256)).map(|(own, all)| own + 0.33 * all as f32).collect(),
    ];
    for dress in dresses {
        let mut site = Site::new(Vec::new());
        let mut wrong = 0;
        let mut see = |camera, time: f32, person: u64| {
            let look = Appearance::new(dress(look(person, time as u64)).into(), 8);
            let track =
                site.observe(vec![sighting(camera, time as u64, [time, time + 3.0], Presence::Ended, Some(look))]);
            site.person(track[0].unwrap())
        };
        let mut met = BTreeSet::new();
        for pair in 0..40 {
            let first = [0, 1].map(|one| see(LOBBY, (pair * 30 + one) as f32, 10 + 2 * pair + one));
            let again = [0, 1].map(|one| see(DOCK, (pair * 30 + 12 + one) as f32, 10 + 2 * pair + one));
            let right = first == again && first.into_iter().all(|person| met.insert(person));
            wrong += u32::from(pair >= 10 && !right);
        }
        assert_eq!(wrong, 0);
    }
}

#[test]
fn a_sighting_that_comes_late_is_linked_all_the_same() {
    let mut site = Site::new(Vec::new());
    assert_eq!(site.see(DOCK, 20.0, RED_COAT), site.see(LOBBY, 0.0, RED_COAT));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn two_tracks_at_once_in_one_camera_never_share_an_id(
        visits in prop::collection::vec((0..2usize, 0f32..30.0, 1f32..10.0, [0..3u64, 0..3, 0..3]), 2..14),
    ) {
        let stages = [(0.1, Presence::Visible), (0.5, Presence::Hidden), (1.0, Presence::Ended)];
        let mut reports: Vec<_> = visits.iter().enumerate().flat_map(|(number, &(camera, start, length, clothes))| {
            (0..3).map(move |stage| (camera, number, [start, start + length * stages[stage].0], stages[stage].1, clothes[stage]))
        }).collect();
        reports.sort_by(|a, b| a.2[1].total_cmp(&b.2[1]));
let mut site = Site::new(Vec::new());
let mut tracks = vec![TrackId(0); visits.len()];
        for (camera, number, span, presence, clothes) in reports {
            tracks[number] = site.report(camera, number as u64, span, presence, Some(clothes));
        }
        for (i, a) in visits.iter().enumerate() {
            for (j, b) in visits[..i].iter().enumerate() {
                let at_once = a.0 == b.0 && a.1.max(b.1) <= (a.1 + a.2).min(b.1 + b.2);
                prop_assert!(!at_once || site.person(tracks[i]) != site.person(tracks[j]));
            }
        }
    }
}
