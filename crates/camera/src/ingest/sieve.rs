//! Keeps from the decoder the frames that are damaged, and those that neither analysis nor a later frame needs.

use super::ANALYSIS_INTERVAL;
use super::coding::Role;
use std::collections::VecDeque;

/// No codec reorders frames further than this.
const REORDERING: usize = 16;
/// Bounds what is remembered while the decoder gives nothing.
const MAX_SKIPPED: usize = 1000;

#[derive(Clone, Copy)]
pub struct Encoded {
    /// When it is to be shown, in microseconds.
    pub stamp: Option<i64>,
    pub role: Role,
    pub is_key: bool,
    /// Packets were lost in it or just before it.
    pub after_loss: bool,
}

#[derive(Default)]
pub struct Sieve {
    /// The stamps of the latest frames that were let through.
    passed: VecDeque<i64>,
    /// The stamps of skipped frames that the decoder's output has not yet come to.
    skipped: Vec<i64>,
    last_decoded: Option<i64>,
    top_layer: u8,
    had_key: bool,
    /// Every frame up to the next key frame is built on a damaged one.
    smeared: bool,
}

impl Sieve {
    pub fn lets_through(&mut self, Encoded { stamp, role, is_key, after_loss }: Encoded) -> bool {
        self.smeared = after_loss && self.had_key || self.smeared && !is_key;
        self.had_key |= is_key;
        self.top_layer = self.top_layer.max(role.layer);
        let Some(stamp) = stamp else { return !self.smeared };
        let too_soon = |&passed: &i64| (1..(ANALYSIS_INTERVAL * 1e6) as i64).contains(&(stamp - passed));
        let spare = !role.needed && role.layer == self.top_layer && self.passed.iter().any(too_soon);
        if spare || self.smeared {
            self.skipped.extend((self.skipped.len() < MAX_SKIPPED).then_some(stamp));
            return false;
        }
        self.passed.truncate(REORDERING);
        self.passed.push_front(stamp);
        true
    }

    /// How many frames were skipped between the last decoded frame and the one with this stamp.
    pub fn skipped_before(&mut self, stamp: Option<i64>) -> u64 {
        let Some(stamp) = stamp else { return 0 };
        // When the stamps start again, those beyond the last of the old run are behind too.
        let old_end = self.last_decoded.replace(stamp).filter(|&last| last > stamp).unwrap_or(i64::MAX);
        self.skipped.extract_if(.., |skipped| *skipped < stamp || *skipped > old_end).count() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    fn frame(stamp: i64, needed: bool) -> Encoded {
        Encoded { stamp: Some(stamp), role: Role { needed, layer: 0 }, is_key: false, after_loss: false }
    }

    #[test]
    fn nothing_is_decoded_from_a_loss_to_the_next_whole_key_frame() {
        let mut sieve = Sieve::default();
        let frames =
            [(true, true), (false, false), (false, true), (false, false), (true, true), (false, false), (true, false)];
        let passed =
            frames.map(|(is_key, after_loss)| sieve.lets_through(Encoded { is_key, after_loss, ..frame(0, true) }));
        assert_eq!(passed, [true, true, false, false, false, false, true]);
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn frames_keep_their_numbers_and_enough_are_decoded(runs in prop::collection::vec(1..9i64, 1..20), step in 10_000..200_000i64) {
            // Each run is a needed frame, and then the spare ones that are shown before it.
            let (mut sieve, mut decoded, mut end) = (Sieve::default(), vec![0], 0);
            sieve.lets_through(frame(0, true));
            for run in runs {
                end += run;
                prop_assert!(sieve.lets_through(frame(end * step, true)));
                decoded.extend((end - run + 1..end).filter(|index| sieve.lets_through(frame(index * step, false))));
                decoded.push(end);
            }
            for pair in decoded.windows(2) {
                prop_assert_eq!(sieve.skipped_before(Some(pair[1] * step)) as i64, pair[1] - pair[0] - 1);
                prop_assert!((pair[1] - pair[0] - 1) * step < (ANALYSIS_INTERVAL * 1e6) as i64);
            }
        }
    }
}
