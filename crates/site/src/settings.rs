//! What a site is opened with.

use crate::{MotFiles, PhotoEmbedder, Privacy};
use jiff::tz::TimeZone;
use reidd_core::link::Walk;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// Time is the host's monotonic clock.
    Live,
    /// Time is what the reports say.
    Recorded,
    /// A command has opened the store. Nothing is linked or expires, and times are shown as the last daemon did.
    Stopped,
}

pub struct Setup {
    pub timing: Timing,
    /// The one whose vectors will come.
    pub embedder: Arc<dyn PhotoEmbedder>,
    pub mot: Option<MotFiles>,
    pub settings: Settings,
    /// Whether tracks that were open go on, because other machines follow them.
    pub resumes: bool,
}

/// What a reload can change.
#[derive(Clone, Default)]
pub struct Settings {
    /// Names and labels.
    pub cameras: Vec<(String, Option<String>)>,
    /// With cameras numbered by their place in `cameras`.
    pub walks: Vec<Walk>,
    pub privacy: Privacy,
    /// Of the totals. `None` for the host's.
    pub time_zone: Option<TimeZone>,
}
