//! One person's boxes in every frame, from the few in which the detector ran.

use crate::domain::{Detection, Rect, Timestamp, UNIT};

/// Seconds over which a box's centre and its size are averaged, which takes out most of the detector's jitter.
const PLACE_SECONDS: f32 = 0.42;
const SIZE_SECONDS: f32 = 0.7;
/// Somebody lost and found again within this many seconds was there in between.
const BRIDGED_SECONDS: f32 = 3.1;
/// A person appears at some time between two detections, so they are drawn for this share of it before the first.
const OVERHANG: f32 = 0.55;

#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub time: Timestamp,
    pub frame: u64,
    /// The frame's `[height, width]`.
    pub size: [usize; 2],
    /// In fractions of the frame.
    pub found: Detection,
}

/// The value at `time` of a line fitted to the observations around it.
fn fitted(observations: &[Observation], time: Timestamp, seconds: f32, value: impl Fn(Rect) -> f32) -> f32 {
    let from = observations.partition_point(|seen| time.seconds_since(seen.time) > 3.0 * seconds);
    let near = observations[from..].iter().take_while(|seen| seen.time.seconds_since(time) <= 3.0 * seconds);
    let [total, t, tt, v, tv] = near.fold([0.0; 5], |[total, t, tt, v, tv], seen| {
        let at = seen.time.seconds_since(time) / seconds;
        let value = value(seen.found.rect);
        let weight = (-at * at / 2.0).exp() * seen.found.score.powi(2).max(1e-3);
        [total + weight, t + weight * at, tt + weight * at * at, v + weight * value, tv + weight * at * value]
    });
    let tt = tt + 0.05 * total;
    (v * tt - t * tv) / (total * tt - t * t)
}

/// A stream that changes its size has started again, and may have skipped.
fn is_unbroken(a: &Observation, b: &Observation) -> bool {
    a.size == b.size
}

fn smoothed(observations: &[Observation]) -> Vec<Observation> {
    let smooth = |&seen: &Observation| {
        let centre = [0, 1].map(|axis| fitted(observations, seen.time, PLACE_SECONDS, |rect| rect.centre()[axis]));
        let [w, h] =
            [|rect: Rect| rect.w, |rect: Rect| rect.h].map(|side| fitted(observations, seen.time, SIZE_SECONDS, side));
        Observation { found: Detection { rect: Rect::around(centre, w, h), ..seen.found }, ..seen }
    };
    observations.iter().map(smooth).collect()
}

/// `tracks` are one person's in one camera. Frames stay within `1..=last_frame`, and boxes are in pixels.
pub fn every_frame(tracks: &[Vec<Observation>], last_frame: u64) -> impl Iterator<Item = (u64, Detection)> {
    let mut observations: Vec<_> = tracks
        .iter()
        .enumerate()
        .flat_map(|(track, observations)| {
            observations.chunk_by(is_unbroken).flat_map(smoothed).map(move |seen| (track, seen))
        })
        .collect();
    observations.sort_by_key(|(_, seen)| seen.frame);
    observations.dedup_by_key(|(_, seen)| seen.frame);
    let mut rows = Vec::new();
    for run in observations.chunk_by(|a, b| a.0 == b.0 || b.1.time.seconds_since(a.1.time) <= BRIDGED_SECONDS) {
        let mut strides: Vec<_> = run.windows(2).map(|pair| pair[1].1.frame - pair[0].1.frame).collect();
        strides.sort_unstable();
        let overhang = (strides.get(strides.len() / 4).map_or(0.0, |&stride| stride as f32) * OVERHANG) as u64;
        let first = run[0].1.frame.saturating_sub(overhang).max(rows.last().map_or(1, |&(frame, _)| frame + 1));
        for frame in first..=(run[run.len() - 1].1.frame + overhang).min(last_frame) {
            let next = run.partition_point(|(_, seen)| seen.frame <= frame).max(1).min(run.len() - 1);
            let from = run[next.saturating_sub(1)].1;
            let to = run[next].1;
            let share = (frame as f64 - from.frame as f64) as f32 / (to.frame - from.frame).max(1) as f32;
            let rect =
                from.found.rect.towards(to.found.rect, share).intersection(UNIT).mapped(UNIT, Rect::of_size(from.size));
            if rect.area() > 0.0 {
                rows.push((frame, Detection { rect, ..from.found }));
            }
        }
    }
    rows.into_iter()
}
