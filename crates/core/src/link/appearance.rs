//! Weighs whether two groups of tracks look like one person.

use super::calibration::{Calibration, Commonness, Comparison, Pair, Separation};
use super::cohort::Cohort;
use super::gallery::{Gallery, Track};
use super::metric::Metric;
use super::normalisation::Normalisation;
use crate::domain::{CameraId, Descriptor, Timestamp, TrackId, add_scaled, dot};
use rustc_hash::FxHashMap;

/// At this many crops, a track counts for half of a long one.
const HALF_CROPS: f32 = 0.8;
/// Between a grey crop and one in colour, a likeness counts for this share, and for no more than these log odds.
const ACROSS_GREY: f32 = 0.2;
const MOST_ACROSS_GREY: f32 = 0.5;
/// Seconds after which the light, the pose and what is carried may all have changed.
const MINUTES_APART: f32 = 300.0;
/// Views are worked out again once this share more has been learned about the site, or this many more people.
const STALE_SHARE: f32 = 0.04;
const STALE_PEOPLE: f32 = 1000.0;
const MAX_VIEWS: usize = 20_000;

/// What the linker knows of how people look at this site.
#[derive(Default)]
pub struct AppearanceModel {
    pub normalisation: Normalisation,
    /// In colour, and in grey.
    pub cohorts: [Cohort; 2],
    views: FxHashMap<TrackId, View>,
    /// The people who have been learned from, now and when `views` was last emptied.
    people: f32,
    people_at_refresh: f32,
    /// Rises whenever views that were worked out before have become stale.
    pub refreshes: u64,
}

/// A track as it looks without its camera.
#[derive(Clone)]
pub struct View {
    vector: Descriptor,
    commonness: Commonness,
    camera: CameraId,
    time: Timestamp,
    /// From 0 to 1: the share of the vector that is left by the noise of having few crops.
    reliability: f32,
    is_grey: bool,
}

/// Views that are all in colour or all grey.
struct Pooled<'a> {
    views: Vec<&'a View>,
    sum: Vec<f32>,
}

impl<'a> Pooled<'a> {
    fn new(views: &[&'a View], is_grey: bool) -> Option<Self> {
        let views: Vec<_> = views.iter().copied().filter(|view| view.is_grey == is_grey).collect();
        let mut sum = vec![0.0; views.first()?.vector.values().len()];
        for view in &views {
            add_scaled(&mut sum, view.reliability, view.vector.values());
        }
        Some(Self { views, sum })
    }

    fn weight(&self) -> f32 {
        self.views.iter().map(|view| view.reliability).sum()
    }

    fn commonness(&self) -> Commonness {
        Commonness::of_all(self.views.iter().map(|view| view.commonness))
    }

    fn compare(&self, other: &Self) -> Comparison {
        let lengths = (dot(&self.sum, &self.sum) * dot(&other.sum, &other.sum)).sqrt().max(f32::MIN_POSITIVE);
        let mut gains = [0.0; 3];
        for ours in &self.views {
            for theirs in &other.views {
                let weight = ours.reliability * theirs.reliability;
                gains[ours.separation(theirs) as usize] += weight * weight.sqrt() / lengths;
            }
        }
        let mut others = Commonness::of_all([self.commonness(), other.commonness()]);
        // Pooling takes noise out of strangers' likeness too.
        others.variance *= self.weight() * other.weight() / lengths;
        Comparison { similarity: dot(&self.sum, &other.sum) / lengths - others.mean, gains, others }
    }
}

impl View {
    fn separation(&self, other: &Self) -> Separation {
        if self.time.seconds_since(other.time).abs() > MINUTES_APART {
            Separation::Minutes
        } else if self.camera == other.camera {
            Separation::Moments
        } else {
            Separation::Cameras
        }
    }

    /// `None` if only one has colour. Also gives the index of their cohort.
    pub fn pair(&self, other: &Self) -> Option<(usize, Pair)> {
        let above_strangers =
            self.vector.similarity(&other.vector) - (self.commonness.mean + other.commonness.mean) / 2.0;
        let pair = Pair {
            separation: self.separation(other),
            similarity: above_strangers / (self.reliability * other.reliability).sqrt(),
        };
        (self.is_grey == other.is_grey).then_some((usize::from(self.is_grey), pair))
    }
}

impl AppearanceModel {
    /// `None` if the track has no appearance.
    pub fn view(&mut self, track: &Track, gallery: &Gallery) -> Option<View> {
        if let Some(view) = self.views.get(&track.id) {
            return Some(view.clone());
        }
        let view = self.fresh_view(track, gallery)?;
        if self.views.len() >= MAX_VIEWS {
            self.refresh();
        }
        self.views.insert(track.id, view.clone());
        Some(view)
    }

    /// As `view`, but it is not kept.
    pub fn fresh_view(&self, track: &Track, gallery: &Gallery) -> Option<View> {
        let vector = self.normalisation.view(track).filter(|_| track.crops() > 0)?;
        let crops = track.crops() as f32;
        Some(View {
            commonness: self.cohorts[usize::from(track.is_grey())].commonness(track, &vector, gallery),
            vector,
            camera: track.camera(),
            time: track.sighting.last.time,
            reliability: crops / (crops + HALF_CROPS),
            is_grey: track.is_grey(),
        })
    }

    /// For a track that has changed.
    pub fn forget_view(&mut self, track: TrackId) {
        self.views.remove(&track);
    }

    /// For a change in how all tracks are viewed.
    pub fn refresh(&mut self) {
        self.views.clear();
        self.refreshes += 1;
        self.people_at_refresh = self.people;
    }

    /// Call it once for each person in each camera.
    pub fn learn_person(&mut self, track: &Track, gallery: &Gallery) {
        self.normalisation.learn(track);
        self.add_to_cohort(track, gallery);
        self.people += 1.0;
        if self.people - self.people_at_refresh >= (STALE_SHARE * self.people).min(STALE_PEOPLE) {
            self.refresh();
        }
    }

    pub fn add_to_cohort(&mut self, track: &Track, gallery: &Gallery) {
        self.cohorts[usize::from(track.is_grey())].add(track, gallery, &self.normalisation);
    }

    pub fn set_metric(&mut self, metric: Option<Metric>, gallery: &Gallery) {
        self.normalisation.set_metric(metric);
        for cohort in &mut self.cohorts {
            cohort.rescale(gallery, &self.normalisation);
        }
        self.refresh();
    }

    /// For vectors of another embedder.
    pub fn forget_all(&mut self) {
        self.normalisation.forget(None);
        self.cohorts = Default::default();
        self.refresh();
    }

    /// Lets go of the vectors of tracks that have left the gallery.
    pub fn prune(&mut self, gallery: &Gallery) {
        self.views.retain(|&id, _| gallery.get(id).is_some());
        for cohort in &mut self.cohorts {
            cohort.prune(gallery);
        }
    }

    /// The log of how much likelier the two groups' looks are in one person than in two.
    pub fn log_odds(&self, a: &[&View], b: &[&View]) -> f32 {
        self.weigh(a, b, Calibration::log_odds)
    }

    /// The same, where one group is an entry of the watchlist.
    pub fn log_odds_of_enrolled(&self, a: &[&View], b: &[&View]) -> f32 {
        self.weigh(a, b, Calibration::log_odds_of_enrolled)
    }

    /// Like is compared with like, in colour if both have it.
    fn weigh(&self, a: &[&View], b: &[&View], log_odds: fn(&Calibration, Comparison) -> f32) -> f32 {
        for is_grey in [false, true] {
            if let (Some(a), Some(b)) = (Pooled::new(a, is_grey), Pooled::new(b, is_grey)) {
                return log_odds(&self.cohorts[usize::from(is_grey)].calibration, a.compare(&b));
            }
        }
        let either = |views| Pooled::new(views, false).or_else(|| Pooled::new(views, true));
        let (Some(a), Some(b)) = (either(a), either(b)) else { return 0.0 };
        (ACROSS_GREY * log_odds(&self.cohorts[0].calibration, a.compare(&b))).min(MOST_ACROSS_GREY)
    }
}
