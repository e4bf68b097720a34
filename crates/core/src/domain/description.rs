//! What somebody wears and carries. Gender and age are never part of it.

use serde::{Deserialize, Serialize};

/// Descriptions are stored by position in this list, so a released name never moves.
pub const ATTRIBUTES: [&str; 23] = [
    "upper_black",
    "upper_white",
    "upper_grey",
    "upper_red",
    "upper_yellow",
    "upper_green",
    "upper_blue",
    "upper_purple",
    "upper_brown",
    "lower_black",
    "lower_white",
    "lower_grey",
    "lower_red",
    "lower_yellow",
    "lower_green",
    "lower_blue",
    "lower_purple",
    "lower_brown",
    "long_sleeves",
    "skirt",
    "hat",
    "backpack",
    "bag",
];

/// The probability of each of `ATTRIBUTES`, in 255ths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description(pub [u8; ATTRIBUTES.len()]);

impl Description {
    pub fn new(probabilities: [f32; ATTRIBUTES.len()]) -> Self {
        Self(probabilities.map(|probability| (probability * 255.0).round() as u8))
    }

    pub fn probabilities(self) -> impl Iterator<Item = (&'static str, f32)> {
        ATTRIBUTES.into_iter().zip(self.0.map(|byte| f32::from(byte) / 255.0))
    }
}
