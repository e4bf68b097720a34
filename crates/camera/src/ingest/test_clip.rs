//! Makes a clip to measure decoding with.

use super::templates::{TEST_CLIP, build, element_named};
use anyhow::{Context, Result, bail};
use gstreamer::prelude::*;
use gstreamer::{MessageType, MessageView, State};
use gstreamer_video::{VideoCapsBuilder, VideoFormat};
use std::path::Path;

/// What cameras usually spend.
const BITS_FOR_EACH_PIXEL: f64 = 0.1;

/// Writes `frames` of H.264 at `[height, width]`.
pub fn write_test_clip(path: &Path, size: [usize; 2], rate: u8, frames: u32) -> Result<()> {
    let pipeline = build(&[TEST_CLIP])?;
    let [height, width] = size.map(|side| side.next_multiple_of(2) as i32);
    let caps = VideoCapsBuilder::new().format(VideoFormat::I420).width(width).height(height);
    element_named(&pipeline, "size").set_property("caps", caps.framerate(i32::from(rate).into()).build());
    element_named(&pipeline, "source").set_property("num-buffers", frames as i32);
    let bits = f64::from(width * height) * f64::from(rate) * BITS_FOR_EACH_PIXEL;
    element_named(&pipeline, "encoder").set_property("bitrate", bits as u32);
    element_named(&pipeline, "file").set_property("location", path);
    pipeline.set_state(State::Playing)?;
    let ending = pipeline.bus().and_then(|bus| bus.timed_pop_filtered(None, &[MessageType::Eos, MessageType::Error]));
    pipeline.set_state(State::Null)?;
    if let MessageView::Error(error) = ending.context("the pipeline has no bus")?.view() {
        bail!(error.error());
    }
    Ok(())
}
