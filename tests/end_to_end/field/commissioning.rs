//! `reidd check --watch` and `reidd bench`.

use super::film::{SIZE, infrared, lit, save, walkers, walking};
use crate::fixtures::Folder;
use image::{RgbImage, imageops};

#[test]
fn a_walk_past_tells_what_is_wrong_with_each_camera() {
    let folder = Folder::new();
    let frames = walkers(22);
    type Lens = fn(&RgbImage) -> RgbImage;
    let cameras: [(&str, Lens, &str); 6] = [
        ("clear", RgbImage::clone, "good for linking"),
        ("far", |frame| imageops::thumbnail(frame, SIZE[0] * 4 / 7, SIZE[1] * 4 / 7), "too small"),
        ("soft", |frame| imageops::blur(frame, 2.0), "blurred"),
        ("dim", |frame| lit(frame, 0.17), "too dark"),
        ("night", infrared, "without colour"),
        ("wall", |frame| lit(frame, 0.0), "nobody was seen"),
    ];
    for (name, lens, expected) in cameras {
        // Files play in real time here, and slowly so that a busy machine misses nothing.
        let config = save(&folder, name, walking(&frames).map(|(frame, _)| (lens(&frame), 0.5)));
        folder.write("cams.toml", config.replace("name = \"", "name = \"../"));
        let outcome = folder.run("check --cameras cams.toml --watch");
        assert!(outcome.code == Some(0) && outcome.out.contains(expected), "{}{}", outcome.out, outcome.log);
    }
    let boxed = |name: &str, channel: usize| {
        let snapshot = image::open(folder.path(&format!("reidd-check/..%2F{name}.jpg"))).unwrap().into_rgb8();
        snapshot.pixels().filter(|pixel| pixel[channel] > 190 && pixel[1 - channel] < 80 && pixel[2] < 110).count()
            > 150
    };
    assert!(boxed("clear", 1) && boxed("far", 0) && !boxed("far", 1));
}

#[test]
fn bench_counts_cameras_by_a_size_or_by_a_recording() {
    let folder = Folder::new();
    save(&folder, "cam", walking(&walkers(13)));
    for arguments in ["--size 320x180 --rate 10", "--video cam.mkv"] {
        let capacity = folder.run(&format!("bench --json --seconds 0 {arguments}")).lines().pop().unwrap();
        let [cameras, cores, each] =
            ["cameras", "cores", "cores_for_each"].map(|field| capacity[field].as_f64().unwrap());
        assert!(each > 0.0 && cameras == (0.75 * cores / each).floor(), "{capacity}");
    }
    folder.run("bench --size 1080p").assert_fails(2, "expected a size such as 1920x1080");
    folder.run("bench --video absent.mp4").assert_fails(1, "cannot play absent.mp4");
}
