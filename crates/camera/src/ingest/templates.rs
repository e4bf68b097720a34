//! Builds GStreamer pipelines from the files in `pipelines/`. Nothing that a user types is ever part of their text.

use crate::settings::{Camera, Rotation, Source};
use gstreamer::prelude::*;
use gstreamer::{Element, Pipeline, glib};
use gstreamer_video::VideoOrientationMethod;

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../../pipelines/", $name, ".gst"))
    };
}

pub const TEST_CLIP: &str = template!("pattern");

pub fn build(templates: &[&str]) -> Result<Pipeline, glib::Error> {
    gstreamer::init()?;
    let lines: Vec<_> = templates.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#')).collect();
    let parsed = gstreamer::parse::launch_full(&lines.join(" "), None, gstreamer::ParseFlags::FATAL_ERRORS)?;
    Ok(parsed.downcast().expect("several elements parse to a pipeline"))
}

/// From the camera's source, which is yet to be given its address, to upright frames.
pub fn build_for(camera: &Camera, follow_rotation_tag: bool) -> Result<Pipeline, glib::Error> {
    let source = match camera.source {
        Source::Rtsp(_) => template!("rtsp"),
        Source::Http { .. } => template!("http"),
        Source::Rtmp(_) => template!("rtmp"),
        Source::Device(_) => template!("v4l2"),
        Source::File { .. } => template!("file"),
    };
    let direction = match camera.rotation {
        Rotation::None => None,
        Rotation::Quarter => Some(VideoOrientationMethod::_90r),
        Rotation::Half => Some(VideoOrientationMethod::_180),
        Rotation::ThreeQuarters => Some(VideoOrientationMethod::_90l),
    };
    let mut templates = vec![source, template!("decode")];
    if follow_rotation_tag {
        templates.push(template!("upright"));
    }
    if direction.is_some() {
        templates.push(template!("rotate"));
    }
    templates.push(template!("frames"));
    let pipeline = build(&templates)?;
    if let Some(direction) = direction {
        element_named(&pipeline, "rotate").set_property("video-direction", direction);
    }
    Ok(pipeline)
}

pub fn element_named(pipeline: &Pipeline, name: &str) -> Element {
    pipeline.by_name(name).expect("the templates name it")
}
