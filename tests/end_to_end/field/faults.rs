//! Streams that go wrong after they have started.

use super::camera::{Fate, Script, ScriptedCamera};
use super::film::{save, walkers, walking};
use super::{H264, cameras, connect, open};
use crate::fixtures::Folder;
use crossbeam_channel::Receiver;
use reidd_camera::ingest::{Session, StopToken, Timeouts};
use reidd_camera::pipeline::{Options, Pipelines, TrackCrop};
use reidd_core::domain::{CameraId, DownReason};
use reidd_core::report::{CameraMessage, Report};
use reidd_core::status::CameraStatus;
use reidd_site::Clock;
use reidd_vision::nn::Runtime;
use reidd_vision::{Detector, Embedder};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const WAIT: Duration = Duration::from_secs(60);

fn fated(fate: fn(usize) -> Fate) -> ScriptedCamera {
    ScriptedCamera::start(Script { fate, ..Script::playing(&H264) })
}

fn numbered(config: &str) -> Vec<(CameraId, reidd_camera::settings::Camera)> {
    cameras(config).into_iter().map(|camera| (CameraId(camera.name.parse().unwrap()), camera)).collect()
}

/// The cameras' names are their ids.
fn start(config: &str, options: Options) -> (Pipelines, Receiver<Report>) {
    let detector = Detector::new(&Detector::built_in_weights().unwrap(), &Runtime::Int8).unwrap();
    let embedder = Embedder::new(&Embedder::built_in_weights().unwrap(), &Runtime::Int8).unwrap();
    Pipelines::start(detector, Arc::new(embedder), options, numbered(config)).unwrap()
}

#[test]
fn a_trickle_of_frames_is_a_stall() {
    let camera = fated(|frame| if frame % 10 == 0 { Fate::Sent } else { Fate::Withheld });
    let timeouts = Timeouts { stall: Duration::from_secs(2), ..Timeouts::default() };
    let mut session = Session::open(&cameras(&camera.config("cam"))[0], true, timeouts).unwrap();
    let failure = (0..12).find_map(|_| session.next_frame(&StopToken::never()).err());
    assert_eq!(failure.unwrap().reason, DownReason::Stalled);
}

#[test]
fn a_first_key_frame_after_twenty_seconds_is_waited_for() {
    let camera = fated(|frame| if frame < 200 && frame % 10 == 0 { Fate::Withheld } else { Fate::Sent });
    let began = Instant::now();
    assert_eq!(connect(&camera.config("cam")), Ok("H.264".to_owned()));
    assert!(began.elapsed() > Duration::from_secs(19) && camera.requests("PLAY").len() == 1);
}

#[test]
fn no_damaged_frame_comes_out_after_lost_packets() {
    let pictures = |camera: ScriptedCamera, count| {
        let mut session = open(&camera.config("cam")).unwrap();
        Vec::from_iter((0..count).map(|_| {
            let frame = session.next_frame(&StopToken::never()).unwrap();
            frame.picture().sample(frame.picture().bounds(), [60, 80])
        }))
    };
    let clean = pictures(fated(|_| Fate::Sent), 20);
    let lossy = pictures(fated(|frame| if frame == 4 || frame == 20 { Fate::Holed } else { Fate::Sent }), 18);
    let shown: Vec<_> = lossy.iter().map(|picture| clean.iter().position(|clean| clean == picture)).collect();
    assert!(shown.iter().all(Option::is_some) && !shown.contains(&Some(5)) && shown.contains(&Some(12)), "{shown:?}");
}

#[test]
fn a_lost_packet_is_no_stall_however_late_the_next_key_frame() {
    // Frame 80 is the first whole key frame after the loss, which is longer than a stall.
    let camera = fated(|frame| match frame {
        4 => Fate::Holed,
        10..80 if frame % 10 == 0 => Fate::Withheld,
        _ => Fate::Sent,
    });
    let timeouts = Timeouts { stall: Duration::from_secs(5), ..Timeouts::default() };
    let mut session = Session::open(&cameras(&camera.config("cam"))[0], true, timeouts).unwrap();
    let began = Instant::now();
    for _ in 0..15 {
        session.next_frame(&StopToken::never()).unwrap();
    }
    assert!(began.elapsed() > Duration::from_secs(7));
}

#[test]
fn a_crash_in_one_cameras_analysis_takes_down_no_other_and_a_live_one_comes_back() {
    let folder = Folder::new();
    save(&folder, "walkers", walking(&walkers(60)));
    let camera = |id| format!("[[camera]]\nname = \"{id}\"\nurl = {:?}\n", folder.path("walkers.mkv"));
    let history = |recorded: bool| {
        let crashed = AtomicBool::new(false);
        let crash_once = move |crop: TrackCrop| {
            assert!(crop.track.camera.0 == 0 || crashed.swap(true, Ordering::Relaxed), "a crash, on purpose");
            Ok(())
        };
        let options =
            Options { recorded, on_crop: Some(Box::new(crash_once)), ..Options::live(Clock::start().reader()) };
        let (_pipelines, reports) = start(&(camera(0) + &camera(1)), options);
        let mut history = [Vec::new(), Vec::new()];
        let last = if recorded { "error" } else { "ended" };
        while history[0].last() != Some(&"ended") || history[1].last() != Some(&last) {
            let report = reports.recv_timeout(WAIT).unwrap();
            history[report.camera.0].extend(match report.message {
                CameraMessage::Up => Some("up"),
                CameraMessage::Down(failure) if failure.reason == DownReason::Ended => Some("ended"),
                CameraMessage::Down(_) => Some("error"),
                _ => None,
            });
        }
        // Whether it was up before the crash depends on when the first crop came.
        let crash = history[1].iter().position(|&change| change == "error").unwrap();
        history[1].drain(..crash);
        history
    };
    assert_eq!(history(false), [vec!["up", "ended"], vec!["error", "up", "ended"]]);
    assert_eq!(history(true), [vec!["up", "ended"], vec!["error"]]);
}

#[test]
fn times_follow_the_host_when_the_cameras_clock_jumps_by_hours() {
    let camera = fated(|frame| match frame {
        10 => Fate::Shifted(3 * 3600),
        25 => Fate::Shifted(-5 * 3600),
        _ => Fate::Sent,
    });
    let clock = Clock::start();
    let (_pipelines, reports) = start(&camera.config("0"), Options::live(clock.reader()));
    let mut last = clock.now();
    loop {
        let Report { time, message, .. } = reports.recv_timeout(WAIT).unwrap();
        assert!(
            time >= last
                && (0.0..20.0).contains(&clock.now().seconds_since(time))
                && !matches!(message, CameraMessage::Down(_)),
            "{message:?}"
        );
        last = time;
        if matches!(message, CameraMessage::Tracks { frame: 50.., .. }) {
            break;
        }
    }
}

#[test]
fn an_unplugged_camera_holds_up_neither_a_reload_nor_a_stop() {
    let healthy = fated(|_| Fate::Sent);
    let unplugged = fated(|frame| if frame < 5 { Fate::Sent } else { Fate::Unplugged });
    let config = healthy.config("7") + &unplugged.config("3");
    let (pipelines, reports) = start(&config, Options::live(Clock::start().reader()));
    let changes = || {
        std::iter::from_fn(|| reports.recv_timeout(WAIT).ok()).filter_map(|report| match report.message {
            CameraMessage::Up => Some((report.camera.0, None)),
            CameraMessage::Down(failure) => Some((report.camera.0, Some(failure.reason))),
            _ => None,
        })
    };
    assert_eq!(changes().take(2).filter(|(_, down)| down.is_none()).count(), 2);
    std::thread::sleep(Duration::from_secs(1));

    let began = Instant::now();
    pipelines
        .apply(numbered(&(config.replace("\"7\"", "\"7\"\nlabel = \"new\"") + "ignore = [[0, 0], [1, 0], [1, 1]]")))
        .unwrap();
    assert_eq!(changes().next(), Some((3, Some(DownReason::Stopped))));
    assert!(began.elapsed() < Duration::from_secs(3));
    assert_eq!(changes().next(), Some((3, None)));
    std::thread::sleep(Duration::from_secs(1));

    let snapshot = image::load_from_memory(&pipelines.states().get(CameraId(3)).unwrap().snapshot(80).unwrap())
        .unwrap()
        .into_rgb8();
    let is_blank = |x, y| snapshot.get_pixel(x, y).0.iter().all(|level| level.abs_diff(64) < 8);
    assert!(
        snapshot.dimensions() == (80, 60) && is_blank(70, 8) && !is_blank(4, 30) && pipelines.states().is_progressing()
    );

    let began = Instant::now();
    drop(pipelines);
    assert_eq!(changes().filter(|(_, down)| *down == Some(DownReason::Stopped)).count(), 2);
    assert!(began.elapsed() < Duration::from_secs(3) && healthy.requests("PLAY").len() == 1);
}
