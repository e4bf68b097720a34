//! Films made of one frozen frame, whose people are therefore posters unless something makes them stir.

use crate::fixtures::{Folder, play_out};
use crate::images::PEOPLE;
use crate::support::footage::H264;
use image::{RgbImage, imageops};
use serde_json::Value;

const FRAMES_A_SECOND: u32 = 4;
const SECONDS: u32 = 12;

/// Gives the `person.new` events. `draw` makes the frame for a time from the frozen one.
fn people_in(draw: impl Fn(&RgbImage, f32) -> RgbImage) -> Vec<Value> {
    let folder = Folder::new();
    let still = folder.still();
    for frame in 0..SECONDS * FRAMES_A_SECOND {
        draw(&still, frame as f32 / FRAMES_A_SECOND as f32).save(folder.path(&format!("{frame}.png"))).unwrap();
    }
    let [frames, film] = ["%d.png", "film.mp4"].map(|name| folder.path(name));
    let source = format!("multifilesrc location={frames:?} caps=image/png,framerate={FRAMES_A_SECOND}/1");
    let encoder = format!("pngdec ! videoconvert ! video/x-raw,format=I420 ! {H264} ! mp4mux");
    play_out(&gstreamer::parse::launch(&format!("{source} ! {encoder} ! filesink location={film:?}")).unwrap());
    folder.write("cams.toml", "[[camera]]\nname = 'a'\nurl = 'film.mp4'\nstart_time = 2027-01-04T08:00:00Z\n");
    let events = folder.run("--cameras cams.toml").lines();
    events.into_iter().filter(|event| event["type"] == "person.new").collect()
}

fn view(still: &RgbImage, left: f32, top: f32) -> RgbImage {
    imageops::crop_imm(still, left as u32, top as u32, 640, 512).to_image()
}

#[test]
fn a_swaying_camera_brings_no_poster_to_life() {
    let sway =
        |still: &RgbImage, time: f32| view(still, 80.0 + 9.0 * (8.0 * time).sin(), 30.0 + 7.0 * (5.0 * time).sin());
    assert_eq!(people_in(sway), [Value::Null; 0]);
}

#[test]
fn a_pan_brings_no_poster_to_life() {
    assert_eq!(people_in(|still, time| view(still, (50.0 * (time - 4.0)).clamp(0.0, 120.0), 30.0)), [Value::Null; 0]);
}

#[test]
fn somebody_who_only_nods_is_a_person_within_two_seconds() {
    let person = PEOPLE[0];
    let people = people_in(|still, time| {
        let [left, top, width, height] = [person.x, person.y, person.w, 0.3 * person.h].map(|length| length as u32);
        let head = imageops::crop_imm(still, left, top, width, height).to_image();
        let mut frame = still.clone();
        imageops::replace(&mut frame, &head, i64::from(left) + (3.0 * (5.0 * time).sin()) as i64, top.into());
        frame
    });
    let [event] = &people[..] else { panic!("{people:?}") };
    assert!((event["box"]["x"].as_f64().unwrap() as f32 * 768.0 - person.x).abs() < 10.0, "{event}");
    assert!(event["time"].as_str().unwrap() <= "2027-01-04T08:00:02.000Z", "{event}");
}
