//! Keeps from the decoder the frames that are damaged, and those that neither analysis nor a later frame needs.

use super::ANALYSIS_INTERVAL;
use super::nal::Dependency;
use std::collections::VecDeque;

/// No codec reorders frames further than this.
const REORDERING: usize = 16;
/// Bounds what is remembered while the decoder gives nothing.
const MAX_SKIPPED: usize = 1000;

#[derive(Clone, Copy)]
pub struct EncodedFrame {
    /// When it is to be shown, in microseconds.
    pub pts: Option<i64>,
    pub dependency: Dependency,
    pub is_key: bool,
    /// Packets were lost in it or just before it.
    pub after_loss: bool,
}

#[derive(Default)]
pub struct FrameFilter {
    /// The time stamps of the latest frames that were let through.
    passed: VecDeque<i64>,
    /// The time stamps of skipped frames that the decoder's output has not yet come to.
    skipped: Vec<i64>,
    last_decoded: Option<i64>,
    top_layer: u8,
    had_key: bool,
    /// Every frame up to the next key frame is built on a damaged one.
    corrupt: bool,
}

impl FrameFilter {
    pub fn passes(&mut self, EncodedFrame { pts, dependency, is_key, after_loss }: EncodedFrame) -> bool {
        self.corrupt = (after_loss && self.had_key) || (self.corrupt && !is_key);
        self.had_key |= is_key;
        self.top_layer = self.top_layer.max(dependency.layer);
        let Some(pts) = pts else { return !self.corrupt };
        let too_soon = |&passed: &i64| (1..(ANALYSIS_INTERVAL * 1e6) as i64).contains(&(pts - passed));
        let disposable =
            !dependency.referenced && dependency.layer == self.top_layer && self.passed.iter().any(too_soon);
        if disposable || self.corrupt {
            if self.skipped.len() < MAX_SKIPPED {
                self.skipped.push(pts);
            }
            return false;
        }
        self.passed.truncate(REORDERING);
        self.passed.push_front(pts);
        true
    }

    pub fn is_corrupt(&self) -> bool {
        self.corrupt
    }

    /// How many frames were skipped between the last decoded frame and the one with this `pts`.
    pub fn skipped_before(&mut self, pts: Option<i64>) -> u64 {
        let Some(pts) = pts else { return 0 };
        // When the time stamps start again, those beyond the last of the old run are behind too.
        let old_end = self.last_decoded.replace(pts).filter(|&last| last > pts).unwrap_or(i64::MAX);
        self.skipped.extract_if(.., |skipped| *skipped < pts || *skipped > old_end).count() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    fn frame(pts: i64, referenced: bool) -> EncodedFrame {
        EncodedFrame {
            pts: Some(pts),
            dependency: Dependency { referenced, layer: 0 },
            is_key: false,
            after_loss: false,
        }
    }

    #[test]
    fn nothing_is_decoded_from_a_loss_to_the_next_whole_key_frame() {
        let mut filter = FrameFilter::default();
        let frames =
            [(true, true), (false, false), (false, true), (false, false), (true, true), (false, false), (true, false)];
        let passed =
            frames.map(|(is_key, after_loss)| filter.passes(EncodedFrame { is_key, after_loss, ..frame(0, true) }));
        assert_eq!(passed, [true, true, false, false, false, false, true]);
    }

    proptest! {
            #![proptest_config(seeded(100))]

            #[test]
            fn frames_keep_their_numbers_and_enough_are_decoded(runs in prop::collection::vec(1..9i64, 1..20), step in 10_000..200_000i64) {
                // Each run is a referenced frame, and then the disposable ones that are shown before it.
    let mut filter = FrameFilter::default();
    let mut decoded = vec![0];
    let mut end = 0;
                filter.passes(frame(0, true));
                for run in runs {
                    end += run;
                    prop_assert!(filter.passes(frame(end * step, true)));
                    decoded.extend((end - run + 1..end).filter(|index| filter.passes(frame(index * step, false))));
                    decoded.push(end);
                }
                for pair in decoded.windows(2) {
                    prop_assert_eq!(filter.skipped_before(Some(pair[1] * step)) as i64, pair[1] - pair[0] - 1);
                    prop_assert!((pair[1] - pair[0] - 1) * step < (ANALYSIS_INTERVAL * 1e6) as i64);
                }
            }
        }
}
