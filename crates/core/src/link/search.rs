//! Finds the tracks worth comparing with one: by their codes first, and then exactly.

use super::code::Code;
use super::gallery::Track;
use super::linker::Linker;
use crate::domain::{PersonId, TrackId, dot};
use std::collections::BTreeSet;

/// The tracks that the index gives for exact scoring.
pub const LINKING_BREADTH: usize = 24;
/// The candidates from the whole site, and again from the last tracks to end nearby.
const SHORTLIST: usize = 8;
/// The last tracks to end in the same camera are always candidates: place may speak for them where looks do not.
const JUST_ENDED: usize = 6;

impl Linker {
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
