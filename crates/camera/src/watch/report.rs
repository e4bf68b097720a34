//! The order in which the reports of files are passed on.

use crossbeam_channel::Receiver;
use reidd_core::report::Report;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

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
