//! Weighs whether two groups of tracks are one person.

use super::calibration::Calibration;
use super::gallery::Track;
use super::looks::Looks;
use super::transit::{Transit, seen_until};
use crate::domain::{Descriptor, Timestamp};

/// Two bell curves of equal width give log odds that rise by their separation over their variance. The variance is
/// that of strangers at this site, plus this much for one person's changing look.
const SEPARATION: f32 = 1.0;
const OWN_VARIANCE: f32 = 0.01;
/// The similarity, above that of strangers, that says nothing either way.
const NEUTRAL_SAME_CAMERA: f32 = 0.3;
const NEUTRAL_OTHER_CAMERA: f32 = 0.2;
/// At this many crops, a track counts for half of a long one.
const HALF_CROPS: f32 = 0.8;
/// Similarity is this much that of the best pair of views, and otherwise that of the two groups' means.
const BEST_VIEW_SHARE: f32 = 0.4;

pub struct Evidence<'a> {
    pub looks: &'a Looks,
    pub transit: &'a Transit,
    pub calibration: &'a Calibration,
}

/// A group's tracks as they look without their cameras.
pub struct Group<'a> {
    views: Vec<(&'a Track, Descriptor)>,
    mean: Descriptor,
    crops: f32,
}

fn reliability(crops: f32) -> f32 {
    crops / (crops + HALF_CROPS)
}

impl<'a> Group<'a> {
    pub fn tracks(&self) -> impl Iterator<Item = &'a Track> + Clone {
        self.views.iter().map(|(track, _)| *track)
    }
}

impl Evidence<'_> {
    /// `None` if no track has an appearance.
    pub fn group<'a>(&self, tracks: impl IntoIterator<Item = &'a Track>) -> Option<Group<'a>> {
        let views: Vec<_> = tracks.into_iter().filter_map(|track| Some((track, self.looks.view(track)?))).collect();
        let (mut sum, mut all_crops) = (vec![0.0; views.first()?.1.values().len()], 0.0);
        for (track, view) in &views {
            let crops = track.sighting.appearance.as_ref()?.crops as f32;
            sum.iter_mut().zip(view.values()).for_each(|(sum, value)| *sum += reliability(crops) * value);
            all_crops += crops;
        }
        Some(Group { views, mean: Descriptor::new(&sum), crops: all_crops })
    }

    /// The log odds that the groups are one person, against their being two.
    pub fn log_odds(&self, a: &Group, b: &Group) -> f32 {
        self.appearance(a, b) + self.timing(a, b)
    }

    fn appearance(&self, a: &Group, b: &Group) -> f32 {
        let pairs = a.views.iter().flat_map(|a| b.views.iter().map(move |b| (a, b)));
        let neutral = |a: &Track, b: &Track| {
            if a.sighting.key.camera == b.sighting.key.camera { NEUTRAL_SAME_CAMERA } else { NEUTRAL_OTHER_CAMERA }
        };
        let best = pairs.clone().map(|(a, b)| a.1.similarity(&b.1) - neutral(a.0, b.0)).fold(f32::MIN, f32::max);
        let usual = pairs.map(|(a, b)| neutral(a.0, b.0)).sum::<f32>() / (a.views.len() * b.views.len()) as f32;
        let above_neutral = BEST_VIEW_SHARE * best + (1.0 - BEST_VIEW_SHARE) * (a.mean.similarity(&b.mean) - usual);
        let Calibration { mean, variance } = *self.calibration;
        SEPARATION / (variance + OWN_VARIANCE)
            * (above_neutral - mean)
            * (reliability(a.crops) * reliability(b.crops)).sqrt()
    }

    /// The likeliest way for the group that started later to carry on from the other.
    fn timing(&self, a: &Group, b: &Group) -> f32 {
        let [first, second] =
            [a, b].map(|group| group.tracks().min_by_key(|track| (track.sighting.first.time, track.id)));
        let (earlier, Some(next)) = (if first.map(start) <= second.map(start) { (a, second) } else { (b, first) })
        else {
            return f32::MIN;
        };
        let same_camera = earlier.tracks().filter(|track| track.sighting.key.camera == next.sighting.key.camera);
        let sources = [predecessor(earlier.tracks(), next), predecessor(same_camera, next)];
        sources
            .into_iter()
            .flatten()
            .map(|from| self.transit.log_odds(&from.sighting, &next.sighting))
            .fold(f32::MIN, f32::max)
    }
}

fn start(track: &Track) -> Timestamp {
    track.sighting.first.time
}

/// Of the tracks that started no later than `next`, the one seen last.
pub fn predecessor<'a>(tracks: impl Iterator<Item = &'a Track>, next: &Track) -> Option<&'a Track> {
    tracks.filter(|track| start(track) <= start(next)).max_by_key(|track| seen_until(&track.sighting))
}
