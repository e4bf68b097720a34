//! What one person adds to the totals.

use super::Calendar;
use crate::wire::{Period, TotalKind};
use reidd_core::domain::{Direction, Rect, Timestamp};
use rustc_hash::FxHashMap;

/// Somebody who is out of every view for longer than this many seconds has ended their visit to the site.
const AWAY: f32 = 30.0 * 60.0;
/// Somebody who is back in a camera's view within this many seconds was only hidden.
const HIDDEN: f32 = 10.0;
/// Nobody comes and goes in the middle of a picture within this many seconds.
const FLEETING: f32 = 3.0;
const MIDDLE: Rect = Rect::new(0.05, 0.05, 0.9, 0.9);

/// One row of the totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub period: Period,
    pub start: i64,
    pub kind: TotalKind,
    /// The ids of a camera or an area, and of the one that a flow leads to. 0 where there is none.
    pub places: [i64; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub visitors: i64,
    pub visits: i64,
    pub returns: i64,
    pub ins: i64,
    pub outs: i64,
    pub milliseconds: i64,
}

impl Sums {
    fn visit(from: Timestamp, to: Timestamp) -> Self {
        Self { visits: 1, milliseconds: to.0.saturating_sub(from.0).max(0) / 1000, ..Self::default() }
    }

    pub fn add(&mut self, other: Self, times: i64) {
        self.visitors += times * other.visitors;
        self.visits += times * other.visits;
        self.returns += times * other.returns;
        self.ins += times * other.ins;
        self.outs += times * other.outs;
        self.milliseconds += times * other.milliseconds;
    }
}

/// A time in a camera's view or in a zone. One that has not ended has no length yet.
#[derive(Clone, Copy)]
pub struct Stay {
    pub place: i64,
    pub from: Timestamp,
    pub to: Timestamp,
}

pub struct Crossing {
    pub line: i64,
    pub time: Timestamp,
    pub direction: Direction,
}

/// All that is stored of where one person was. Stays are in the order that they began.
#[derive(Default)]
pub struct Trail {
    /// Whether any of their tracks `shows_a_visitor`.
    pub is_visitor: bool,
    pub in_cameras: Vec<Stay>,
    pub in_zones: Vec<Stay>,
    pub crossings: Vec<Crossing>,
}

/// Whether a track, with its first and last box, is reason enough to count one more person. One with no usable crop
/// may be anybody, and a fleeting one is a piece of somebody else's track.
pub fn shows_a_visitor(track: Stay, crops: u32, ends: [Rect; 2]) -> bool {
    let is_in_the_middle =
        |rect: Rect| MIDDLE.contains([rect.x, rect.y]) && MIDDLE.contains([rect.right(), rect.bottom()]);
    let is_fleeting = track.to.seconds_since(track.from) < FLEETING && ends.into_iter().all(is_in_the_middle);
    crops > 0 && !is_fleeting
}

/// Makes one of the stays in one place that have no more than `seconds` between them.
fn joined(stays: impl Iterator<Item = Stay>, seconds: f32) -> Vec<Stay> {
    let mut joined: Vec<Stay> = Vec::new();
    for stay in stays {
        let latest = joined.iter_mut().rfind(|earlier| earlier.place == stay.place);
        match latest.filter(|latest| stay.from.seconds_since(latest.to) <= seconds) {
            Some(latest) => latest.to = latest.to.max(stay.to),
            None => joined.push(stay),
        }
    }
    joined
}

struct Tally<'a> {
    calendar: &'a Calendar,
    /// 1, or 0 for somebody who cannot be told from other visitors.
    visitors: i64,
    rows: FxHashMap<Key, Sums>,
}

impl Tally<'_> {
    /// The sums go to the periods that hold `from`. The person is a visitor in each period up to `to`.
    fn add(&mut self, kind: TotalKind, places: [i64; 2], [from, to]: [Timestamp; 2], sums: Sums) {
        for period in [Period::Hour, Period::Day] {
            let key = |start| Key { period, start, kind, places };
            let first = self.calendar.start_of(period, from);
            let row = self.rows.entry(key(first)).or_default();
            row.add(sums, 1);
            row.visitors = self.visitors;
            for later in self.calendar.starts(period, from, to).filter(|&start| start != first) {
                self.rows.entry(key(later)).or_default().visitors = self.visitors;
            }
        }
    }

    /// Adds the stays, and the moves from each to the next as flows.
    fn add_stays(&mut self, kind: TotalKind, flow: TotalKind, stays: &[Stay]) {
        for &Stay { place, from, to } in stays {
            self.add(kind, [place, 0], [from, to], Sums::visit(from, to));
        }
        for (left, reached) in stays.iter().zip(stays.iter().skip(1)) {
            if left.place != reached.place && reached.from.seconds_since(left.to) <= AWAY {
                self.add(flow, [left.place, reached.place], [reached.from; 2], Sums::visit(left.to, reached.from));
            }
        }
    }
}

impl Trail {
    pub fn tally(&self, calendar: &Calendar) -> FxHashMap<Key, Sums> {
        let mut tally = Tally { calendar, visitors: self.is_visitor.into(), rows: FxHashMap::default() };
        if self.is_visitor {
            let anywhere = self.in_cameras.iter().map(|&stay| Stay { place: 0, ..stay });
            for (earlier, Stay { from, to, .. }) in joined(anywhere, AWAY).into_iter().enumerate() {
                let sums = Sums { returns: (earlier > 0).into(), ..Sums::visit(from, to) };
                tally.add(TotalKind::Site, [0, 0], [from, to], sums);
            }
            tally.add_stays(TotalKind::Camera, TotalKind::CameraFlow, &joined(self.in_cameras.iter().copied(), HIDDEN));
        }
        tally.add_stays(TotalKind::Zone, TotalKind::ZoneFlow, &self.in_zones);
        for &Crossing { line, time, direction } in &self.crossings {
            let sums = match direction {
                Direction::In => Sums { ins: 1, ..Sums::default() },
                Direction::Out => Sums { outs: 1, ..Sums::default() },
            };
            tally.add(TotalKind::Line, [line, 0], [time; 2], sums);
        }
        tally.rows
    }
}
