//! What the linker has learned about a site, in the form that is stored.

use super::calibration::Calibration;
use super::normalisation::StoredMean;
use super::traffic::Traffic;
use crate::domain::CameraId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// It holds counts, and means over many people: nobody's own vector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learned {
    pub(super) means: Vec<StoredMean>,
    /// In colour, and in grey.
    pub(super) calibrations: [Calibration; 2],
    pub(super) traffic: Traffic,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub cameras: Vec<CameraSummary>,
    pub routes: Vec<RouteSummary>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CameraSummary {
    pub camera: CameraId,
    /// The recent people in its mean vector. It stays 0 until they are too many to be told from it.
    pub people: u32,
    pub tracks: u32,
}

/// People who were seen in one camera and next in another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RouteSummary {
    pub from: CameraId,
    pub to: CameraId,
    pub links: u32,
    /// The median time out of sight.
    pub typical_seconds: f32,
    pub overlap: bool,
}

impl Learned {
    /// For new weights, whose vectors mean something else. Transit times stay.
    pub fn forget_appearance(&mut self) {
        self.means.clear();
        self.calibrations = Default::default();
    }

    pub fn summary(&self) -> Summary {
        let mut people = BTreeMap::<_, f32>::new();
        for mean in &self.means {
            *people.entry(mean.scope.camera).or_default() += mean.people;
        }
        let cameras = self.traffic.cameras().map(|camera| CameraSummary {
            camera,
            people: people.get(&Some(camera)).map_or(0, |people| people.round() as u32),
            tracks: self.traffic.tracks(camera) as u32,
        });
        let mut routes: Vec<_> = self.traffic.routes().collect();
        routes.sort_by_key(|route| (route.from, route.to));
        Summary { cameras: cameras.collect(), routes }
    }
}
