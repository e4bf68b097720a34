//! Zones and lines, and how far a point is from them.
//!
//! Points are `[x, y]` in fractions of the frame. Distances are in heights of the frame, whose width is `aspect` times
//! its height.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub type Point = [f32; 2];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    pub name: Arc<str>,
    pub polygon: Vec<Point>,
}

/// "In" is towards the right hand of somebody who walks from `from` to `to` in the picture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub name: Arc<str>,
    pub from: Point,
    pub to: Point,
}

/// What is drawn on one camera's picture.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub zones: Vec<Zone>,
    pub lines: Vec<Line>,
}

impl Layout {
    /// Of zones and lines together.
    pub const MAX_SHAPES: usize = 200;

    pub fn is_empty(&self) -> bool {
        self.zones.is_empty() && self.lines.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.zones.iter().map(|zone| &zone.name).chain(self.lines.iter().map(|line| &line.name))
    }
}

fn offset(from: Point, to: Point, aspect: f32) -> Point {
    [(to[0] - from[0]) * aspect, to[1] - from[1]]
}

pub fn distance(from: Point, to: Point, aspect: f32) -> f32 {
    let [across, down] = offset(from, to, aspect);
    (across * across + down * down).sqrt()
}

pub fn between(from: Point, to: Point, share: f32) -> Point {
    [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]))
}

/// How far along the way from `from` to `to` it passes nearest to `point`: from 0 to 1 if that is between them.
fn share_along(from: Point, to: Point, point: Point, aspect: f32) -> f32 {
    let [x, y] = offset(from, point, aspect);
    let [across, down] = offset(from, to, aspect);
    (x * across + y * down) / (across * across + down * down).max(f32::MIN_POSITIVE)
}

impl Zone {
    fn edges(&self) -> impl Iterator<Item = (Point, Point)> {
        self.polygon.iter().copied().zip(self.polygon.iter().copied().cycle().skip(1))
    }

    pub fn contains(&self, [x, y]: Point) -> bool {
        let is_to_the_right =
            |&([x0, y0], [x1, y1]): &(Point, Point)| (y0 > y) != (y1 > y) && x < x0 + (y - y0) / (y1 - y0) * (x1 - x0);
        self.edges().filter(is_to_the_right).count() % 2 == 1
    }

    /// From its nearest edge, whether the point is inside or out.
    pub(super) fn distance(&self, point: Point, aspect: f32) -> f32 {
        let to_edge = |(from, to)| {
            let nearest = between(from, to, share_along(from, to, point, aspect).clamp(0.0, 1.0));
            distance(point, nearest, aspect)
        };
        self.edges().map(to_edge).fold(f32::INFINITY, f32::min)
    }
}

impl Line {
    /// The distance from it, as though it had no ends: positive on the side that is "in".
    pub(super) fn depth(&self, point: Point, aspect: f32) -> f32 {
        let [x, y] = offset(self.from, point, aspect);
        let [across, down] = offset(self.from, self.to, aspect);
        (y * across - x * down) / distance(self.from, self.to, aspect)
    }

    /// Whether a point that is in line with it is between its ends.
    pub(super) fn spans(&self, point: Point, aspect: f32) -> bool {
        (0.0..=1.0).contains(&share_along(self.from, self.to, point, aspect))
    }
}
