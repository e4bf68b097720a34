//! What goes on in front of a camera, other than people walking past.

use super::film::{SIZE, infrared, lit, save, walkers, walking};
use crate::fixtures::Folder;
use image::{Rgb, RgbImage, imageops};
use serde_json::Value;

fn follow(shots: impl IntoIterator<Item = (RgbImage, f32)>, keys: &str) -> Vec<Value> {
    let folder = Folder::new();
    folder.write("cams.toml", save(&folder, "cam", shots) + keys);
    folder.run("--cameras cams.toml").lines()
}

fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["type"] == kind).collect()
}

#[test]
fn a_poster_of_people_is_nobody_through_lights_headlights_rain_and_infrared() {
    let poster = walkers(1).remove(0);
    let switched = [lit(&poster, 0.4), lit(&poster, 1.3), infrared(&poster), poster.clone()];
    let headlights = (0..8).map(|step| {
        let mut frame = poster.clone();
        imageops::replace(
            &mut frame,
            &lit(&imageops::crop_imm(&poster, step * 48, 0, 96, SIZE[1]).to_image(), 1.8),
            i64::from(step) * 48,
            0,
        );
        frame
    });
    let rain = (1..9).map(|step| {
        let is_streak =
            |x: u32, y: u32| (x * 7919 + y / 14 * 104_729 + step * 611).wrapping_mul(2_654_435_761) >> 27 == 0;
        RgbImage::from_fn(
            SIZE[0],
            SIZE[1],
            |x, y| if is_streak(x, y) { Rgb([230; 3]) } else { *poster.get_pixel(x, y) },
        )
    });
    let frames = switched.into_iter().flat_map(|frame| [frame.clone(), frame]).chain(headlights).chain(rain);
    let events = follow(frames.map(|frame| (frame, 0.3)), "");
    assert!(events.len() == 2 && of_type(&events, "camera.up").len() == 1, "{events:?}");
}

#[test]
fn somebody_who_stands_still_for_ten_minutes_keeps_the_track_and_the_id() {
    let frames = walkers(16);
    let shot = |frame: usize, seconds| (imageops::crop_imm(&frames[frame], 220, 100, 228, 124).to_image(), seconds);
    let stopping = [0, 3, 6, 8, 9, 9, 9, 9, 9, 9, 9].map(|frame| shot(frame, 0.3));
    // Frames come seldom meanwhile, to keep the file small.
    let standing = std::iter::repeat_n(shot(9, 2.5), 240);
    let events = follow(stopping.into_iter().chain(standing).chain([9, 10, 12, 15].map(|frame| shot(frame, 0.3))), "");
    let ended = of_type(&events, "track.ended");
    assert!(ended.len() == 1 && ended[0]["last_seen"].as_str() > Some("2027-01-04T08:10:04"), "{ended:?}");
    assert_eq!(of_type(&events, "person.new").len(), 1);
}

#[test]
fn nobody_is_followed_in_an_ignored_area() {
    let frames = walkers(13);
    let events = follow(walking(&frames), "ignore = [[[0, 0], [0.4, 0], [0.4, 1], [0, 1]]]");
    let started = of_type(&events, "track.started");
    assert!(started.len() == 2 && started.iter().all(|event| event["box"]["x"].as_f64() > Some(0.4)), "{started:?}");
}

#[test]
fn people_a_thirtieth_of_the_height_of_4k_are_found_and_so_are_those_in_portrait() {
    let frames = walkers(13);
    for [width, height] in [[3840, 2160], [480, 854]] {
        let framed = walking(&frames).map(|(frame, seconds)| {
            let mut large = RgbImage::from_pixel(width, height, Rgb([120, 130, 110]));
            imageops::replace(&mut large, &frame, 16, i64::from(height) / 2);
            (large, seconds)
        });
        let events = follow(framed, "");
        assert_eq!(of_type(&events, "track.started").len(), 3, "{width} x {height}: {events:?}");
    }
}
