//! How RGB bytes become a model's input. Neither format records that, so it is stated or found by trial.

use anyhow::Result;
use clap::ValueEnum;
use serde::Deserialize;
use std::fmt;

/// A trial prefers a less likely scaling only if it does this many times as well, and at least this well.
const CLEARLY_BETTER: f32 = 2.0;
const LEAST_SCORE: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ValueEnum)]
pub enum Scaling {
    /// RGB with ImageNet's mean and spread
    #[serde(rename = "imagenet")]
    Imagenet,
    /// RGB from 0 to 1
    #[serde(rename = "rgb-1")]
    #[value(name = "rgb-1")]
    Rgb1,
    /// RGB from 0 to 255
    #[serde(rename = "rgb-255")]
    #[value(name = "rgb-255")]
    Rgb255,
    /// BGR from 0 to 255
    #[serde(rename = "bgr-255")]
    #[value(name = "bgr-255")]
    Bgr255,
}

impl fmt::Display for Scaling {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.to_possible_value().expect("none is skipped").get_name())
    }
}

impl Scaling {
    /// The byte of a pixel that each plane takes, and the mean and the spread that are taken out of it.
    fn planes(self) -> [(usize, f32, f32); 3] {
        match self {
            Self::Imagenet => [(0, 123.675, 58.395), (1, 116.28, 57.12), (2, 103.53, 57.375)],
            Self::Rgb1 => [0, 1, 2].map(|byte| (byte, 0.0, 255.0)),
            Self::Rgb255 => [0, 1, 2].map(|byte| (byte, 0.0, 1.0)),
            Self::Bgr255 => [2, 1, 0].map(|byte| (byte, 0.0, 1.0)),
        }
    }

    /// Appends an image of this `width`, with `fill` to its right and below it up to the size of `canvas`.
    pub(super) fn append(self, pixels: &[u8], width: usize, canvas: [usize; 2], fill: u8, planes: &mut Vec<f32>) {
        for (byte, mean, spread) in self.planes() {
            let start = planes.len();
            let gain = spread.recip();
            let value = |byte: u8| (f32::from(byte) - mean) * gain;
            planes.resize(start + canvas[0] * canvas[1], value(fill));
            for (line, row) in planes[start..].chunks_mut(canvas[1]).zip(pixels.as_chunks::<3>().0.chunks(width)) {
                for (out, pixel) in line.iter_mut().zip(row) {
                    *out = value(pixel[byte]);
                }
            }
        }
    }

    /// The best of some candidates, the likeliest first, and its score. Scores go up to about 1, and are NaN if the
    /// model's output is.
    pub(super) fn by_trial(candidates: &[Self], mut score: impl FnMut(Self) -> Result<f32>) -> Result<(Self, f32)> {
        let mut best = (candidates[0], score(candidates[0])?);
        for &other in &candidates[1..] {
            let to_beat = (CLEARLY_BETTER * best.1).max(LEAST_SCORE);
            if to_beat >= 1.0 {
                break;
            }
            let score = score(other)?;
            if score > to_beat || best.1.is_nan() {
                best = (other, score);
            }
        }
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_scaling_stays_unless_another_is_clearly_better() {
        let candidates = [Scaling::Imagenet, Scaling::Rgb255, Scaling::Rgb1];
        let chosen = |scores: [f32; 3]| {
            let mut scores = scores.into_iter();
            Scaling::by_trial(&candidates, |_| Ok(scores.next().unwrap())).unwrap().0
        };
        assert_eq!(chosen([0.3, 0.5, 0.4]), Scaling::Imagenet);
        assert_eq!(chosen([0.001, 0.01, 0.04]), Scaling::Imagenet);
        assert_eq!(chosen([0.1, 0.45, 0.5]), Scaling::Rgb255);
        assert_eq!(chosen([0.0, f32::NAN, 0.4]), Scaling::Rgb1);
        assert_eq!(chosen([f32::NAN, 0.02, f32::NAN]), Scaling::Rgb255);
    }
}
