//! Files as users bring them must give the pictures and times that a player shows.

use super::cameras;
use crate::fixtures::{Folder, play_out};
use crate::support::footage::H264;
use base64::prelude::*;
use gstreamer::prelude::*;
use gstreamer::{ClockTime, PadProbeReturn, PadProbeType};
use image::RgbImage;
use image::imageops::{rotate90, rotate180, rotate270};
use reidd_camera::ingest::{Frame, Session, StopToken, Timeouts};

const SMALL: &str = "videoscale ! video/x-raw,width=192,height=144";

fn frames(folder: &Folder, file: &str, keys: &str) -> Vec<Frame> {
    let config = format!("[[camera]]\nname = \"cam\"\nurl = {:?}\n{keys}", folder.path(file));
    let mut session = Session::open(&cameras(&config)[0], false, Timeouts::default()).unwrap();
    std::iter::from_fn(|| session.next_frame(&StopToken::never()).ok()).collect()
}

fn first_picture(folder: &Folder, file: &str, keys: &str) -> RgbImage {
    let frames = frames(folder, file, keys);
    let picture = frames[0].picture();
    let [height, width] = picture.size();
    RgbImage::from_raw(width as u32, height as u32, picture.sample(picture.bounds(), picture.size())).unwrap()
}

#[track_caller]
fn assert_alike(found: &RgbImage, expected: &RgbImage, most_levels_off: f32) {
    assert_eq!(found.dimensions(), expected.dimensions());
    let total: f32 = found.iter().zip(expected.iter()).map(|(a, b)| f32::from(a.abs_diff(*b))).sum();
    let mean = total / found.len() as f32;
    assert!(mean <= most_levels_off, "{mean} levels off");
}

#[test]
fn a_rotation_tag_and_the_rotate_key_add_up() {
    let folder = Folder::new();
    folder.record("plain.mp4", 3, &format!("{SMALL} ! {H264} ! mp4mux"));
    let mut tagged = std::fs::read(folder.path("plain.mp4")).unwrap();
    // The track header's matrix, as a phone that is held upright writes it.
    let matrix = tagged.windows(4).rposition(|bytes| bytes == b"tkhd").unwrap() + 44;
    tagged[matrix..matrix + 20].copy_from_slice([0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).as_flattened());
    folder.write("tagged.mp4", tagged);

    let plain = first_picture(&folder, "plain.mp4", "");
    assert_alike(&first_picture(&folder, "plain.mp4", "rotate = 90"), &rotate90(&plain), 1.0);
    assert_alike(&first_picture(&folder, "plain.mp4", "rotate = -90"), &rotate270(&plain), 1.0);
    assert_alike(&first_picture(&folder, "tagged.mp4", ""), &rotate90(&plain), 1.0);
    assert_alike(&first_picture(&folder, "tagged.mp4", "rotate = 90"), &rotate180(&plain), 1.0);
}

#[test]
fn pixels_that_are_not_square_are_stretched() {
    let folder = Folder::new();
    folder.record("plain.mp4", 3, &format!("{SMALL} ! {H264} ! mp4mux"));
    let halved = "videoscale ! video/x-raw,width=96,height=144,pixel-aspect-ratio=2/1";
    folder.record("half.mp4", 3, &format!("{halved} ! {H264} ! mp4mux"));
    assert_alike(&first_picture(&folder, "half.mp4", ""), &first_picture(&folder, "plain.mp4", ""), 8.0);
}

#[test]
fn full_range_is_believed_when_no_matrix_is_stated() {
    let folder = Folder::new();
    // One 16 x 16 frame of H.264 whose luma is 235: white in the usual range, and light grey in the full one.
    let frame = "AAAAAWdCwArZHsBbIAAAAwAgAAADAoHiRMkAAAABaMuDyyAAAAFliIQN8mKAALR2";
    folder.write("grey.h264", BASE64_STANDARD.decode(frame).unwrap().repeat(3));
    assert_eq!(first_picture(&folder, "grey.h264", "").get_pixel(8, 8).0, [235; 3]);
}

#[test]
fn a_pause_keeps_its_length_in_every_container() {
    gstreamer::init().unwrap();
    let folder = Folder::new();
    // At this rate, reordering moves a frame further than the shortest pause.
    let reordering = "x264enc bframes=3 b-adapt=false speed-preset=veryfast";
    for (encoder, muxer) in [(H264, "mpegtsmux"), (reordering, "mpegtsmux"), (H264, "matroskamux"), (H264, "mp4mux")] {
        let pipeline = format!(
            "videotestsrc num-buffers=20 ! video/x-raw,format=I420,width=64,height=64,framerate=4/1 \
             ! identity name=pause ! {encoder} ! h264parse ! {muxer} ! filesink location={:?}",
            folder.path("paused")
        );
        let pipeline = gstreamer::parse::launch(&pipeline).unwrap();
        let pause = pipeline.downcast_ref::<gstreamer::Bin>().unwrap().by_name("pause").unwrap();
        pause.static_pad("src").unwrap().add_probe(PadProbeType::BUFFER, |_, probed| {
            let frame = probed.buffer_mut().unwrap().make_mut();
            if frame.offset() >= 10 {
                frame.set_pts(frame.pts().unwrap() + ClockTime::from_seconds(60));
            }
            PadProbeReturn::Ok
        });
        play_out(&pipeline);
        let times: Vec<_> = frames(&folder, "paused", "").iter().map(|frame| frame.pts().unwrap()).collect();
        let seconds = (times[times.len() - 1] - times[0]) as f64 / 1e6;
        assert!(times.len() == 20 && (seconds - 64.75).abs() < 0.05, "{encoder}, {muxer}: {times:?}");
    }
}

#[test]
fn a_file_that_is_cut_short_says_how_much_is_there() {
    let folder = Folder::new();
    folder.record("whole.mp4", 100, &format!("{SMALL} ! {H264} ! mp4mux faststart=true"));
    let whole = std::fs::read(folder.path("whole.mp4")).unwrap();
    folder.write("cut.mp4", &whole[..whole.len() / 2]);
    let log = |file: &str| {
        folder.write("cams.toml", format!("[[camera]]\nname = \"cam\"\nurl = {file:?}\n"));
        folder.run("--cameras cams.toml").log
    };
    assert!(!log("whole.mp4").contains("WARN"));
    let log = log("cut.mp4");
    assert!(log.contains("of its 10 seconds"), "{log}");
}

#[test]
fn a_file_that_is_taken_for_bare_h263_is_refused_with_a_remedy() {
    let folder = Folder::new();
    folder.record("export.dav", 10, "videoscale ! video/x-raw,width=176,height=144 ! avenc_h263");
    folder.write("cams.toml", "[[camera]]\nname = \"cam\"\nurl = \"export.dav\"\n");
    folder.run("--cameras cams.toml").assert_fails(1, "ffmpeg -i");
}
