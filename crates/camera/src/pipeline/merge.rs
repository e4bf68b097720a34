//! The order in which the reports of files are passed on.

use crossbeam_channel::Receiver;
use reidd_core::report::Report;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Merges the files' reports by time and then by camera, so that the order does not depend on the threads.
pub fn in_time_order(cameras: Vec<Receiver<Report>>) -> impl Iterator<Item = Report> {
    let mut next_reports: Vec<Option<Report>> = cameras.iter().map(|_| None).collect();
    let mut earliest = BinaryHeap::new();
    let mut to_refill: Vec<_> = (0..cameras.len()).collect();
    std::iter::from_fn(move || {
        for camera in to_refill.drain(..) {
            if let Ok(report) = cameras[camera].recv() {
                earliest.push(Reverse((report.time, camera)));
                next_reports[camera] = Some(report);
            }
        }
        let Reverse((_, camera)) = earliest.pop()?;
        to_refill.push(camera);
        next_reports[camera].take()
    })
}
