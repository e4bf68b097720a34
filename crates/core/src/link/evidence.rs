//! Weighs whether two groups of tracks are one person.

use super::calibration::{Commonness, Comparison};
use super::crowd::Crowd;
use super::gallery::{Gallery, Track};
use super::looks::Looks;
use super::transit::{Transit, seen_until};
use crate::domain::{Descriptor, Timestamp, add_scaled};
use std::cell::OnceCell;

/// At this many crops, a track counts for half of a long one.
const HALF_CROPS: f32 = 0.8;
/// Similarity is this much that of the best pair of views, and otherwise that of the two groups' means.
const BEST_VIEW_SHARE: f32 = 0.25;
/// Each doubling of the pairs of views gives strangers this much more similarity by chance.
const CHANCE: f32 = 0.02;
/// Between a grey crop and one in colour, a likeness counts for this share, and for no more than these log odds.
const ACROSS_GREY: f32 = 0.2;
const MOST_ACROSS_GREY: f32 = 0.5;
/// Transit times are counted from few links, some of them wrong, so their log odds count for this share.
const TIMING_WEIGHT: f32 = 0.7;
/// In a gallery of more people than this, the part of those odds that is only its size counts in full.
const SMALL_GALLERY: f32 = 10.0;

pub struct Evidence<'a> {
    pub gallery: &'a Gallery,
    pub looks: &'a Looks,
    pub transit: &'a Transit,
    /// In colour, and in grey.
    pub crowds: &'a [Crowd; 2],
}

/// Tracks that are all in colour or all grey, as they look without their cameras.
struct Views<'a> {
    each: Vec<(&'a Track, Descriptor)>,
    mean: Descriptor,
    crops: f32,
    commonness: OnceCell<Commonness>,
}

pub struct Group<'a> {
    /// In colour, and in grey.
    views: [Option<Views<'a>>; 2],
}

fn reliability(crops: f32) -> f32 {
    crops / (crops + HALF_CROPS)
}

impl<'a> Views<'a> {
    fn new(each: Vec<(&'a Track, Descriptor)>) -> Option<Self> {
        let mut mean = each.first()?.1.clone();
        if each.len() > 1 {
            let mut sum = vec![0.0; mean.values().len()];
            for (track, view) in &each {
                add_scaled(&mut sum, reliability(track.crops() as f32), view.values());
            }
            mean = sum.into();
        }
        Some(Self {
            crops: each.iter().map(|(track, _)| track.crops() as f32).sum(),
            each,
            mean,
            commonness: OnceCell::new(),
        })
    }
}

impl<'a> Group<'a> {
    pub fn tracks(&self) -> impl Iterator<Item = &'a Track> + Clone {
        self.views.iter().flatten().flat_map(|views| views.each.iter().map(|(track, _)| *track))
    }
}

impl Evidence<'_> {
    /// `None` if no track has an appearance.
    pub fn group<'a>(&self, tracks: impl IntoIterator<Item = &'a Track>) -> Option<Group<'a>> {
        let viewed = tracks.into_iter().filter_map(|track| Some((track, self.looks.view(track)?)));
        let (grey, colour) = viewed.partition(|(track, _)| track.is_grey());
        Some(Group { views: [colour, grey].map(Views::new) }).filter(|group| group.tracks().next().is_some())
    }

    /// The log odds that the groups are one person, against their being two.
    pub fn log_odds(&self, a: &Group, b: &Group) -> f32 {
        self.appearance(a, b) + self.timing(a, b)
    }

    /// Like with like, in colour if both have it. Also gives the index of the crowd that it belongs to.
    pub fn compare(&self, a: &Group, b: &Group) -> Option<(usize, Comparison)> {
        (0..2).find_map(|kind| Some((kind, self.compare_views(a.views[kind].as_ref()?, b.views[kind].as_ref()?))))
    }

    fn commonness(&self, views: &Views) -> Commonness {
        let crowd = |track: &Track| &self.crowds[usize::from(track.is_grey())];
        Commonness::of_all(views.each.iter().map(|(track, view)| crowd(track).commonness(track, view, self.gallery)))
    }

    fn compare_views(&self, a: &Views, b: &Views) -> Comparison {
        let pairs = a.each.iter().flat_map(|a| b.each.iter().map(move |b| (a, b)));
        let count = (a.each.len() * b.each.len()) as f32;
        let best = pairs.clone().map(|(a, b)| a.1.similarity(&b.1)).fold(f32::MIN, f32::max);
        let [ours, theirs] = [a, b].map(|views| *views.commonness.get_or_init(|| self.commonness(views)));
        Comparison {
            similarity: BEST_VIEW_SHARE * best + (1.0 - BEST_VIEW_SHARE) * a.mean.similarity(&b.mean)
                - CHANCE * count.log2(),
            reliability: (reliability(a.crops) * reliability(b.crops)).sqrt(),
            same_camera: pairs.filter(|(a, b)| a.0.camera() == b.0.camera()).count() as f32 / count,
            others: Commonness::of_all([ours, theirs]),
        }
    }

    pub fn appearance(&self, a: &Group, b: &Group) -> f32 {
        if let Some((kind, seen)) = self.compare(a, b) {
            return self.crowds[kind].calibration.log_odds(seen);
        }
        let [Some(a), Some(b)] = [a, b].map(|group| group.views.iter().flatten().next()) else { return 0.0 };
        (ACROSS_GREY * self.crowds[0].calibration.log_odds(self.compare_views(a, b))).min(MOST_ACROSS_GREY)
    }

    /// The likeliest way for the group that started later to carry on from the other.
    fn timing(&self, a: &Group, b: &Group) -> f32 {
        let [first, second] =
            [a, b].map(|group| group.tracks().min_by_key(|track| (track.sighting.first.time, track.id)));
        let (earlier, Some(next)) = (if first.map(start) <= second.map(start) { (a, second) } else { (b, first) })
        else {
            return f32::MIN;
        };
        // Somebody lost in one view may have been followed in another that overlaps it.
        let last = predecessor(earlier.tracks(), next);
        let last_here = predecessor(earlier.tracks().filter(|track| track.camera() == next.camera()), next);
        let odds = [last, last_here].map(|from| from.map(|from| self.transit.log_odds(&from.sighting, &next.sighting)));
        let crowding = (self.gallery.size().1 as f32 / SMALL_GALLERY).max(1.0).ln();
        match odds {
            [Some(f32::NEG_INFINITY), _] => f32::MIN,
            _ => TIMING_WEIGHT * odds.into_iter().flatten().fold(f32::MIN, f32::max) - (1.0 - TIMING_WEIGHT) * crowding,
        }
    }
}

fn start(track: &Track) -> Timestamp {
    track.sighting.first.time
}

/// Of the tracks that started no later than `next`, the one seen last.
pub fn predecessor<'a>(tracks: impl Iterator<Item = &'a Track>, next: &Track) -> Option<&'a Track> {
    tracks.filter(|track| start(track) <= start(next)).max_by_key(|track| seen_until(&track.sighting))
}
