//! Totals by the hour and by the day. docs/counting.md says what each means.
//!
//! They are the sum of what each person adds. So the store keeps them true through any change to a person by taking off
//! what they added before it, and adding what they do after. Erasure and expiry take nothing off.

mod calendar;
mod csv;
mod tally;

pub use calendar::{Calendar, TIME_ZONE_NOTE};
pub use csv::to_csv;
pub use tally::{Crossing, Key, Stay, Sums, Trail, shows_a_visitor};
