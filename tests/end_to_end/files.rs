//! Cameras that are files.

use crate::fixtures::{Folder, assert_well_formed};
use crate::support::footage::{EAST, H264, WEST};
use crate::support::process::links_cameras;
use std::collections::{BTreeSet, HashSet};

fn file_camera(name: &str, file: &str) -> String {
    format!("[[camera]]\nname = {name:?}\nurl = {file:?}\nstart_time = 2027-01-04T09:00:00+01:00\n")
}

fn rows(text: &str) -> Vec<Vec<f32>> {
    text.lines().map(|line| line.split(',').map(|field| field.parse().unwrap()).collect()).collect()
}

#[test]
fn people_are_linked_across_files_the_same_way_every_time() {
    let folder = Folder::new();
    for (name, view) in [("site/west.mp4", WEST), ("site/east.mp4", EAST)] {
        folder.record(name, 200, &format!("{view} ! {H264} ! mp4mux"));
    }
    folder.write("site/cams.toml", file_camera("west", "west.mp4") + &file_camera("../east", "east.mp4"));
    let [mut first, mut second] =
        ["a", "b"].map(|out| folder.run(&format!("--cameras site/cams.toml --mot-out {out}")).lines());
    assert_well_formed(&first);
    assert!(first.iter().any(links_cameras));
    assert_eq!(first[0]["time"], "2027-01-04T08:00:00.000Z");
    assert!(!folder.path("xdg").exists(), "files store nothing unless asked");

    for event in first.iter_mut().chain(&mut second) {
        drop(event["site"].take());
    }
    assert_eq!(first, second);
    let people = ["west.txt", "..%2Feast.txt"].map(|name| {
        let text = folder.read(&format!("a/{name}"));
        assert_eq!(text, folder.read(&format!("b/{name}")));
        let rows = rows(&text);
        let mut seen = HashSet::new();
        for row in &rows {
            assert!(
                row.len() == 10 && (1.0..=200.0).contains(&row[0]) && row[2] + row[4] < 352.2 && row[5] > 20.0,
                "{row:?}"
            );
            assert!(seen.insert((row[0] as u32, row[1] as u32)), "one id has two boxes: {row:?}");
        }
        assert!(
            rows.iter().any(|row| row[0] % 2.0 == 0.0) && rows.iter().any(|row| row[0] % 2.0 == 1.0),
            "skipped frames have rows"
        );
        rows.iter().map(|row| row[1] as u32).collect::<BTreeSet<_>>()
    });
    assert!(!people[0].is_disjoint(&people[1]));
}

#[test]
fn every_format_shows_the_same_people() {
    let formats = [
        ("H.264, 768 x 576", 1.0, format!("{H264} ! mp4mux")),
        (
            "H.264, 768 x 576",
            1.0,
            "videoconvert ! video/x-raw,format=Y42B ! x264enc bframes=3 speed-preset=veryfast ! matroskamux".to_owned(),
        ),
        ("H.265, 768 x 576", 1.0, "x265enc speed-preset=ultrafast log-level=error ! h265parse ! mpegtsmux".to_owned()),
        (
            "MJPEG, 509 x 381",
            509.0 / 768.0,
            "videoscale ! video/x-raw,width=509,height=381,pixel-aspect-ratio=1/1 ! jpegenc ! avimux".to_owned(),
        ),
    ];
    let folder = Folder::new();
    let mut reference = Vec::new();
    folder.write("cams.toml", file_camera("cam", "a \"clip\" ! é"));
    for (description, scale, elements) in formats {
        folder.record("a \"clip\" ! é", 12, &elements);
        assert_eq!(folder.run("check --cameras cams.toml").out, format!("cam: {description}, 10.0 fps\n"));
        assert_well_formed(&folder.run("--cameras cams.toml --mot-out .").lines());
        let in_frame = rows(&folder.read("cam.txt")).into_iter().filter(|row| row[0] == 7.0);
        let mut centres: Vec<_> = in_frame.map(|row| (row[2] + row[4] / 2.0) / scale).collect();
        centres.sort_by(f32::total_cmp);
        if reference.is_empty() {
            reference.clone_from(&centres);
        }
        let same = centres.len() == 3 && centres.iter().zip(&reference).all(|(a, b)| (a - b).abs() < 6.0);
        assert!(same, "{description}: {centres:?}, not {reference:?}");
    }
}

#[test]
fn a_broken_file_fails_the_run_but_not_the_other_cameras() {
    let folder = Folder::new();
    folder.record("good.mp4", 10, &format!("{H264} ! mp4mux"));
    folder.write("bad.mp4", [9; 4000]);
    folder.write("cams.toml", file_camera("bad", "bad.mp4") + &file_camera("good", "good.mp4"));
    let outcome = folder.run("--cameras cams.toml --mot-out out");
    outcome.assert_fails(1, "camera \"bad\": cannot play bad.mp4");
    assert!(!folder.read("out/good.txt").is_empty());
}

#[test]
fn wrong_calls_and_configurations_exit_with_2() {
    let folder = Folder::new();
    folder.write("cams.toml", "\n[[camera]]\nname = \"dock\"\n");
    folder
        .run("--cameras cams.toml")
        .assert_fails(2, "cams.toml:2: camera \"dock\" has no url; add url = \"rtsp://...\"");
    folder.run("check --cameras absent.toml").assert_fails(2, "absent.toml: cannot read it");
    folder.run("--cameras cams.toml --device gpu").assert_fails(2, "expected auto, cpu or cuda:N");
    folder.run("").assert_fails(2, "Usage");
}

#[test]
fn boxes_follow_a_change_of_size_in_mid_stream() {
    let folder = Folder::new();
    let parts = ["width=768,height=576", "width=384,height=288"].map(|size| {
        folder.record(
            "part",
            12,
            &format!("videoscale ! video/x-raw,{size} ! {H264} ! video/x-h264,stream-format=byte-stream"),
        );
        std::fs::read(folder.path("part")).unwrap()
    });
    folder.write("both.h264", parts.concat());
    folder.write("cams.toml", file_camera("cam", "both.h264"));
    assert_well_formed(&folder.run("--cameras cams.toml --mot-out .").lines());
    let rows = rows(&folder.read("cam.txt"));
    let leftmost = |frame: f32| rows.iter().filter(|row| row[0] == frame).map(|row| row[2]).fold(f32::MAX, f32::min);
    assert!((leftmost(9.0) - 2.0 * leftmost(21.0)).abs() < 8.0, "{} and {}", leftmost(9.0), leftmost(21.0));
}
