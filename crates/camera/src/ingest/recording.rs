//! What GStreamer would silently get wrong about a video file.

use super::templates::element_named;
use gstreamer::prelude::*;
use gstreamer::tags::ImageOrientation;
use gstreamer::{BusSyncReply, Caps, ClockTime, Element, Pad, PadProbeReturn, PadProbeType, Pipeline, event};
use parking_lot::Mutex;
use reidd_core::domain::DownReason;
use reidd_core::report::Failure;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// Containers that state their length. For others GStreamer only estimates it.
const INDEXED: [&str; 4] = ["video/quicktime", "video/x-matroska", "video/webm", "video/x-msvideo"];
/// Sound may run on after the last frame, so a file is short only by more than this many seconds, and this share.
const MIN_MISSING_SECONDS: f32 = 2.0;
const MIN_MISSING_SHARE: f32 = 0.01;
/// MPEG-TS counts time in these ticks.
const TICKS_A_SECOND: u64 = 90_000;
const MIN_PAUSE: ClockTime = ClockTime::from_mseconds(500);

/// The media type that GStreamer took the file to have.
fn container(pipeline: &Pipeline) -> Option<String> {
    let caps: Option<Caps> = pipeline.by_name("typefind")?.property("caps");
    Some(caps?.structure(0)?.name().to_string())
}

/// GStreamer takes formats that it does not know for bare H.263, which no recorder writes, and decodes noise from them.
pub fn check_format(pipeline: &Pipeline, path: &Path) -> Result<(), Failure> {
    if container(pipeline).as_deref() != Some("video/x-h263") {
        return Ok(());
    }
    let detail = format!(
        "{} is in a format that GStreamer does not know, such as Dahua's .dav; convert it with `ffmpeg -i FILE -c copy FILE.mp4`",
        path.display()
    );
    Err(Failure::new(DownReason::Unsupported, detail))
}

/// Whether a tag says to turn or mirror the picture. It is known by the first frame.
pub fn has_rotation_tag(pipeline: &Pipeline) -> bool {
    let input = element_named(pipeline, "frames").static_pad("sink").expect("a sink has an input");
    let mut tag_events = (0..).map_while(|index| input.sticky_event::<event::Tag>(index));
    tag_events.any(|event| event.tag().get::<ImageOrientation>().is_some_and(|tag| tag.get() != "rotate-0"))
}

/// A warning, if the file's frames ended after `played` seconds although it states that it is longer.
pub fn shortfall(pipeline: &Pipeline, played: f32) -> Option<String> {
    container(pipeline).filter(|container| INDEXED.contains(&container.as_str()))?;
    let stated = element_named(pipeline, "frames").query_duration::<ClockTime>()?.seconds_f32();
    let missing = stated - played;
    (missing > MIN_MISSING_SECONDS.max(MIN_MISSING_SHARE * stated)).then(|| {
        format!("its video ends after {played:.0} of its {stated:.0} seconds; if a copy was cut short, copy it again")
    })
}

/// The presentation time that each MPEG-TS stream's latest packet has in the file, by its PID.
type FileTimes = Arc<Mutex<HashMap<u32, ClockTime>>>;

/// tsdemux closes up any pause in a recording. Its statistics still have the file's own times, so the pause is put
/// back.
pub fn keep_pauses(pipeline: &Pipeline) {
    let file_times = FileTimes::default();
    let noted = file_times.clone();
    pipeline.bus().expect("a pipeline has a bus").set_sync_handler(move |_, message| {
        let Some(statistics) = message.structure().filter(|structure| structure.name() == "tsdemux") else {
            return BusSyncReply::Pass;
        };
        if let (Ok(pid), Ok(ticks)) = (statistics.get::<u32>("pid"), statistics.get::<u64>("pts")) {
            noted.lock().insert(pid, ClockTime::from_useconds(ticks * 1_000_000 / TICKS_A_SECOND));
        }
        BusSyncReply::Drop
    });
    pipeline.connect_deep_element_added(move |_, _, element: &Element| {
        if element.factory().is_some_and(|factory| factory.name() == "tsdemux") {
            element.set_property("emit-stats", true);
            let file_times = file_times.clone();
            element.connect_pad_added(move |_, pad| restore_pauses(pad, file_times.clone()));
        }
    });
}

#[derive(Default)]
struct Pauses {
    /// How far the file's time was ahead of the demuxer's at the last frame, in microseconds. The times themselves step
    /// back and forth with B-frames.
    ahead: Option<i64>,
    total: ClockTime,
}

impl Pauses {
    fn observe(&mut self, in_file: ClockTime, demuxed: ClockTime) {
        let ahead = in_file.useconds() as i64 - demuxed.useconds() as i64;
        let lost = self.ahead.replace(ahead).and_then(|before| u64::try_from(ahead - before).ok());
        if let Some(lost) = lost.map(ClockTime::from_useconds).filter(|&lost| lost > MIN_PAUSE) {
            self.total += lost;
        }
    }
}

fn restore_pauses(pad: &Pad, file_times: FileTimes) {
    // A pad is named as in `video_0_0100`, after its PID.
    let name = pad.name();
    let pid = name.strip_prefix("video_").and_then(|rest| u32::from_str_radix(rest.rsplit('_').next()?, 16).ok());
    let Some(pid) = pid else { return };
    let pauses = Mutex::new(Pauses::default());
    pad.add_probe(PadProbeType::BUFFER, move |_, probed| {
        let in_file = file_times.lock().get(&pid).copied();
        if let (Some(buffer), Some(in_file)) = (probed.buffer_mut(), in_file)
            && let Some(demuxed) = buffer.pts()
        {
            let mut pauses = pauses.lock();
            pauses.observe(in_file, demuxed);
            let buffer = buffer.make_mut();
            buffer.set_pts(buffer.pts().map(|pts| pts + pauses.total));
            buffer.set_dts(buffer.dts().map(|dts| dts + pauses.total));
        }
        PadProbeReturn::Ok
    });
}
