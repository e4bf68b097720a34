//! A decoded frame, still in the decoder's own buffer.

use crate::vision::{BytePlane, Picture, YuvMatrix};
use gstreamer_video::prelude::*;
use gstreamer_video::video_frame::Readable;
use gstreamer_video::{VideoColorRange, VideoFrame, VideoInfo};

pub struct Frame(Box<VideoFrame<Readable>>);

impl Frame {
    pub(super) fn from_sample(sample: &gstreamer::Sample) -> Option<Self> {
        let info = VideoInfo::from_caps(sample.caps()?).ok()?;
        VideoFrame::from_buffer_readable(sample.buffer_owned()?, &info).ok().map(Box::new).map(Self)
    }

    /// The stream's own time stamp in microseconds, which may be missing or jump.
    pub fn stamp(&self) -> Option<i64> {
        self.0.buffer().pts().map(|time| time.useconds() as i64)
    }

    /// Frames a second, if the stream says. It may be wrong.
    pub fn stated_rate(&self) -> Option<f64> {
        let rate = self.0.info().fps();
        (rate.numer() > 0 && rate.denom() > 0).then(|| f64::from(rate.numer()) / f64::from(rate.denom()))
    }

    pub fn picture(&self) -> Picture<'_> {
        let planes = [0, 1, 2].map(|index| BytePlane {
            bytes: self.0.comp_data(index).expect("the pipeline gives only three-plane formats"),
            size: [self.0.comp_height(index) as usize, self.0.comp_width(index) as usize],
            stride: self.0.comp_stride(index) as usize,
        });
        let colours = self.0.info().colorimetry();
        let (red, blue) = colours.matrix().kr_kb().unwrap_or((0.299, 0.114));
        Picture::Yuv(
            planes,
            YuvMatrix {
                red: red as f32,
                blue: blue as f32,
                full_range: colours.range() == VideoColorRange::Range0_255,
            },
        )
    }
}
