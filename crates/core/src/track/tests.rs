use super::{MaxPool, Step, Tracker, every_frame};
use crate::domain::{Appearance, CameraId, Descriptor, Detection, Presence, Rect, Sighting, Timestamp};
use crate::synthetic::look;
use proptest::prelude::*;
use reidd_testing::seeded;
use std::convert::Infallible;

/// Somebody, where they are across the frame, and the detector's score.
type Seen = (u64, f32, f32);

/// People from this number on are seen under infrared.
const IN_GREY: u64 = 100;

/// Plays `seconds` of a scene, and returns each step with its time, and the number of crops embedded.
fn steps(rate: f32, seconds: f32, scene: impl Fn(f32) -> Vec<Seen>) -> (Vec<(f32, Step)>, u64) {
    let mut tracker = Tracker::new(CameraId(0));
    let mut steps = Vec::new();
    let mut crops = 0;
    for frame in 0..(seconds * rate) as u32 {
        let time = frame as f32 / rate;
        let people = scene(frame as f32 / rate);
        let found: Vec<_> =
            people.iter().map(|&(_, x, score)| Detection { rect: Rect::around([x, 0.5], 0.07, 0.3), score }).collect();
        let embed = |rects: &[Rect]| {
            let who = rects.iter().map(|rect| people[found.iter().position(|found| found.rect == *rect).unwrap()].0);
            crops += rects.len() as u64;
            let crop =
                |person| Appearance { grey: person >= IN_GREY, ..Appearance::new(look(person, frame.into()), 1) };
            Ok::<_, Infallible>(who.map(crop).collect())
        };
        steps.push((time, tracker.step(Timestamp(0).plus(time), [360, 640], &found, embed).unwrap()));
    }
    steps.push((seconds, tracker.finish()));
    (steps, crops)
}

/// The same, but returns the ended tracks.
fn play(rate: f32, seconds: f32, scene: impl Fn(f32) -> Vec<Seen>) -> (Vec<Sighting>, u64) {
    let (steps, crops) = steps(rate, seconds, scene);
    let sightings = steps.into_iter().flat_map(|(_, step)| step.sightings);
    (sightings.filter(|sighting| sighting.presence == Presence::Ended).collect(), crops)
}

fn looks_like(track: &Sighting, person: u64) -> bool {
    track.appearance.as_ref().unwrap().descriptor.similarity(&look(person, 9999)) > 0.5
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_walker_is_one_track_at_any_frame_rate(rate in 2f32..30.0, speed in 0.02f32..0.15) {
        let (tracks, _) = play(rate, 5.0, |time| vec![(1, 0.1 + speed * time, 0.8)]);
        prop_assert_eq!(tracks.len(), 1);
        prop_assert_eq!(tracks[0].first.time, Timestamp(0));
    }

    #[test]
    fn the_first_answer_is_asked_for_within_a_second(rate in 2f32..10.0) {
        let (steps, _) = steps(rate, 3.0, |time| vec![(1, 0.1 + 0.1 * time, 0.8)]);
        let described = steps.iter().find(|(_, step)| step.sightings.iter().any(|seen| seen.appearance.is_some()));
        prop_assert!(described.unwrap().0 <= 1.0);
    }

    #[test]
    fn pooling_ignores_order_and_keeps_negative_features(seeds in prop::collection::vec(any::<u64>(), 1..6)) {
        let crops: Vec<_> = seeds.iter().map(|&seed| look(1, seed)).collect();
        let opposites: Vec<_> = crops.iter().rev().map(|crop| Descriptor::new(&crop.values().iter().map(|x| -x).collect::<Vec<_>>())).collect();
        let [pooled, opposite] = [&crops, &opposites].map(|crops| MaxPool::from_iter(&crops.iter().map(|crop| Appearance::new(crop.clone(), 1)).collect::<Vec<_>>()).appearance().unwrap().descriptor);
        prop_assert!(pooled.similarity(&opposite) < -0.9999);
    }
}

#[test]
fn weak_boxes_continue_a_track_but_start_none() {
    let (tracks, _) =
        play(7.0, 8.0, |time| vec![(1, 0.1 + 0.05 * time, if time < 1.0 { 0.8 } else { 0.25 }), (2, 0.9, 0.25)]);
    assert_eq!(tracks.len(), 1);
    assert!(tracks[0].last.time.seconds_since(Timestamp(0)) > 7.5);
}

#[test]
fn a_poster_is_nobody_and_costs_next_to_nothing() {
    let (tracks, crops) = play(7.0, 60.0, |time| vec![(1, 0.5 + 0.003 * (time * 9.0).sin(), 0.9)]);
    assert!(tracks.is_empty() && crops < 10);
}

#[test]
fn a_flicker_is_no_track() {
    assert_eq!(play(7.0, 3.0, |time| if time == 1.0 { vec![(1, 0.5, 0.9)] } else { Vec::new() }).0, []);
}

#[test]
fn a_walker_behind_a_pillar_keeps_the_track() {
    let (tracks, _) =
        play(7.0, 5.0, |time| if (2.0..2.8).contains(&time) { Vec::new() } else { vec![(1, 0.1 + 0.1 * time, 0.8)] });
    assert_eq!(tracks.len(), 1);
}

#[test]
fn people_who_meet_and_turn_back_never_share_a_track() {
    // The motion model expects them to pass each other.
    let (tracks, _) = play(7.0, 6.0, |time| {
        let apart = 0.1 * (time - 3.0).abs();
        if apart < 0.03 { Vec::new() } else { vec![(1, 0.5 - apart, 0.8), (2, 0.5 + apart, 0.8)] }
    });
    assert!(tracks.iter().all(|track| looks_like(track, 1) != looks_like(track, 2)));
    assert!(
        tracks.iter().all(|track| (track.first.rect.x < 0.465) == (track.last.rect.x < 0.465)),
        "{:?}",
        tracks.len()
    );
}

#[test]
fn people_on_top_of_each_other_are_not_embedded() {
    let (tracks, crops) = play(7.0, 3.0, |time| vec![(1, 0.5 + 0.05 * time, 0.8), (2, 0.525 + 0.05 * time, 0.8)]);
    assert_eq!((tracks.len(), crops), (2, 0));
}

#[test]
fn somebody_who_stands_for_ten_minutes_keeps_the_track_and_is_not_embedded_once_known() {
    let (tracks, crops) = play(7.0, 600.0, |time| vec![(1, 0.4 + 0.05 * time.min(2.0), 0.8)]);
    assert!(tracks.len() == 1 && crops < 15, "{} tracks, {crops} crops", tracks.len());
}

#[test]
fn a_track_that_jumps_to_somebody_else_is_split_and_neither_part_has_the_others_crops() {
    let (steps, _) = steps(3.0, 8.0, |time| match time {
        2.9..3.8 => Vec::new(),
        _ => vec![(if time < 3.0 { 1 } else { 2 }, 0.1 + 0.08 * time, 0.8)],
    });
    let ended = steps.iter().flat_map(|(_, step)| &step.sightings).filter(|seen| seen.presence == Presence::Ended);
    let [first, second] = ended.collect::<Vec<_>>()[..] else { panic!("there are two people") };
    let alike =
        |track: &Sighting, person| track.appearance.as_ref().unwrap().descriptor.similarity(&look(person, 9999));
    assert!(alike(first, 2).abs() < 0.2 && alike(second, 1).abs() < 0.2 && first.last.time < second.first.time);
    let taken = |(time, step): &(f32, Step)| step.crops.iter().all(|(key, _)| (*key == first.key) == (*time < 3.0));
    assert!(steps.iter().all(taken));
}

#[test]
fn a_change_to_infrared_splits_no_track_and_stays_out_of_its_colours() {
    let (tracks, _) = play(3.0, 8.0, |time| vec![(if time < 1.5 { 1 } else { IN_GREY }, 0.1 + 0.08 * time, 0.8)]);
    let [Sighting { appearance: Some(pooled), .. }] = &tracks[..] else { panic!("{} tracks", tracks.len()) };
    assert!(!pooled.grey && pooled.descriptor.similarity(&look(IN_GREY, 0)).abs() < 0.2);
}

#[test]
fn the_detector_is_needed_less_for_somebody_slow_and_where_they_are_going() {
    let need = |speed: f32| {
        let mut tracker = Tracker::new(CameraId(0));
        let place = |time: f32| Rect::around([0.1 + speed * time, 0.5], 0.07, 0.3);
        for time in (0..=9).map(|frame| frame as f32 / 3.0) {
            let found = [Detection { rect: place(time), score: 0.8 }];
            tracker.step(Timestamp(0).plus(time), [360, 640], &found, |_| Ok::<_, Infallible>(Vec::new())).unwrap();
        }
        let need = tracker.next_detection();
        assert!(place(3.0 + need.seconds).share_in(need.tracks[0].region) > 0.999);
        need.seconds
    };
    assert!(need(0.03) > 1.5 * need(0.2));
}

#[test]
fn every_frame_between_sights_has_a_box_but_a_long_absence_has_none() {
    let seen = |frame: u64| super::Observation {
        time: Timestamp(0).plus(frame as f32 / 10.0),
        frame,
        size: [100, 1000],
        found: Detection { rect: Rect::new(frame as f32 / 200.0, 0.2, 0.05, 0.5), score: 0.8 },
    };
    let tracks = [[1, 5, 9], [21, 25, 29], [91, 95, 99]].map(|frames| frames.map(seen).to_vec());
    let rows: Vec<_> = every_frame(&tracks, 100).collect();
    let frames: Vec<_> = rows.iter().map(|(frame, _)| *frame).collect();
    assert_eq!(frames, Vec::from_iter((1..=31).chain(89..=100)));
    assert!(rows.iter().all(|(frame, found)| (found.rect.x - 5.0 * *frame as f32).abs() < 3.0));
}
