//! Finds the tracks worth comparing with one: by their codes first, and then exactly.

use super::code::Code;
use super::gallery::Track;
use super::linker::Linker;
use crate::domain::{
    Appearance, CameraId, Descriptor, PersonId, Place, Presence, Sighting, Timestamp, TrackId, TrackKey, UNIT, dot,
};
use std::collections::BTreeSet;
use std::ops::Bound::{self, Unbounded};
use std::ops::RangeBounds;

/// The tracks that the index gives for exact scoring, to the linker and to a search.
pub const LINKING_BREADTH: usize = 24;
pub const SEARCH_BREADTH: usize = 256;
/// The candidates from the whole site, and again from the last tracks to end nearby.
const SHORTLIST: usize = 8;
/// The last tracks to end in the same camera are always candidates: place may speak for them where looks do not.
const JUST_ENDED: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// Empty for all.
    pub cameras: Vec<CameraId>,
    /// When a track was last seen.
    pub times: (Bound<Timestamp>, Bound<Timestamp>),
}

impl Default for Filter {
    fn default() -> Self {
        Self { cameras: Vec::new(), times: (Unbounded, Unbounded) }
    }
}

impl Filter {
    fn passes(&self, camera: CameraId, time: Timestamp) -> bool {
        (self.cameras.is_empty() || self.cameras.contains(&camera)) && self.times.contains(&time)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    pub track: TrackId,
    pub person: Option<PersonId>,
    /// A cosine, once the cameras' means are out.
    pub similarity: f32,
}

impl Linker {
    /// The tracks in the gallery that look most like `appearance`, best first. `camera` is the one that saw it.
    pub fn search(
        &self,
        appearance: Appearance,
        camera: Option<CameraId>,
        filter: &Filter,
        count: usize,
    ) -> Vec<Match> {
        if self.width != Some(appearance.descriptor.values().len()) {
            return Vec::new();
        }
        let key = TrackKey { camera: camera.unwrap_or(CameraId(usize::MAX)), number: 0 };
        let (place, appearance) = (Place { time: self.now, rect: UNIT }, Some(appearance));
        let seen =
            Sighting { key, presence: Presence::Ended, first: place, last: place, velocity: [0.0; 2], appearance };
        let query = Track::new(TrackId(0), seen, None);
        let (Some(code), Some(view)) = (self.looks.code(&query), self.looks.view(&query)) else { return Vec::new() };
        let (index, breadth) = (&self.gallery.index, SEARCH_BREADTH.max(2 * count));
        let mut found = index.nearest_where(&code, breadth, |entry| filter.passes(entry.camera, entry.ended));
        let open = self.open_tracks().map(|(_, id, _)| self.gallery.track(id));
        found
            .extend(open.filter(|track| filter.passes(track.camera(), track.sighting.last.time)).map(|track| track.id));
        self.rescore(&view, found, count)
    }

    fn rescore(&self, view: &Descriptor, tracks: Vec<TrackId>, count: usize) -> Vec<Match> {
        let scored = tracks.into_iter().map(|id| self.gallery.track(id)).filter_map(|track| {
            let similarity = self.looks.view(track)?.similarity(view);
            Some(Match { track: track.id, person: track.person(), similarity })
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by(|a, b| b.similarity.total_cmp(&a.similarity).then(a.track.cmp(&b.track)));
        scored.truncate(count);
        scored
    }

    /// The ended tracks, anywhere and at any time, that look most like this one.
    pub(super) fn lookalikes(&self, track: &Track) -> Vec<TrackId> {
        self.looks.code(track).map_or(Vec::new(), |code| self.gallery.index.nearest(&code, LINKING_BREADTH))
    }

    /// The people worth weighing for a track.
    pub(super) fn candidates(&self, track: &Track) -> BTreeSet<PersonId> {
        let Some(centred) = self.looks.centred(track) else { return BTreeSet::new() };
        let code = Code::new(&centred);
        let open = self.open.get(&track.sighting.key).filter(|open| open.id == Some(track.id));
        let far = open.map_or_else(|| self.lookalikes(track), |open| open.lookalikes.clone());
        let lately = self.gallery.nearest_lately(&code, self.transit.sources(track.camera()), SHORTLIST);
        let most_alike = |tracks: Vec<TrackId>| {
            let scored = tracks.into_iter().filter_map(|id| self.gallery.get(id)).filter_map(|other| {
                let theirs = self.looks.centred(other).filter(|_| other.id != track.id)?;
                Some((dot(&centred, &theirs) / dot(&theirs, &theirs).sqrt(), other.person()?))
            });
            let (mut scored, mut people): (Vec<_>, _) = (scored.collect(), BTreeSet::new());
            scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            scored.into_iter().map(|(_, person)| person).filter(move |&person| people.insert(person)).take(SHORTLIST)
        };
        let anywhere = most_alike([far, self.gallery.nearest_open(&code, SHORTLIST + 1)].concat());
        let here = self.gallery.current_in(track.camera(), JUST_ENDED);
        let here = here.filter(|other| !self.transit.excludes(&other.sighting, &track.sighting));
        let nearby = lately.into_iter().map(|id| self.gallery.track(id)).chain(here);
        anywhere.chain(nearby.filter_map(Track::person)).collect()
    }
}
