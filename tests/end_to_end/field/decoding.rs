//! Doing less decoding, and doing it with whatever decoder works.

use super::film::{infrared, save, walkers};
use crate::fixtures::Folder;
use crate::support::footage::H264;
use reidd_camera::ingest::{Frame, Session, StopToken, Timeouts};
use reidd_camera::settings::Camera;
use reidd_core::domain::UNIT;
use std::path::PathBuf;

fn frames(path: PathBuf) -> impl Iterator<Item = Frame> {
    let mut session = Session::open(&Camera::of_file(path), false, Timeouts::default()).unwrap();
    std::iter::from_fn(move || session.next_frame(&StopToken::never()).ok())
}

#[test]
fn frames_that_nothing_needs_are_not_decoded_but_are_counted() {
    let encoders = [
        "x264enc bframes=3 b-adapt=false speed-preset=veryfast ! mp4mux",
        "x264enc bframes=3 b-adapt=false speed-preset=veryfast ! h264parse ! mpegtsmux",
        "x265enc speed-preset=ultrafast log-level=error ! h265parse ! mp4mux",
        "jpegenc ! avimux",
    ];
    let folder = Folder::new();
    for encoder in encoders {
        folder.record("clip", 30, &format!("videoscale ! video/x-raw,width=192,height=144 ! {encoder}"));
        let mut number = 0;
        let mut decoded = 0;
        let mut first = None;
        for frame in frames(folder.path("clip")) {
            number = number + 1 + frame.skipped as i64;
            decoded += 1;
            let stamp = frame.pts().unwrap();
            assert_eq!(stamp - *first.get_or_insert(stamp), (number - 1) * 100_000, "{encoder}");
        }
        assert!(number >= 28 && (10..=23).contains(&decoded), "{encoder}: {decoded} of {number}");
    }
}

#[test]
fn a_preferred_decoder_is_used_and_one_that_fails_is_replaced() {
    let folder = Folder::new();
    folder.write("cams.toml", "[[camera]]\nname = \"cam\"\nurl = \"clip\"\n");
    // OpenH264 stands in for hardware. Like much of it, it cannot decode a stream that is flagged as interlaced.
    for (encoder, fails) in [(H264, false), ("x264enc option-string=fake-interlaced=1 speed-preset=veryfast", true)] {
        folder.record(
            "clip",
            8,
            &format!("videoscale ! video/x-raw,width=192,height=128,pixel-aspect-ratio=1/1 ! {encoder} ! mp4mux"),
        );
        let output =
            folder.reidd("check --cameras cams.toml").env("GST_PLUGIN_FEATURE_RANK", "openh264dec:MAX").output();
        let (out, log) = output.map(|output| (output.stdout, output.stderr)).unwrap();
        let [out, log] = [out, log].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(
            out.starts_with("cam: H.264, 192 x 128") && log.contains("openh264dec gave no picture") == fails,
            "{out}{log}"
        );
    }
}

#[test]
fn infrared_is_told_from_colour() {
    let folder = Folder::new();
    let colour = walkers(1).remove(0);
    save(&folder, "cam", [(infrared(&colour), 1.0), (colour, 1.0)]);
    assert_eq!(
        Vec::from_iter(frames(folder.path("cam.mkv")).map(|frame| frame.picture().is_grey(UNIT))),
        [true, false]
    );
}
