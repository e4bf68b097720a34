//! Made-up detections, through the real tracker.

use super::*;
use crate::domain::{Appearance, CameraId, Detection, Direction, Rect};
use crate::synthetic::look;
use crate::track::Tracker;
use proptest::prelude::*;
use reidd_testing::seeded;
use std::convert::Infallible;

const FRAME: [usize; 2] = [360, 640];
const STEP_SECONDS: f32 = 0.2;
const IN: Movement = Movement::Crossed(Direction::In);
const OUT: Movement = Movement::Crossed(Direction::Out);

fn door(top: f32) -> Layout {
    Layout { lines: vec![Line { name: "door".into(), from: [0.5, 1.0], to: [0.5, top] }], zones: Vec::new() }
}

fn till() -> Layout {
    let polygon = vec![[0.3, 0.5], [0.7, 0.5], [0.7, 1.0], [0.3, 1.0]];
    Layout { zones: vec![Zone { name: "till".into(), polygon }], lines: Vec::new() }
}

/// `boxes` gives what is detected after so many seconds.
fn play_boxes(layout: Layout, seconds: f32, boxes: impl Fn(f32) -> Vec<Rect>) -> Vec<Passage> {
    let mut tracker = Tracker::new(CameraId(0));
    let mut monitor = Monitor::default();
    let mut passages = monitor.set_layout(layout);
    let embed = |boxes: &[Rect]| Ok::<_, Infallible>(vec![Appearance::new(look(1, 1), 1); boxes.len()]);
    for step in 0..=(seconds / STEP_SECONDS) as usize {
        let seconds = step as f32 * STEP_SECONDS;
        let now = Timestamp(0).plus(seconds);
        let found = Vec::from_iter(boxes(seconds).into_iter().map(|rect| Detection { rect, score: 0.9 }));
        passages.extend(monitor.observe(now, FRAME, &tracker.step(now, FRAME, &found, embed).unwrap()));
    }
    passages.extend(monitor.observe(Timestamp(0).plus(seconds), FRAME, &tracker.finish()));
    passages.extend(monitor.leave_zones());
    passages
}

fn standing_at(x: f32, y: f32) -> Rect {
    Rect::new(x - 0.04, y - 0.4, 0.08, 0.4)
}

/// Somebody goes from each `(seconds, x)` to the next, with their feet at `y`, and is not detected while `hidden`.
fn play(layout: Layout, way: &[(f32, f32)], y: f32, hidden: std::ops::Range<f32>) -> Vec<Passage> {
    play_boxes(layout, way[way.len() - 1].0, |seconds| {
        let leg = way.windows(2).find(|leg| seconds <= leg[1].0).filter(|_| !hidden.contains(&seconds));
        let x = leg.map(|leg| leg[0].1 + (leg[1].1 - leg[0].1) * (seconds - leg[0].0) / (leg[1].0 - leg[0].0));
        Vec::from_iter(x.map(|x| standing_at(x, y)))
    })
}

fn movements(layout: Layout, way: &[(f32, f32)]) -> Vec<Movement> {
    play(layout, way, 0.8, 0.0..0.0).into_iter().map(|passage| passage.movement).collect()
}

#[track_caller]
fn assert_one_stay(passages: &[Passage], expected: f32) {
    let [entered, left] = passages else { panic!("{passages:?}") };
    let Movement::Left { seconds } = left.movement else { panic!("{passages:?}") };
    assert_eq!((entered.movement, entered.track), (Movement::Entered, left.track));
    assert!((seconds - expected).abs() < 0.25, "{seconds} s");
}

#[test]
fn a_crossing_has_its_direction_and_the_time_at_which_the_feet_passed() {
    let passages = play(door(0.0), &[(0.0, 0.1), (8.2, 0.9), (16.4, 0.1)], 0.8, 0.0..0.0);
    let seen = passages.iter().map(|passage| (passage.movement, (passage.time.0 as f32 / 1e5).round()));
    assert_eq!(Vec::from_iter(seen), [(IN, 41.0), (OUT, 123.0)]);
}

#[test]
fn going_round_the_end_of_a_line_is_no_crossing_but_feet_below_the_frame_are() {
    assert_eq!(movements(door(0.9), &[(0.0, 0.1), (8.0, 0.9)]), []);
    assert_eq!(play(door(0.9), &[(0.0, 0.1), (8.0, 0.9)], 1.05, 0.0..0.0).len(), 1);
}

#[test]
fn somebody_who_dithers_counts_once_or_if_they_go_back_not_at_all() {
    let dithering = |at: f32, end: f32| {
        let sways = (0..10).map(|sway| (4.0 + sway as f32, at + if sway % 2 == 0 { 0.04 } else { -0.04 }));
        Vec::from_iter([(0.0, 0.1)].into_iter().chain(sways).chain([(17.0, end)]))
    };
    assert_eq!(movements(door(0.0), &dithering(0.5, 0.9)), [IN]);
    assert_eq!(movements(door(0.0), &dithering(0.5, 0.1)), []);
    assert_eq!(movements(till(), &dithering(0.3, 0.1)).len(), 2);
}

#[test]
fn somebody_who_vanishes_just_past_a_line_has_crossed_it() {
    assert_eq!(movements(door(0.0), &[(0.0, 0.1), (4.3, 0.53)]), [IN]);
}

#[test]
fn a_stay_lasts_from_edge_to_edge_or_from_first_sight_to_last() {
    assert_one_stay(&play(till(), &[(0.0, 0.1), (8.0, 0.9)], 0.8, 0.0..0.0), 4.0);
    assert_one_stay(&play(till(), &[(0.0, 0.4), (20.0, 0.4), (22.0, 0.6)], 0.8, 0.0..0.0), 22.0);
    assert_eq!(movements(till(), &[(0.0, 0.5), (60.0, 0.5)]), [], "a mannequin is in no zone");
}

#[test]
fn somebody_who_is_hidden_for_longer_than_a_track_lasts_counts_once() {
    assert_eq!(play(door(0.0), &[(0.0, 0.1), (16.0, 0.9)], 0.8, 6.0..10.5).len(), 1);
    assert_one_stay(&play(till(), &[(0.0, 0.1), (16.0, 0.9)], 0.8, 6.0..10.5), 8.0);
}

#[test]
fn somebody_who_comes_out_of_a_door_is_not_the_one_who_went_in() {
    let passages = play(till(), &[(0.0, 0.1), (4.0, 0.5), (9.0, 0.5), (13.0, 0.1)], 0.8, 4.0..9.0);
    assert_eq!(passages.iter().filter(|passage| passage.movement == Movement::Entered).count(), 2);
}

#[test]
fn a_second_box_on_one_person_does_not_count_but_somebody_who_was_seen_apart_does() {
    // The second is `behind(seconds)` the first, who is detected until `until`.
    let crossings = |until: f32, behind: fn(f32) -> f32| {
        let boxes = |seconds: f32| {
            let x = 0.15 + 0.1 * seconds;
            let first = (seconds < until).then(|| standing_at(x, 0.8));
            Vec::from_iter(first.into_iter().chain((seconds > 0.5).then(|| standing_at(x - behind(seconds), 0.82))))
        };
        play_boxes(door(0.0), 7.0, boxes).len()
    };
    assert_eq!([crossings(7.0, |_| 0.02), crossings(2.5, |_| 0.02)], [1, 1]);
    assert_eq!(crossings(7.0, |seconds| (0.12 - 0.04 * seconds).max(0.02)), 2);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_walk_alternates_in_and_out_and_ends_on_its_side(turns in prop::collection::vec(0.1f32..0.9, 0..8), end in 0..2) {
        let mut way = vec![(0.0, 0.05), (1.0, 0.15)];
        for x in turns.into_iter().chain([[0.1, 0.9][end as usize]]) {
            let (time, last) = way[way.len() - 1];
            way.push((time + 1.0 + 12.0 * (x - last).abs(), x));
        }
        let crossings = movements(door(0.0), &way);
        prop_assert_eq!(crossings.len() % 2, end as usize);
        prop_assert!(crossings.iter().zip([IN, OUT].iter().cycle()).all(|(seen, expected)| seen == expected));
        let stays = movements(till(), &way);
        let is_pair = |pair: &[Movement]| matches!(pair, [Movement::Entered, Movement::Left { seconds: 0.3.. }]);
        prop_assert!(stays.chunks(2).all(is_pair), "{stays:?}");
    }
}
