//! Seeded trials of code that reads what strangers send. `scripts/fuzz` runs them for longer.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

/// Runs `case` with the first `cases` seeds, and then with more until `REIDD_FUZZ_SECONDS` have passed. Returns how
/// many it ran.
pub fn fuzz(cases: u64, mut case: impl FnMut(&mut StdRng)) -> u64 {
    let seconds = std::env::var("REIDD_FUZZ_SECONDS").map_or(0, |text| text.parse().expect("whole seconds"));
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut seed = 0;
    while seed < cases || Instant::now() < end {
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut StdRng::seed_from_u64(seed))));
        assert!(outcome.is_ok(), "seed {seed} fails");
        seed += 1;
    }
    println!("{seed} cases passed");
    seed
}

/// Makes one change to bytes that are not empty, and leaves some.
pub fn damage(bytes: &mut Vec<u8>, random: &mut StdRng) {
    // Headers come first, and decide the most.
    let reach = if random.random() { bytes.len() } else { bytes.len().min(200) };
    let at = random.random_range(0..reach);
    match random.random_range(0..10) {
        0 => bytes.truncate(at + 1),
        // Makes a length or a number enormous.
        1 | 2 => *bytes = [&bytes[..at], &vec![0xff; random.random_range(1..10)], &bytes[at..]].concat(),
        3 => bytes[at] = 0,
        4 => bytes[at] ^= 1 << random.random_range(0..8),
        5 => {
            let from = random.random_range(0..bytes.len());
            let length = random.random_range(1..=(bytes.len() - from.max(at)).min(16));
            bytes.copy_within(from..from + length, at);
        }
        _ => bytes[at] = random.random(),
    }
}
