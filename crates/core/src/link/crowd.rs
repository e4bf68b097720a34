//! The people lately seen at the site, as a yardstick for how much a likeness means.

use super::calibration::{Calibration, Commonness, Strangers};
use super::gallery::{Gallery, Track};
use super::looks::Looks;
use super::transit::are_side_by_side;
use crate::domain::{Descriptor, TrackId};
use std::collections::{BTreeSet, VecDeque};

/// Until there are this many pairs of strangers, they are measured afresh as the cameras' means move.
const YOUNG_PAIRS: usize = 128;
/// The people that a look is compared with to see how common it is.
pub const SAMPLE: usize = 160;
/// Some of them are the same person under another id. So the pairs that are surely strangers count for this many
/// people beside them, and no one of them counts for more than this many standard deviations.
const SAMPLE_CAUTION: f32 = 120.0;
const OUTLYING: f32 = 3.0;
/// Two people this alike cannot be told apart.
const TWINS: f32 = 0.75;
const TWINS_CHECKED: usize = 12;
/// Subtracting the mean of a few people makes them look opposite, which says nothing about the next one.
const MOST_UNLIKE: f32 = 0.25;

/// One is kept for colour, and one for grey.
#[derive(Default)]
pub struct Crowd {
    pub calibration: Calibration,
    /// Without the young pairs.
    settled: Strangers,
    young: Vec<[TrackId; 2]>,
    sample: VecDeque<(TrackId, Descriptor)>,
}

impl Crowd {
    pub fn new(calibration: Calibration) -> Self {
        Self { settled: calibration.strangers, calibration, ..Self::default() }
    }

    pub fn learn_strangers(&mut self, pairs: Vec<[TrackId; 2]>, gallery: &Gallery, looks: &Looks) {
        self.young.extend(pairs);
        let (mut strangers, view) = (self.settled, |id| looks.view(gallery.get(id)?));
        self.young
            .iter()
            .filter_map(|&[a, b]| Some(view(a)?.similarity(&view(b)?)))
            .for_each(|alike| strangers.add(alike.max(-MOST_UNLIKE)));
        if self.young.len() >= YOUNG_PAIRS || !self.settled.is_empty() {
            (self.settled, self.young) = (strangers, Vec::new());
        }
        self.calibration.strangers = strangers;
    }

    /// Call it once for each person in each camera.
    pub fn add(&mut self, track: &Track, gallery: &Gallery, looks: &Looks) {
        // While they are few, the means that they were viewed under move fast.
        if self.sample.len() < SAMPLE / 4 {
            self.view_afresh(gallery, looks);
        }
        let Some(view) = looks.view(track) else { return };
        self.calibration.learn_spread(self.commonness(track, &view, gallery));
        self.sample.push_back((track.id, view));
        self.sample.drain(..self.sample.len().saturating_sub(SAMPLE));
    }

    /// After a change of metric, what was learned is only a first guess.
    pub fn rescale(&mut self, gallery: &Gallery, looks: &Looks) {
        self.calibration.doubt();
        (self.settled, self.young) = (self.calibration.strangers, Vec::new());
        self.view_afresh(gallery, looks);
    }

    fn view_afresh(&mut self, gallery: &Gallery, looks: &Looks) {
        self.sample = self.sample.iter().filter_map(|&(id, _)| Some((id, looks.view(gallery.get(id)?)?))).collect();
    }

    /// Lets go of the vectors of tracks that have left the gallery.
    pub fn prune(&mut self, gallery: &Gallery) {
        self.sample.retain(|&(id, _)| gallery.get(id).is_some());
    }

    pub fn commonness(&self, track: &Track, view: &Descriptor, gallery: &Gallery) -> Commonness {
        let measure = || {
            let usual = self.calibration.strangers.commonness();
            let (limit, mut twins) = (OUTLYING * usual.variance.sqrt(), BTreeSet::from_iter(track.person()));
            let (mut count, mut sum, mut squares) = (0.0, 0.0, SAMPLE_CAUTION * usual.variance);
            for (id, other) in self.sample.iter().filter(|(id, _)| *id != track.id) {
                let similarity = other.similarity(view);
                if similarity > TWINS {
                    twins.extend(gallery.get(*id).and_then(Track::person));
                }
                let above = (similarity.max(-MOST_UNLIKE) - usual.mean).min(limit);
                (count, sum, squares) = (count + 1.0, sum + above, squares + above * above);
            }
            let above = sum / (count + SAMPLE_CAUTION);
            let variance = squares / (count + SAMPLE_CAUTION) - above * above;
            // Twins who were never seen together may be one person under two ids.
            let tracks = || twins.iter().take(TWINS_CHECKED).flat_map(|&person| gallery.tracks_of(person));
            let are_two = |a: &Track, b: &Track| a.person() != b.person() && are_side_by_side(&a.sighting, &b.sighting);
            let is_uniform = twins.len() > 1 && tracks().any(|a| tracks().any(|b| are_two(a, b)));
            let twins = if is_uniform { twins.len() as f32 / count.max(twins.len() as f32) } else { 0.0 };
            Commonness { mean: usual.mean + above, variance, twins }
        };
        if self.sample.len() < SAMPLE / 2 { measure() } else { *track.cache.commonness.get_or_init(measure) }
    }
}
