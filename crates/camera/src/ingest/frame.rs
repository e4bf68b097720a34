//! A decoded frame, still in the decoder's own buffer.

use gstreamer_video::prelude::*;
use gstreamer_video::video_frame::Readable;
use gstreamer_video::{VideoColorRange, VideoColorimetry, VideoFormat, VideoFrame, VideoInfo};
use reidd_vision::{BytePlane, Chroma, Picture, YuvMatrix};

pub struct Frame {
    video: Box<VideoFrame<Readable>>,
    full_range: bool,
    /// How many frames just before it were not decoded.
    pub skipped: u64,
}

impl Frame {
    pub(super) fn from_sample(sample: &gstreamer::Sample) -> Option<Self> {
        let caps = sample.caps()?;
        let info = VideoInfo::from_caps(caps).ok()?;
        // `VideoInfo` drops a stated range if the matrix is not stated too.
        let stated = caps.structure(0)?.get::<&str>("colorimetry").ok().and_then(|text| text.parse().ok());
        let colours: VideoColorimetry = stated.unwrap_or_else(|| info.colorimetry());
        let full_range = colours.range() == VideoColorRange::Range0_255;
        let video = VideoFrame::from_buffer_readable(sample.buffer_owned()?, &info).ok()?;
        Some(Self { video: Box::new(video), full_range, skipped: 0 })
    }

    /// The stream's own presentation time stamp in microseconds, which may be missing or jump.
    pub fn pts(&self) -> Option<i64> {
        self.video.buffer().pts().map(|time| time.useconds() as i64)
    }

    /// Frames a second, if the stream says. It may be wrong.
    pub fn stated_rate(&self) -> Option<f64> {
        let rate = self.video.info().fps();
        (rate.numer() > 0 && rate.denom() > 0).then(|| f64::from(rate.numer()) / f64::from(rate.denom()))
    }

    pub fn picture(&self) -> Picture<'_> {
        let plane = |index, pixel_bytes| BytePlane {
            bytes: self.video.plane_data(index).expect("the pipeline gives only formats with these planes"),
            size: [self.video.comp_height(index) as usize, self.video.comp_width(index) as usize],
            stride: self.video.comp_stride(index) as usize / pixel_bytes,
        };
        let colours = self.video.info().colorimetry();
        let (red, blue) = colours.matrix().kr_kb().unwrap_or((0.299, 0.114));
        let chroma = match self.video.format() {
            VideoFormat::Nv12 => Chroma::Interleaved(plane(1, 2)),
            _ => Chroma::Planes([plane(1, 1), plane(2, 1)]),
        };
        Picture::Yuv(plane(0, 1), chroma, YuvMatrix { red: red as f32, blue: blue as f32, full_range: self.full_range })
    }
}
