//! What the cameras have to say, and the order in which files say it.

use crate::domain::{CameraId, DownReason, Thumbnail, Timestamp, TrackKey};
use crate::ingest::Failure;
use crate::track::Step;
use crossbeam_channel::Receiver;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Debug)]
pub struct Report {
    pub camera: CameraId,
    pub time: Timestamp,
    pub news: News,
}

#[derive(Debug)]
pub enum News {
    Up,
    /// Every track of the camera has ended before this.
    Down(Failure),
    /// Comes for each analysed frame, so that time moves on even when `step` is empty.
    Tracks {
        /// The number of the latest frame, from 1.
        frame: u64,
        /// Its `[height, width]`.
        size: [usize; 2],
        step: Step,
        /// Each is of a track that has a sighting in `step`, and replaces that track's earlier one.
        thumbnails: Vec<(TrackKey, Thumbnail)>,
    },
    /// A network failed to run, or there is a bug. The camera cannot go on.
    Broken(anyhow::Error),
}

impl News {
    /// Why a file could not be played to its end, if that is the news.
    pub fn broken_file(&self) -> Option<&Failure> {
        let Self::Down(failure) = self else { return None };
        Some(failure).filter(|failure| !matches!(failure.reason, DownReason::Ended | DownReason::Stopped))
    }
}

/// Merges the files' reports by time and then by camera, so that the order does not depend on the threads.
pub fn in_time_order(cameras: Vec<Receiver<Report>>) -> impl Iterator<Item = Report> {
    let (mut heads, mut earliest) = (cameras.iter().map(|_| None).collect::<Vec<_>>(), BinaryHeap::new());
    let mut empty: Vec<_> = (0..cameras.len()).collect();
    std::iter::from_fn(move || {
        for camera in empty.drain(..) {
            heads[camera] = cameras[camera].recv().ok().inspect(|report| earliest.push(Reverse((report.time, camera))));
        }
        let Reverse((_, camera)) = earliest.pop()?;
        empty.push(camera);
        heads[camera].take()
    })
}
