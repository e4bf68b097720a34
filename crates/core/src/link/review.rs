//! When each track is weighed: at each sighting, when another's answer puts it in doubt, and ever more seldom after that.

use super::allowance::Allowance;
use super::linker::Linker;
use super::window::URGENT;
use crate::domain::TrackId;

/// An ended track is reviewed after this share of the time since it was last seen, but not more often than this,
/// until it is this old.
const REVIEW_SHARE: f32 = 0.3;
const LEAST_REVIEW_SECONDS: f32 = 5.0;
const WINDOW_SECONDS: f32 = 600.0;
/// Reviews are allowed for each second that passes, and some can be saved up. A busier site has fewer for each track.
const REVIEWS_A_SECOND: f32 = 100.0;
const MOST_SAVED_REVIEWS: f32 = 30.0;
/// Past this many tracks in the window, the most overdue are settled unreviewed.
const MAX_WINDOW: usize = 20_000;
/// The most reviews that one frame's decisions may set off at once.
const MAX_URGENT: usize = 16;

/// Counts the reviews that may be made.
pub fn review_allowance() -> Allowance {
    Allowance::new(REVIEWS_A_SECOND, MOST_SAVED_REVIEWS)
}

impl Linker {
    /// Decides the tracks of one frame, and then those that this has put in doubt.
    pub(super) fn decide_together(&mut self, mut tracks: Vec<TrackId>) {
        tracks.sort();
        tracks.dedup();
        for &id in &tracks {
            if self.gallery.track(id).is_pinned() {
                self.evict_rivals(id);
            }
        }
        self.review(tracks.clone());
        for id in tracks {
            self.suspect_namesakes(id);
        }
        for _ in 0..MAX_URGENT {
            let Some(id) = self.window.most_overdue(URGENT) else { break };
            self.review(vec![id]);
        }
    }

    /// Reviews the tracks that are due, as far as the allowance goes.
    pub(super) fn review_due(&mut self) {
        self.allowance.earn(self.now);
        while let Some(id) = self.window.most_overdue(self.now) {
            if self.allowance.spend(1.0) {
                self.review(vec![id]);
            } else if self.window.len() > MAX_WINDOW {
                self.window.remove(id);
            } else {
                break;
            }
        }
    }

    fn review(&mut self, mut tracks: Vec<TrackId>) {
        tracks.retain(|&id| {
            let track = self.gallery.get(id).filter(|track| track.crops() > 0);
            let is_revisable = track.is_some_and(|track| !track.is_pinned());
            if !is_revisable {
                if track.is_some() {
                    self.suggest(id);
                    self.look_out(id);
                }
                self.window.remove(id);
            }
            is_revisable
        });
        for &id in &tracks {
            self.take_back_lesson(id);
            self.weigh(id);
        }
        let contenders = self.associate(&tracks);
        let tracks = self.surest_first(tracks);
        for &id in &tracks {
            self.learn_from(id);
            self.schedule_review(id);
        }
        for &id in &tracks {
            self.decide(id);
            self.evict_rivals(id);
        }
        for &id in &tracks {
            self.suggest(id);
            self.look_out(id);
            let track = self.gallery.track(id);
            if !track.is_open() && self.now.seconds_since(track.sighting.last.time) > WINDOW_SECONDS {
                self.window.remove(id);
            }
        }
        for id in contenders {
            if self.is_outbid(id) {
                self.window.hasten(id);
            }
        }
    }

    fn surest_first(&self, tracks: Vec<TrackId>) -> Vec<TrackId> {
        let sureness = |id| self.choices(id).first().map_or(0.0, |best| best.probability);
        let mut ranked: Vec<_> = tracks.into_iter().map(|id| (sureness(id), id)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, id)| id).collect()
    }

    fn schedule_review(&mut self, id: TrackId) {
        let track = self.gallery.track(id);
        let since = if track.is_open() { track.sighting.first.time } else { track.sighting.last.time };
        let wait = (REVIEW_SHARE * self.now.seconds_since(since)).clamp(LEAST_REVIEW_SECONDS, WINDOW_SECONDS);
        self.window.schedule(id, self.now.plus(wait));
    }
}
