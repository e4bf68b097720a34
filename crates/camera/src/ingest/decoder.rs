//! Sets up whichever decoder GStreamer picks, so that it does no more work than it must.

use super::frame_filter::{EncodedFrame, FrameFilter};
use super::hardware;
use super::nal::Codec;
use super::templates::element_named;
use gstreamer::prelude::*;
use gstreamer::{
    BufferFlags, BufferRef, Element, ElementFactory, EventView, PadProbeData, PadProbeReturn, PadProbeType, Pipeline,
    QueryViewMut, StructureRef, glib,
};
use gstreamer_video::VideoMeta;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// One thread is the cheapest, and keeps up with 1080p. Larger pictures get a thread for each such area.
const PIXELS_FOR_EACH_THREAD: u32 = 2_200_000;

#[derive(Default)]
pub struct Decoder {
    /// Its GStreamer element, once chosen.
    name: Option<String>,
    media_type: Option<String>,
    codec: Codec,
    /// Whether it has been given a key frame.
    had_key_frame: bool,
    /// When an encoded frame last came, whether or not it was decoded.
    last_input: Option<Instant>,
    pub filter: FrameFilter,
}

impl Decoder {
    /// `lossy` says that a break in the stream means lost packets. No decoder in `excluded` is used.
    pub fn attach(pipeline: &Pipeline, lossy: bool, excluded: Vec<String>) -> Arc<Mutex<Self>> {
        hardware::prepare(pipeline);
        let decoder = Arc::<Mutex<Self>>::default();
        let decodebin = element_named(pipeline, "decoders");
        let chosen = decoder.clone();
        decodebin.connect("autoplug-select", false, move |values| {
            let factory = values[3].get::<ElementFactory>().ok();
            let choice = match factory.filter(|factory| factory.klass().contains("Decoder")) {
                // A file's sound is left as it is.
                Some(factory) if factory.klass().contains("Audio") => "expose",
                Some(factory) if excluded.iter().any(|name| *name == factory.name()) => "skip",
                _ => "try",
            };
            glib::EnumClass::with_type(glib::Type::from_name("GstAutoplugSelectResult")?)?.to_value_by_nick(choice)
        });
        pipeline.connect_deep_element_added(move |_, _, element| {
            let decodes_pictures = |factory: &ElementFactory| {
                factory.klass().contains("Decoder")
                    && ["Video", "Image"].iter().any(|kind| factory.klass().contains(kind))
            };
            if let Some(factory) = element.factory().filter(decodes_pictures) {
                chosen.lock().name = Some(factory.name().into());
                filter_input(element, lossy, chosen.clone());
            }
        });
        accept_padded_rows(&element_named(pipeline, "frames"));
        decoder
    }

    pub fn codec_name(&self) -> &str {
        match self.media_type.as_deref() {
            Some("video/x-h264") => "H.264",
            Some("video/x-h265") => "H.265",
            Some("image/jpeg") => "MJPEG",
            other => other.unwrap_or("raw video"),
        }
    }

    /// Its name, if another might succeed where it has failed. Hardware may lack a driver, a profile or a free slot.
    pub fn replaceable(&self, reported_error: bool) -> Option<String> {
        self.name
            .clone()
            .filter(|name| (reported_error || self.had_key_frame) && !name.starts_with("avdec_") && name != "jpegdec")
    }

    /// Frames still come, with gaps under `stall`, but a lost packet has spoiled all until the next key frame.
    pub fn is_waiting_for_key_frame(&self, stall: Duration) -> bool {
        self.filter.is_corrupt() && self.last_input.is_some_and(|last| last.elapsed() < stall)
    }

    fn accepts(&mut self, buffer: &BufferRef, lossy: bool) -> bool {
        let Ok(bytes) = buffer.map_readable() else { return true };
        let is_key = !buffer.flags().contains(BufferFlags::DELTA_UNIT);
        self.had_key_frame |= is_key;
        self.last_input = Some(Instant::now());
        self.filter.passes(EncodedFrame {
            pts: buffer.pts().map(|time| time.useconds() as i64),
            dependency: self.codec.dependency(&bytes),
            is_key,
            after_loss: lossy && buffer.flags().contains(BufferFlags::DISCONT),
        })
    }
}

fn filter_input(element: &Element, lossy: bool, decoder: Arc<Mutex<Decoder>>) {
    let Some(input) = element.static_pad("sink") else { return };
    input.add_probe(PadProbeType::BUFFER | PadProbeType::EVENT_DOWNSTREAM, move |pad, probed| {
        match &probed.data {
            // `Drop` would make GStreamer 1.22 print a warning for each.
            Some(PadProbeData::Buffer(buffer)) if !decoder.lock().accepts(buffer, lossy) => {
                return PadProbeReturn::Handled;
            }
            Some(PadProbeData::Event(event)) => {
                if let (EventView::Caps(caps), Some(element)) = (event.view(), pad.parent_element())
                    && let Some(caps) = caps.caps().structure(0)
                {
                    set_up_libav(&element, caps);
                    let mut decoder = decoder.lock();
                    decoder.codec = Codec::of(caps);
                    decoder.media_type = Some(caps.name().to_string());
                }
            }
            _ => {}
        }
        PadProbeReturn::Ok
    });
}

fn set_up_libav(element: &Element, caps: &StructureRef) {
    if element.has_property("output-corrupt") {
        element.set_property("output-corrupt", false);
    }
    if element.has_property("thread-type") {
        let [width, height] = ["width", "height"].map(|side| caps.get::<i32>(side).map_or(1, i32::unsigned_abs));
        let threads = width.saturating_mul(height).div_ceil(PIXELS_FOR_EACH_THREAD).clamp(1, 8);
        element.set_property("max-threads", threads as i32);
        element.set_property_from_str("thread-type", if threads > 1 { "frame" } else { "slice" });
    }
}

/// Lets the decoder hand over its own buffers, where it would otherwise copy each frame.
fn accept_padded_rows(sink: &Element) {
    let input = sink.static_pad("sink").expect("a sink has an input");
    input.add_probe(PadProbeType::QUERY_DOWNSTREAM | PadProbeType::PUSH, |_, probed| {
        let Some(QueryViewMut::Allocation(query)) = probed.query_mut().map(|query| query.view_mut()) else {
            return PadProbeReturn::Ok;
        };
        query.add_allocation_meta::<VideoMeta>(None);
        PadProbeReturn::Handled
    });
}
