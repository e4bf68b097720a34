//! Boxes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// From the top left, in pixels or in fractions of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub w: f32,
    pub h: f32,
}

impl Rect {
    pub const fn new(x: f32, y: f32, w: f32, h: f32) -> Self {
        Self { x, y, w, h }
    }

    pub fn of_size([height, width]: [usize; 2]) -> Self {
        Self::new(0.0, 0.0, width as f32, height as f32)
    }

    /// From left, top, right and bottom. Edges that cross give an empty box.
    pub fn from_edges([left, top, right, bottom]: [f32; 4]) -> Self {
        Self::new(left, top, (right - left).max(0.0), (bottom - top).max(0.0))
    }

    pub fn around([x, y]: [f32; 2], w: f32, h: f32) -> Self {
        Self::new(x - w / 2.0, y - h / 2.0, w, h)
    }

    /// The smallest box that holds the points.
    pub fn bounding(points: impl IntoIterator<Item = [f32; 2]>) -> Self {
        let grow = |[left, top, right, bottom]: [f32; 4], [x, y]: [f32; 2]| {
            [left.min(x), top.min(y), right.max(x), bottom.max(y)]
        };
        Self::from_edges(points.into_iter().fold([f32::MAX, f32::MAX, f32::MIN, f32::MIN], grow))
    }

    pub fn edges(self) -> [f32; 4] {
        [self.x, self.y, self.right(), self.bottom()]
    }

    pub fn right(self) -> f32 {
        self.x + self.w
    }

    pub fn bottom(self) -> f32 {
        self.y + self.h
    }

    pub fn centre(self) -> [f32; 2] {
        [self.x + self.w / 2.0, self.y + self.h / 2.0]
    }

    pub fn area(self) -> f32 {
        self.w * self.h
    }

    pub fn contains(self, [x, y]: [f32; 2]) -> bool {
        (self.x..=self.right()).contains(&x) && (self.y..=self.bottom()).contains(&y)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self::from_edges([
            self.x.max(other.x),
            self.y.max(other.y),
            self.right().min(other.right()),
            self.bottom().min(other.bottom()),
        ])
    }

    pub fn moved(self, [across, down]: [f32; 2]) -> Self {
        Self { x: self.x + across, y: self.y + down, ..self }
    }

    /// With a margin of `[across, down]` on each side.
    pub fn grown(self, [across, down]: [f32; 2]) -> Self {
        Self::around(self.centre(), self.w + 2.0 * across, self.h + 2.0 * down)
    }

    /// The share of this box that lies inside `other`.
    pub fn share_in(self, other: Self) -> f32 {
        self.intersection(other).area() / self.area().max(f32::MIN_POSITIVE)
    }

    pub fn iou(self, other: Self) -> f32 {
        let both = self.intersection(other).area();
        both / (self.area() + other.area() - both).max(f32::MIN_POSITIVE)
    }

    /// Where this box is once `from` has been moved and stretched onto `to`.
    pub fn mapped(self, from: Self, to: Self) -> Self {
        let across = to.w / from.w;
        let down = to.h / from.h;
        Self::new(to.x + (self.x - from.x) * across, to.y + (self.y - from.y) * down, self.w * across, self.h * down)
    }

    /// The box a `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f32) -> Self {
        let mix = |from: f32, to: f32| from + (to - from) * share;
        Self::new(mix(self.x, other.x), mix(self.y, other.y), mix(self.w, other.w), mix(self.h, other.h))
    }
}

/// A whole frame, in fractions of itself.
pub const UNIT: Rect = Rect::new(0.0, 0.0, 1.0, 1.0);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    #[serde(flatten)]
    pub rect: Rect,
    pub score: f32,
}
