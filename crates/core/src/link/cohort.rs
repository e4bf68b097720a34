//! The people lately seen at the site, as a yardstick for how much a likeness means.

use super::calibration::{Calibration, Commonness, Strangers};
use super::gallery::{Gallery, Track};
use super::normalisation::Normalisation;
use super::transit::are_side_by_side;
use crate::domain::{Descriptor, PersonId, TrackId};
use std::collections::{BTreeSet, VecDeque};

/// Until there are this many pairs of strangers, they are measured afresh as the cameras' means move.
const YOUNG_PAIRS: usize = 128;
/// The people that a look is compared with to see how common it is.
pub const SAMPLE: usize = 160;
/// Some of them are the same person under another id. So the pairs that are surely strangers count for this many
/// people beside them, and no one of them counts for more than this many standard deviations.
const SAMPLE_CAUTION: f32 = 20.0;
const OUTLYING: f32 = 2.6;
/// After this many people, half of what a camera adds to all of them has been subtracted.
const SHARED_PEOPLE: f32 = 10.0;
/// Two people this alike cannot be told apart.
const TWINS: f32 = 0.75;
const TWINS_CHECKED: usize = 12;
/// Subtracting the mean of a few people makes them look opposite, which says nothing about the next one.
const MOST_UNLIKE: f32 = 0.25;

/// One is kept for colour, and one for grey.
#[derive(Default)]
pub struct Cohort {
    pub calibration: Calibration,
    /// Without the young pairs.
    settled: Strangers,
    young: Vec<[TrackId; 2]>,
    sample: VecDeque<(TrackId, Descriptor)>,
}

impl Cohort {
    pub fn new(calibration: Calibration) -> Self {
        Self { settled: calibration.strangers, calibration, ..Self::default() }
    }

    pub fn learn_strangers(&mut self, pairs: Vec<[TrackId; 2]>, gallery: &Gallery, normalisation: &Normalisation) {
        self.young.extend(pairs);
        let view = |id| normalisation.view(gallery.get(id)?);
        let mut strangers = self.settled;
        for similarity in self.young.iter().filter_map(|&[a, b]| Some(view(a)?.similarity(&view(b)?))) {
            strangers.add(similarity.max(-MOST_UNLIKE));
        }
        if self.young.len() >= YOUNG_PAIRS || !self.settled.is_empty() {
            self.settled = strangers;
            self.young.clear();
        }
        self.calibration.strangers = strangers;
    }

    /// Call it once for each person in each camera.
    pub fn add(&mut self, track: &Track, gallery: &Gallery, normalisation: &Normalisation) {
        // While they are few, the means that they were viewed under move fast.
        if self.sample.len() < SAMPLE / 4 {
            self.view_afresh(gallery, normalisation);
        }
        let Some(view) = normalisation.view(track) else { return };
        self.sample.push_back((track.id, view));
        self.sample.drain(..self.sample.len().saturating_sub(SAMPLE));
    }

    /// After a change of metric, what was learned is only a first guess.
    pub fn rescale(&mut self, gallery: &Gallery, normalisation: &Normalisation) {
        self.calibration.doubt();
        self.settled = self.calibration.strangers;
        self.young.clear();
        self.view_afresh(gallery, normalisation);
    }

    fn view_afresh(&mut self, gallery: &Gallery, normalisation: &Normalisation) {
        self.sample =
            self.sample.iter().filter_map(|&(id, _)| Some((id, normalisation.view(gallery.get(id)?)?))).collect();
    }

    /// Lets go of the vectors of tracks that have left the gallery.
    pub fn prune(&mut self, gallery: &Gallery) {
        self.sample.retain(|&(id, _)| gallery.get(id).is_some());
    }

    /// How alike a look is to other people's.
    pub fn commonness(&self, track: &Track, view: &Descriptor, gallery: &Gallery) -> Commonness {
        let usual = self.calibration.strangers.commonness();
        let limit = OUTLYING * usual.variance.sqrt();
        let own = track.person().map_or(&[][..], |person| gallery.ids_of(person));
        let mut twins = BTreeSet::from_iter(track.person());
        let mut count = 0.0;
        let mut sum = 0.0;
        let mut squares = SAMPLE_CAUTION * usual.variance;
        for (id, other) in self.sample.iter().filter(|(id, _)| *id != track.id && !own.contains(id)) {
            let similarity = other.similarity(view);
            if similarity > TWINS {
                twins.extend(gallery.get(*id).and_then(Track::person));
            }
            let above = (similarity.max(-MOST_UNLIKE) - usual.mean).min(limit);
            count += 1.0;
            sum += above;
            squares += above * above;
        }
        let above = sum / (count + SAMPLE_CAUTION);
        let variance = squares / (count + SAMPLE_CAUTION) - above * above;
        let twins = if is_uniform(&twins, gallery) { (twins.len() as f32 / count).min(1.0) } else { 0.0 };
        let unsubtracted = SHARED_PEOPLE / (SHARED_PEOPLE + self.sample.len() as f32);
        Commonness { mean: usual.mean + above, variance, twins, same_room: usual.same_room * unsubtracted.powi(2) }
    }
}

/// Whether two of these people were seen together. Otherwise they may be one person under several ids.
fn is_uniform(twins: &BTreeSet<PersonId>, gallery: &Gallery) -> bool {
    let tracks = || twins.iter().take(TWINS_CHECKED).flat_map(|&person| gallery.tracks_of(person));
    let are_two = |a: &Track, b: &Track| a.person() != b.person() && are_side_by_side(&a.sighting, &b.sighting);
    twins.len() > 1 && tracks().any(|a| tracks().any(|b| are_two(a, b)))
}
