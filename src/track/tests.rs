use super::{MaxPool, Tracker};
use crate::domain::{Appearance, CameraId, Descriptor, Detection, Presence, Rect, Sighting, Timestamp};
use crate::testing::{look, seeded};
use proptest::prelude::*;
use std::convert::Infallible;

/// Somebody, where they are across the frame, and the detector's score.
type Seen = (u64, f32, f32);

/// Plays `seconds` of a scene, and returns its ended tracks and the number of crops embedded.
fn play(rate: f32, seconds: f32, scene: impl Fn(f32) -> Vec<Seen>) -> (Vec<Sighting>, u64) {
    let (mut tracker, mut sightings, mut crops) = (Tracker::new(CameraId(0)), Vec::new(), 0);
    for frame in 0..(seconds * rate) as u32 {
        let (time, people) = (frame as f32 / rate, scene(frame as f32 / rate));
        let found: Vec<_> =
            people.iter().map(|&(_, x, score)| Detection { rect: Rect::around([x, 0.5], 0.07, 0.3), score }).collect();
        let embed = |rects: &[Rect]| {
            let who = rects.iter().map(|rect| people[found.iter().position(|found| found.rect == *rect).unwrap()].0);
            crops += rects.len() as u64;
            Ok::<_, Infallible>(who.map(|person| Appearance::new(look(person, frame.into()), 1)).collect())
        };
        sightings.extend(tracker.step(Timestamp(0).plus(time), [360, 640], &found, embed).unwrap().sightings);
    }
    sightings.extend(tracker.finish().sightings);
    sightings.retain(|sighting| sighting.presence == Presence::Ended);
    (sightings, crops)
}

fn looks_like(track: &Sighting, person: u64) -> bool {
    track.appearance.as_ref().unwrap().descriptor.similarity(&look(person, 9999)) > 0.5
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_walker_is_one_track_at_any_frame_rate(rate in 4f32..30.0, speed in 0.02f32..0.15) {
        let (tracks, _) = play(rate, 5.0, |time| vec![(1, 0.1 + speed * time, 0.8)]);
        prop_assert_eq!(tracks.len(), 1);
        prop_assert_eq!(tracks[0].first.time, Timestamp(0));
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
fn somebody_who_stands_for_ten_minutes_keeps_the_track_and_is_seldom_embedded() {
    let (tracks, crops) = play(7.0, 600.0, |time| vec![(1, 0.4 + 0.05 * time.min(2.0), 0.8)]);
    assert!(tracks.len() == 1 && crops < 400, "{} tracks, {crops} crops", tracks.len());
}
