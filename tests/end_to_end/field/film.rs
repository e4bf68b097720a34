//! Scenes put together from frames of the footage.

use crate::fixtures::Folder;
use gstreamer::prelude::*;
use gstreamer_app::AppSrc;
use image::RgbImage;

/// `[width, height]`
pub const SIZE: [u32; 2] = [448, 224];

/// The first `count` frames, a tenth of a second apart, of a part that three people walk in.
pub fn walkers(count: u32) -> Vec<RgbImage> {
    let folder = Folder::new();
    folder.record(
        "raw",
        count,
        "videocrop left=240 right=80 top=128 bottom=224 ! videoconvert ! video/x-raw,format=RGB",
    );
    let bytes = std::fs::read(folder.path("raw")).unwrap();
    let frames = bytes.chunks((SIZE[0] * SIZE[1] * 3) as usize);
    frames.map(|frame| RgbImage::from_raw(SIZE[0], SIZE[1], frame.to_vec()).unwrap()).collect()
}

/// Saves each picture as shown for its number of seconds, as the file `NAME.mkv`. Returns its `[[camera]]`.
pub fn save(folder: &Folder, name: &str, shots: impl IntoIterator<Item = (RgbImage, f32)>) -> String {
    gstreamer::init().unwrap();
    let mut shots = shots.into_iter().peekable();
    let path = folder.path(&format!("{name}.mkv"));
    let (width, height) = shots.peek().unwrap().0.dimensions();
    let pipeline = gstreamer::parse::launch(&format!(
        "appsrc name=in format=time block=true caps=video/x-raw,format=RGB,width={width},height={height},framerate=0/1 \
         ! videoconvert ! video/x-raw,format=I420 ! jpegenc ! matroskamux ! filesink location={path:?}"
    ))
    .unwrap();
    let input: AppSrc = pipeline.downcast_ref::<gstreamer::Bin>().unwrap().by_name("in").and_downcast().unwrap();
    pipeline.set_state(gstreamer::State::Playing).unwrap();
    let mut time = 0.0;
    for (picture, seconds) in shots {
        let mut buffer = gstreamer::Buffer::from_mut_slice(picture.into_raw());
        buffer.make_mut().set_pts(gstreamer::ClockTime::from_seconds_f32(time));
        input.push_buffer(buffer).unwrap();
        time += seconds;
    }
    input.end_of_stream().unwrap();
    crate::fixtures::play_out(&pipeline);
    format!("[[camera]]\nname = {name:?}\nurl = \"{name}.mkv\"\nstart_time = 2027-01-04T08:00:00Z\n")
}

/// Every third frame, at the pace at which they were filmed.
pub fn walking(frames: &[RgbImage]) -> impl Iterator<Item = (RgbImage, f32)> {
    frames.iter().step_by(3).map(|frame| (frame.clone(), 0.3))
}

pub fn lit(frame: &RgbImage, gain: f32) -> RgbImage {
    RgbImage::from_raw(
        frame.width(),
        frame.height(),
        frame.iter().map(|&level| (f32::from(level) * gain) as u8).collect(),
    )
    .unwrap()
}

pub fn infrared(frame: &RgbImage) -> RgbImage {
    image::DynamicImage::from(image::imageops::grayscale(frame)).into_rgb8()
}
