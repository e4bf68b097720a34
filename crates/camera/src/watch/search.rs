//! Decides when and where to run the detector: on the tracks when they are due, and on whatever else has moved.
//!
//! Each place is scaled by the height of its person. So a person costs much the same whether near or
//! far, and an empty part of the picture costs nothing.

use super::looks::{Look, distinct, merged, total_cost};
use anyhow::Result;
use reidd_core::domain::{Detection, Rect, Timestamp, TrackKey, UNIT};
use reidd_core::track::{Step, Trace, Tracker};
use reidd_vision::{Detector, Mask, Movement, Picture};
use std::collections::{BTreeMap, VecDeque};

/// The network is shown a person at this share of their height, within these heights in its pixels. More of a small
/// person adds nothing, but near people overlap and leave the frame, and are told apart better in more detail.
const USUAL_SCALE: f32 = 0.7;
const SHOWN_HEIGHTS: [f32; 2] = [48.0, 88.0];
/// The least height at which it finds most people.
const LEAST_HEIGHT: f32 = 32.0;
const MOST_SCALE: f32 = 1.0;
/// The `[height, width]` in the network's pixels that one walking person takes, over the benchmark scenes.
pub const TYPICAL_LOOK: [f32; 2] = [112.0, 96.0];
/// What is shown around a person, in their heights.
const MARGIN: f32 = 0.2;
/// Motion this near somebody, in their heights, is their own.
const SWAY: f32 = 0.1;
/// Seconds between searches that take nothing for granted: they look among the tracks and in restless places too.
const THOROUGH_SECONDS: f32 = 1.5;
/// A search is due at the last frame before its time, and frames come about this many seconds apart.
const EARLY: f32 = 0.22;
/// The least score of somebody worth a second look, and of a box that the tracker might use.
const LIKELY: f32 = 0.35;
const LEAST_SCORE: f32 = 0.1;
/// The heights that are remembered, and the share of them that count as the camera's small people.
const HEIGHTS: usize = 200;
const SMALL_SHARE: f32 = 0.1;

#[derive(Default)]
pub struct Search {
    movement: Movement,
    searched: Option<Timestamp>,
    searched_thoroughly: Option<Timestamp>,
    /// Where each open track was last seen, in fractions of the frame.
    known: BTreeMap<TrackKey, Rect>,
    /// Of the people lately seen, in fractions of the frame.
    heights: VecDeque<f32>,
}

fn grown(rect: Rect, by: f32) -> Rect {
    Rect::around(rect.centre(), rect.w + 2.0 * by, rect.h + 2.0 * by)
}

/// For a person `height` pixels tall, somewhere in `place`.
fn look_at(place: Rect, height: f32, picture: Rect) -> Look {
    let height = height.max(LEAST_HEIGHT / MOST_SCALE);
    let place = Rect::around(place.centre(), place.w.max(0.5 * height), place.h.max(height));
    let shown = (USUAL_SCALE * height).clamp(SHOWN_HEIGHTS[0], SHOWN_HEIGHTS[1]);
    Look { region: grown(place, MARGIN * height).intersection(picture), scale: (shown / height).min(MOST_SCALE) }
}

impl Search {
    /// The people in `picture`, in fractions of it; or `None` if it need not be searched.
    pub fn run(
        &mut self,
        now: Timestamp,
        picture: Picture,
        mask: &Mask,
        tracker: &Tracker,
        detector: &Detector,
    ) -> Result<Option<Vec<Detection>>> {
        self.movement.observe(picture, mask);
        let (bounds, whole) =
            (picture.bounds(), Look { region: picture.bounds(), scale: detector.default_scale(picture.size()) });
        let Some(looks) = self.plan(now, tracker, whole) else { return Ok(None) };
        let looks = if detector.takes_any_size() { looks } else { vec![whole] };
        let (mut found, cut) = look(detector, picture, &looks)?;
        // Somebody whom a look cut in two is larger than was thought, or was not expected there.
        let missed =
            cut.iter().filter(|part| found.iter().all(|found| found.score < LIKELY || part.share_in(found.rect) < 0.6));
        let again = merged(missed.map(|part| look_at(grown(*part, 0.4 * part.h), 1.3 * part.h, bounds)));
        found.extend(look(detector, picture, &again)?.0);

        let found =
            distinct(found).into_iter().map(|found| Detection { rect: found.rect.mapped(bounds, UNIT), ..found });
        let found: Vec<_> = found.filter(|found| !mask.hides(found.rect)).collect();
        self.movement
            .settle(&found.iter().filter(|found| found.score >= LIKELY).map(|found| found.rect).collect::<Vec<_>>());
        self.searched = Some(now);
        Ok(Some(found))
    }

    fn plan(&mut self, now: Timestamp, tracker: &Tracker, whole: Look) -> Option<Vec<Look>> {
        let is_due = |last: Option<Timestamp>, wait| last.is_none_or(|last| now.seconds_since(last) + EARLY >= wait);
        let (need, bounds, thorough) =
            (tracker.need(), whole.region, is_due(self.searched_thoroughly, THOROUGH_SECONDS));
        let around = |rect: &Rect| {
            let rect = rect.mapped(UNIT, bounds);
            grown(rect, SWAY * rect.h).mapped(bounds, UNIT)
        };
        // Things that have never moved explain no motion: it may be their first.
        let explains = !thorough && !tracker.is_idle();
        let mut explained: Vec<_> = self.known.values().filter(|_| explains).map(around).collect();
        // Somebody who sets off cannot wait for the time that suited them standing.
        let tracks_due = !tracker.is_idle() && is_due(self.searched, need.seconds);
        if !tracks_due && self.movement.patches(&explained, thorough).is_empty() {
            return None;
        }
        explained.extend(need.regions.iter().filter(|_| explains).map(around));
        let patches = self.movement.patches(&explained, thorough);
        if thorough {
            self.searched_thoroughly = Some(now);
        }

        // A large patch may be many small people, or a change of light.
        let usual_scale =
            self.small_height().map_or(whole.scale, |height| (LEAST_HEIGHT / (height * bounds.h)).min(whole.scale));
        let mut moved = merged(patches.iter().map(|patch| {
            let patch = patch.mapped(UNIT, bounds);
            let look = look_at(patch, patch.h, bounds);
            Look { scale: look.scale.max(usual_scale), ..look }
        }));
        // Rain, or a hedge in the wind.
        if total_cost(&moved) > whole.cost() {
            moved = vec![Look { scale: usual_scale, ..whole }];
        }
        let tracks = need.regions.iter().map(|&region| {
            let person = self.known.values().max_by(|a, b| a.iou(region).total_cmp(&b.iou(region))).unwrap_or(&region);
            look_at(region.mapped(UNIT, bounds), person.h.min(region.h) * bounds.h, bounds)
        });
        Some(merged(moved.into_iter().chain(tracks)))
    }

    fn small_height(&self) -> Option<f32> {
        let mut heights = Vec::from(self.heights.clone());
        let rank = (heights.len() as f32 * SMALL_SHARE) as usize;
        (heights.len() >= HEIGHTS / 10).then(|| *heights.select_nth_unstable_by(rank, f32::total_cmp).1)
    }

    /// Notes what the tracker made of the last search.
    pub fn learn(&mut self, now: Timestamp, step: &Step, tracker: &Tracker) {
        for trace in &step.traces {
            if let Trace::Seen(key, _, found) = *trace {
                self.known.insert(key, found.rect);
            }
        }
        self.known.retain(|&key, _| tracker.is_open(key));
        tracker.boxes(now).for_each(|(_, person)| self.heights.push_front(person.h));
        self.heights.truncate(HEIGHTS);
    }
}

/// The whole people in `looks`, and the likely ones that their edges cut.
fn look(detector: &Detector, picture: Picture, looks: &[Look]) -> Result<(Vec<Detection>, Vec<Rect>)> {
    let (mut whole, mut cut) = (Vec::new(), Vec::new());
    for look in looks {
        for found in detector.detect_region(picture, look.region, look.scale)? {
            if !look.cuts(found.rect, picture.bounds()) {
                whole.extend((found.score >= LEAST_SCORE).then_some(found));
            } else if found.score >= LIKELY {
                cut.push(found.rect);
            }
        }
    }
    Ok((whole, cut))
}
