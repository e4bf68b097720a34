//! One person's way past a camera's zones and lines.
//!
//! A passage is announced only once the person is clear of the boundary, so that somebody who dithers on it counts
//! once. It is dated back to when they crossed.

use super::Passage;
use super::geometry::{Layout, Line, Point, Zone, between};
use crate::domain::{Direction, Movement, Rect, Timestamp, TrackKey};
use std::sync::Arc;

/// Somebody is clear of a boundary at this share of their own height, which is about half a metre.
const CLEAR_HEIGHTS: f32 = 0.3;
/// Nothing shorter counts, since one bad box can put the feet anywhere.
const LEAST_SECONDS: f32 = 0.4;
/// Somebody who stays just outside a zone for this many seconds has left it.
const LINGERING: f32 = 5.0;
/// Feet are kept this far inside the frame, so that a zone or a line that reaches its edge has those that it cuts off.
const INSET: f32 = 0.001;

/// Where somebody stood.
#[derive(Clone, Copy)]
pub struct Feet {
    pub time: Timestamp,
    pub at: Point,
    /// The person's, in heights of the frame.
    pub height: f32,
}

impl Feet {
    pub fn new(time: Timestamp, rect: Rect) -> Self {
        let at = [rect.centre()[0], rect.bottom()].map(|share| share.clamp(INSET, 1.0 - INSET));
        Self { time, at, height: rect.h }
    }
}

/// From one observation to the next.
#[derive(Clone, Copy)]
struct Stride {
    from: Feet,
    to: Feet,
    aspect: f32,
}

impl Stride {
    /// When and where it passed a boundary that was at these distances from its ends.
    fn passing(self, before: f32, after: f32) -> (Timestamp, Point) {
        let share = before.abs() / (before.abs() + after.abs()).max(f32::MIN_POSITIVE);
        let time = self.from.time.plus(share * self.to.time.seconds_since(self.from.time));
        (time, between(self.from.at, self.to.at, share))
    }

    /// Whether it ends clear of a boundary that was passed at `since`, and is now at `distance`.
    fn is_clear(self, since: Timestamp, distance: f32) -> bool {
        distance.abs() > CLEAR_HEIGHTS * self.to.height && self.to.time.seconds_since(since) >= LEAST_SECONDS
    }
}

/// A change of side that may yet be taken back.
#[derive(Clone, Copy)]
struct Crossing {
    time: Timestamp,
    /// `None` if they went round an end of the line.
    direction: Option<Direction>,
}

/// Returns a crossing once it is sure.
fn follow_line(pending: &mut Option<Crossing>, line: &Line, stride: Stride) -> Option<Crossing> {
    let [before, after] = [stride.from, stride.to].map(|feet| line.depth(feet.at, stride.aspect));
    if (before > 0.0) != (after > 0.0) && pending.take().is_none() {
        let (time, point) = stride.passing(before, after);
        let direction = if after > 0.0 { Direction::In } else { Direction::Out };
        *pending = Some(Crossing { time, direction: line.spans(point, stride.aspect).then_some(direction) });
    }
    pending.take_if(|crossing| stride.is_clear(crossing.time, after))
}

impl Crossing {
    fn passage(self, track: TrackKey, line: &Line) -> Option<Passage> {
        Some(Passage { track, time: self.time, name: line.name.clone(), movement: Movement::Crossed(self.direction?) })
    }
}

/// A time in a zone whose start has been announced.
#[derive(Clone, Copy)]
struct Stay {
    track: TrackKey,
    entered: Timestamp,
}

impl Stay {
    fn end(self, time: Timestamp, name: &Arc<str>) -> Passage {
        let movement = Movement::Left { seconds: time.seconds_since(self.entered) };
        Passage { track: self.track, time, name: name.clone(), movement }
    }
}

#[derive(Clone, Copy)]
struct ZoneState {
    /// Where the feet last were, and since when.
    is_inside: bool,
    since: Timestamp,
    stay: Option<Stay>,
}

impl ZoneState {
    fn follow(&mut self, track: TrackKey, zone: &Zone, stride: Stride) -> Option<Passage> {
        let distance = |feet: Feet| zone.distance(feet.at, stride.aspect);
        if zone.contains(stride.to.at) != self.is_inside {
            self.is_inside = !self.is_inside;
            (self.since, _) = stride.passing(distance(stride.from), distance(stride.to));
        }
        let seconds = stride.to.time.seconds_since(self.since);
        match self.stay {
            None if self.is_inside && seconds >= LEAST_SECONDS => {
                self.stay = Some(Stay { track, entered: self.since });
                Some(Passage { track, time: self.since, name: zone.name.clone(), movement: Movement::Entered })
            }
            Some(stay)
                if !self.is_inside && (seconds >= LINGERING || stride.is_clear(self.since, distance(stride.to))) =>
            {
                self.stay = None;
                Some(stay.end(self.since, &zone.name))
            }
            _ => None,
        }
    }
}

/// Every method must be given the layout that it was made with.
pub struct Walker {
    pub last: Feet,
    /// One for each line, and one for each zone.
    crossings: Vec<Option<Crossing>>,
    zones: Vec<ZoneState>,
}

impl Walker {
    pub fn new(layout: &Layout, first: Feet) -> Self {
        let state = |zone: &Zone| ZoneState { is_inside: zone.contains(first.at), since: first.time, stay: None };
        Self { last: first, crossings: vec![None; layout.lines.len()], zones: layout.zones.iter().map(state).collect() }
    }

    pub fn walk(&mut self, layout: &Layout, track: TrackKey, to: Feet, aspect: f32) -> Vec<Passage> {
        let stride = Stride { from: std::mem::replace(&mut self.last, to), to, aspect };
        let lines = self.crossings.iter_mut().zip(&layout.lines);
        let crossings = lines.filter_map(|(pending, line)| follow_line(pending, line, stride)?.passage(track, line));
        let zones = self.zones.iter_mut().zip(&layout.zones);
        crossings.chain(zones.filter_map(|(state, zone)| state.follow(track, zone, stride))).collect()
    }

    /// For a track that has ended: whatever side it was last on is final.
    pub fn settle_crossings(&mut self, layout: &Layout, track: TrackKey) -> Vec<Passage> {
        let lines = self.crossings.iter_mut().zip(&layout.lines);
        lines.filter_map(|(pending, line)| pending.take()?.passage(track, line)).collect()
    }

    /// For somebody who has gone.
    pub fn leave_zones(self, layout: &Layout) -> Vec<Passage> {
        let leave = |(state, zone): (&ZoneState, &Zone)| {
            Some(state.stay?.end(if state.is_inside { self.last.time } else { state.since }, &zone.name))
        };
        self.zones.iter().zip(&layout.zones).filter_map(leave).collect()
    }
}
