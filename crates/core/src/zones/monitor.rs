//! Gives each of a camera's tracks a walker, and hands that on when somebody who was hidden comes back as a new track.

use super::Passage;
use super::geometry::{Layout, Point, distance};
use super::walker::{Feet, Walker};
use crate::domain::{Presence, Rect, Sighting, Timestamp, TrackKey, UNIT};
use crate::track::{Step, Trace};
use std::collections::{BTreeMap, VecDeque};

/// Somebody whose track ends inside the picture is waited for until this many seconds after they were last seen.
const WAITING: f32 = 8.0;
/// A new track is theirs if it starts this near where they were heading: a share of their height, and a share of the
/// way that they would have gone.
const NEAR_HEIGHTS: f32 = 0.6;
const NEAR_SHARE: f32 = 0.35;
/// And if its height is within this factor of theirs.
const LIKE_HEIGHT: f32 = 1.4;
/// The detector sometimes gives one person two boxes. Two people are seen apart once no more than this share of either
/// box is in the other.
const APART_SHARE: f32 = 0.2;
/// The tracker does not say when it drops a track that it never reported.
const UNREPORTED_SECONDS: f32 = 30.0;
/// Of a track that has not been reported, such as a mannequin, the first and the latest observations are kept.
const MAX_UNREAD: usize = 64;

#[derive(Default)]
struct Followed {
    /// The site has been sent a sighting of it, and so has an id for it.
    is_reported: bool,
    seen_at: Timestamp,
    /// An older track that this one has never been seen apart from. Until it is, it counts for nothing.
    double_of: Option<TrackKey>,
    unread: VecDeque<Feet>,
    walker: Option<Walker>,
}

/// Somebody whose track has ended.
struct Hidden {
    walker: Walker,
    /// Frames a second.
    velocity: [f32; 2],
}

impl Hidden {
    fn expected_at(&self, time: Timestamp) -> Point {
        let last = self.walker.last;
        [0, 1].map(|axis| last.at[axis] + self.velocity[axis] * time.seconds_since(last.time))
    }

    fn has_gone(&self, now: Timestamp) -> bool {
        let last = self.walker.last;
        let [x, y] = self.expected_at(now);
        now.seconds_since(last.time) > WAITING || !UNIT.contains([x, y - last.height / 2.0])
    }

    /// How far a new track starts from where they were expected, if it may be theirs.
    fn miss(&self, first: Feet, aspect: f32) -> Option<f32> {
        let last = self.walker.last;
        let expected = self.expected_at(first.time);
        let miss = distance(expected, first.at, aspect);
        let is_near = miss < NEAR_HEIGHTS * last.height + NEAR_SHARE * distance(last.at, expected, aspect);
        let is_alike = (first.height / last.height).max(last.height / first.height) < LIKE_HEIGHT;
        (first.time > last.time && is_near && is_alike).then_some(miss)
    }
}

/// Takes the walker of whoever `first` is likeliest to be.
fn take_over(hidden: &mut Vec<Hidden>, first: Feet, aspect: f32) -> Option<Walker> {
    let misses = hidden.iter().enumerate().filter_map(|(index, hidden)| Some((index, hidden.miss(first, aspect)?)));
    let (nearest, _) = misses.min_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(hidden.remove(nearest).walker)
}

#[derive(Default)]
pub struct Monitor {
    layout: Layout,
    tracks: BTreeMap<TrackKey, Followed>,
    hidden: Vec<Hidden>,
}

impl Monitor {
    /// Everybody leaves the old zones. Those who are in a new one enter it at their next steps.
    pub fn set_layout(&mut self, layout: Layout) -> Vec<Passage> {
        if layout == self.layout {
            return Vec::new();
        }
        let passages = self.leave_zones();
        self.layout = layout;
        passages
    }

    /// For when the frames stop, after the step that ends every track.
    pub fn leave_zones(&mut self) -> Vec<Passage> {
        let in_view = self.tracks.values_mut().filter_map(|followed| followed.walker.take());
        let walkers = in_view.chain(self.hidden.drain(..).map(|hidden| hidden.walker));
        walkers.flat_map(|walker| walker.leave_zones(&self.layout)).collect()
    }

    /// Takes each analysed frame's step, with the frame's `[height, width]`. The passages are of tracks that earlier
    /// steps reported, so send them ahead of this one.
    pub fn observe(&mut self, now: Timestamp, [height, width]: [usize; 2], step: &Step) -> Vec<Passage> {
        self.note(now, &step.traces);
        let mut passages = self.walk(width as f32 / height as f32);
        for sighting in &step.sightings {
            if sighting.presence == Presence::Ended {
                passages.extend(self.end(sighting));
            } else {
                self.tracks.entry(sighting.key).or_default().is_reported = true;
            }
        }
        let is_dropped = |_: &TrackKey, followed: &mut Followed| {
            !followed.is_reported && now.seconds_since(followed.seen_at) > UNREPORTED_SECONDS
        };
        let dropped = self.tracks.extract_if(.., is_dropped).filter_map(|(_, followed)| followed.walker);
        let gone = self.hidden.extract_if(.., |hidden| hidden.has_gone(now)).map(|hidden| hidden.walker);
        passages.extend(dropped.chain(gone).flat_map(|walker| walker.leave_zones(&self.layout)));
        passages
    }

    /// An older track that this one has overlapped in every frame so far. `seen` is all of this frame's boxes.
    fn original(&self, key: TrackKey, seen: &BTreeMap<TrackKey, Rect>) -> Option<TrackKey> {
        let rect = seen[&key];
        let overlaps = |other: &TrackKey| {
            seen.get(other).is_some_and(|&other| rect.share_in(other).max(other.share_in(rect)) > APART_SHARE)
        };
        match self.tracks.get(&key) {
            Some(followed) => followed.double_of.filter(overlaps),
            None => seen.range(..key).map(|(&other, _)| other).find(overlaps),
        }
    }

    fn note(&mut self, now: Timestamp, traces: &[Trace]) {
        let seen = BTreeMap::from_iter(traces.iter().filter_map(|trace| match *trace {
            Trace::Seen(key, _, found) => Some((key, found.rect)),
            Trace::Swap { .. } => None,
        }));
        for (&key, &rect) in &seen {
            let original = self.original(key, &seen);
            let followed = self.tracks.entry(key).or_default();
            followed.seen_at = now;
            followed.double_of = original;
            if original.is_none() {
                if followed.unread.len() == MAX_UNREAD {
                    followed.unread.remove(1);
                }
                followed.unread.push_back(Feet::new(now, rect));
            }
        }
        for trace in traces {
            if let Trace::Swap { tracks, .. } = *trace {
                self.swap(tracks);
            }
        }
    }

    /// Each walker stays on the path that it was following.
    fn swap(&mut self, tracks: [TrackKey; 2]) {
        let [a, b] = tracks.map(|key| self.tracks.remove(&key).unwrap_or_default());
        let reported = [b.is_reported, a.is_reported];
        for ((key, followed), is_reported) in [(tracks[1], a), (tracks[0], b)].into_iter().zip(reported) {
            self.tracks.insert(key, Followed { is_reported, double_of: None, ..followed });
        }
    }

    fn walk(&mut self, aspect: f32) -> Vec<Passage> {
        let mut passages = Vec::new();
        for (&key, followed) in self.tracks.iter_mut().filter(|(_, followed)| followed.is_reported) {
            for feet in followed.unread.drain(..) {
                let walker = followed.walker.get_or_insert_with(|| {
                    take_over(&mut self.hidden, feet, aspect).unwrap_or_else(|| Walker::new(&self.layout, feet))
                });
                passages.extend(walker.walk(&self.layout, key, feet, aspect));
            }
        }
        passages
    }

    fn end(&mut self, sighting: &Sighting) -> Vec<Passage> {
        let Some(mut walker) = self.tracks.remove(&sighting.key).and_then(|followed| followed.walker) else {
            return Vec::new();
        };
        let passages = walker.settle_crossings(&self.layout, sighting.key);
        self.hidden.push(Hidden { walker, velocity: sighting.velocity });
        passages
    }
}
