//! Counts right, wrong and missed links.

use serde::Serialize;

const CONFIDENCE_BINS: usize = 10;

#[derive(Default)]
pub struct Tally {
    returns: u32,
    links: u32,
    right: u32,
    /// For each tenth of confidence, the confidences less the links that were right.
    excess: [f32; CONFIDENCE_BINS],
}

#[derive(Debug, Serialize)]
pub struct Score {
    /// Tracks of somebody who had been seen before.
    pub returns: u32,
    pub links: u32,
    /// Links to somebody else, and returns with no right link. A return that is linked wrongly is both.
    pub wrong: u32,
    pub missed: u32,
    pub precision: f32,
    pub recall: f32,
    /// The mean gap between the confidence of links and the share of them that are right.
    pub calibration_error: f32,
}

impl Tally {
    /// `link` is the confidence of the track's first answer, if that was a link, and whether it was right.
    pub fn add(&mut self, is_return: bool, link: Option<(f32, bool)>) {
        self.returns += u32::from(is_return);
        if let Some((confidence, right)) = link {
            self.links += 1;
            self.right += u32::from(right);
            let bin = ((confidence * CONFIDENCE_BINS as f32) as usize).min(CONFIDENCE_BINS - 1);
            self.excess[bin] += confidence - f32::from(right);
        }
    }

    pub fn score(&self) -> Score {
        let Self { returns, links, right, excess } = *self;
        let share = |part: f32, whole: u32| part / whole.max(1) as f32;
        Score {
            returns,
            links,
            wrong: links - right,
            missed: returns.saturating_sub(right),
            precision: share(right as f32, links),
            recall: share(right as f32, returns),
            calibration_error: share(excess.iter().map(|excess| excess.abs()).sum(), links),
        }
    }
}

impl Score {
    pub fn errors(&self) -> u32 {
        self.wrong + self.missed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_link_of_a_return_is_also_a_miss() {
        let mut tally = Tally::default();
        for (is_return, link) in [(true, Some((0.9, true))), (true, Some((0.9, false))), (true, None), (false, None)] {
            tally.add(is_return, link);
        }
        let score = tally.score();
        assert_eq!((score.wrong, score.missed, score.precision), (1, 2, 0.5));
        assert!((score.calibration_error - 0.4).abs() < 1e-6);
    }
}
