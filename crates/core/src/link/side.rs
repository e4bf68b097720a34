//! The side of the picture by which somebody enters or leaves. It tells which way they are going, with no map.

use crate::domain::{Rect, Sighting};
use serde::{Deserialize, Serialize};

/// Within this share of the frame from its centre, somebody has come through a door or from behind something.
const MIDDLE: f32 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Left,
    Right,
    Top,
    Bottom,
    Middle,
}

impl Side {
    pub const COUNT: usize = 5;

    pub fn of_entry(track: &Sighting) -> Self {
        Self::nearest(track.first.rect)
    }

    pub fn of_exit(track: &Sighting) -> Self {
        Self::nearest(track.last.rect)
    }

    fn nearest(rect: Rect) -> Self {
        let [across, down] = rect.centre().map(|at| at - 0.5);
        if across.abs().max(down.abs()) < MIDDLE {
            Self::Middle
        } else if across.abs() >= down.abs() {
            if across < 0.0 { Self::Left } else { Self::Right }
        } else if down < 0.0 {
            Self::Top
        } else {
            Self::Bottom
        }
    }
}
