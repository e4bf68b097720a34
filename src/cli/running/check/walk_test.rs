//! `reidd check --watch`: follows people for a while, and judges each camera by them.

use super::tally::{GOOD_HEIGHT, Tally};
use anyhow::{Context, Result};
use crossbeam_channel::RecvTimeoutError;
use log::info;
use reidd_camera::pipeline::{CameraState, Options, Pipelines};
use reidd_camera::settings::Camera;
use reidd_core::domain::{CameraId, DownReason};
use reidd_core::report::CameraMessage;
use reidd_site::Clock;
use reidd_site::file_stem;
use reidd_vision::{Canvas, Detector, Embedder};
use std::fs::{DirBuilder, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

const SNAPSHOT_WIDTH: usize = 1280;
const SNAPSHOT_QUALITY: u8 = 85;
const LARGE_ENOUGH: [u8; 3] = [0, 230, 60];
const TOO_SMALL: [u8; 3] = [255, 40, 40];
const POLL: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Findings {
    tally: Tally,
    /// The picture with the most people so far, and their number.
    snapshot: Option<(usize, Canvas)>,
    /// The last reason why its frames stopped early.
    lost: Option<String>,
    file_ended: bool,
}

impl Findings {
    fn consider(&mut self, state: &CameraState, frame_height: usize) {
        let people = state.analysis().boxes;
        if self.snapshot.as_ref().is_none_or(|(most, _)| people.len() > *most)
            && let Some(mut canvas) = state.picture(SNAPSHOT_WIDTH)
        {
            for &(_, person) in &people {
                canvas.outline(
                    person,
                    if person.h * frame_height as f32 >= GOOD_HEIGHT { LARGE_ENOUGH } else { TOO_SMALL },
                );
            }
            self.snapshot = Some((people.len(), canvas));
        }
    }
}

pub fn run(cameras: &[&Camera], detector: Detector, embedder: Embedder, length: Duration, folder: &Path) -> Result<()> {
    let unwritable = || format!("cannot write to {}; name another folder with --snapshots", folder.display());
    // The snapshots show people.
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(unwritable)?;
    let interrupted = crate::cli::stop_flag()?;
    let options = Options::live(Clock::start().reader());
    let numbered = (0..).map(CameraId).zip(cameras.iter().copied().cloned()).collect();
    let (pipelines, reports) = Pipelines::start(detector, Arc::new(embedder), options, numbered)?;
    info!("watching for {} seconds, or until Ctrl-C; walk past each camera", length.as_secs());

    let mut findings = Vec::from_iter(cameras.iter().map(|_| Findings::default()));
    let began = Instant::now();
    loop {
        if began.elapsed() > length
            || interrupted.load(Ordering::Relaxed)
            || findings.iter().all(|found| found.file_ended)
        {
            pipelines.stop();
        }
        let report = match reports.recv_timeout(POLL) {
            Ok(report) => report,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        let found = &mut findings[report.camera.0];
        match report.message {
            CameraMessage::Tracks { size: [height, _], step, thumbnails, .. } => {
                found.tally.add(height, &step, &thumbnails);
                if let Some(state) = pipelines.states().get(report.camera) {
                    found.consider(&state, height);
                }
            }
            CameraMessage::Down(failure) if failure.reason == DownReason::Stopped => {}
            CameraMessage::Down(_) if cameras[report.camera.0].source.is_file() => found.file_ended = true,
            CameraMessage::Down(failure) => found.lost = Some(failure.detail),
            _ => {}
        }
    }

    let mut out = std::io::stdout();
    for (camera, found) in cameras.iter().zip(findings) {
        writeln!(out, "{}: {}", super::title(camera), found.tally.verdict())?;
        if let Some(detail) = found.lost {
            writeln!(out, "  it went down meanwhile: {detail}")?;
        }
        if let Some((_, canvas)) = found.snapshot {
            let path = folder.join(file_stem(&camera.name) + ".jpg");
            let jpeg = canvas.jpeg(SNAPSHOT_QUALITY)?;
            let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
            file.and_then(|mut file| file.write_all(&jpeg)).with_context(unwritable)?;
            writeln!(out, "  snapshot: {}", path.display())?;
        }
    }
    Ok(())
}
