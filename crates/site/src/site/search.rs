//! Finding people by a photo, a track or a description.

use super::people::{no_track, span};
use super::{POISONED, Refusal, Site, require};
use crate::wire::{Caller, Likeness, Match, Right, Search};
use anyhow::{Result, ensure};
use reidd_core::domain::{ATTRIBUTES, Descriptor};
use reidd_core::link::Code;

pub const MAX_RESULTS: usize = 1000;
/// Tracks looked at for each person asked for: the best tracks are often all of a few people.
const TRACKS_FOR_EACH: usize = 10;
const LEAST_TRACKS: usize = 500;

/// Turns an image file into a vector of the embedder with the given fingerprint.
pub type PhotoReader = Box<dyn Fn(&[u8], &str) -> Result<Descriptor> + Send + Sync>;

pub(super) fn checked_limit(limit: usize) -> Result<usize, Refusal> {
    (1..=MAX_RESULTS)
        .contains(&limit)
        .then_some(limit)
        .ok_or_else(|| Refusal::Invalid(format!("the limit must be from 1 to {MAX_RESULTS}")))
}

fn attribute(name: &String) -> Result<usize, Refusal> {
    let unknown = || Refusal::Invalid(format!("{name:?} is not an attribute; they are {}", ATTRIBUTES.join(", ")));
    ATTRIBUTES.iter().position(|known| known == name).ok_or_else(unknown)
}

impl Site {
    fn vector(&self, likeness: &Likeness) -> Result<Descriptor> {
        match *likeness {
            Likeness::Photo(ref file) => (self.0.photos)(file, &self.embedder()),
            Likeness::Track(track) => {
                let look = self.store().track(track)?.ok_or_else(|| no_track(track))?.sighting.appearance;
                let blank = || Refusal::Conflict(format!("track {} has no vector of the present embedder", track.0));
                Ok(look.ok_or_else(blank)?.descriptor)
            }
        }
    }

    /// Best first, each person once.
    pub fn search(
        &self,
        caller: &Caller,
        Search { likeness, attributes, scope, limit }: &Search,
    ) -> Result<Vec<Match>> {
        require(caller, &[Right::Search])?;
        let (limit, span) = (checked_limit(*limit)?, span(&self.store(), scope)?);
        let mut wanted = attributes.iter().map(attribute).collect::<Result<Vec<_>, _>>()?;
        wanted.sort_unstable();
        wanted.dedup();
        let nothing = || Refusal::Invalid("give a photo, a track or attributes to search by".to_owned());
        ensure!(likeness.is_some() || !wanted.is_empty(), nothing());
        let vector = likeness.as_ref().map(|likeness| self.vector(likeness)).transpose()?;
        let code = vector.as_ref().map(|vector| Code::new(vector.values()));

        let by = likeness.iter().map(|likeness| match likeness {
            Likeness::Photo(_) => "a photo".to_owned(),
            Likeness::Track(track) => format!("track {}", track.0),
        });
        let by: Vec<_> = by.chain(wanted.iter().map(|&index| ATTRIBUTES[index].to_owned())).collect();
        self.audit(caller, "search", &format!("by {}, in {}", by.join(", "), serde_json::to_string(scope)?))?;

        let now = self.store().mark.now;
        let mut scored = self.0.catalogue.read().expect(POISONED).score(now, span, code.as_ref(), &wanted);
        let best_first = |a: &(f32, _), b: &(f32, _)| b.0.total_cmp(&a.0).then(Ord::cmp(&b.1, &a.1));
        let shortlist = LEAST_TRACKS.max(limit * TRACKS_FOR_EACH);
        if scored.len() > shortlist {
            scored.select_nth_unstable_by(shortlist, best_first);
            scored.truncate(shortlist);
        }
        for (score, track) in &mut scored {
            let Some(vector) = &vector else { break };
            let look = self.store().track(*track)?.and_then(|track| track.sighting.appearance);
            *score = look.map_or(-1.0, |look| look.descriptor.similarity(vector));
        }
        scored.sort_by(best_first);

        let mut matches: Vec<Match> = Vec::new();
        for (score, track) in scored {
            let store = self.store();
            let Some(person) = store.owner(track)?.filter(|&id| matches.iter().all(|found| found.person.person != id))
            else {
                continue;
            };
            let found = store.person(person)?.zip(store.visit(track)?);
            matches.extend(found.map(|(person, visit)| Match { person, score: score.min(1.0), visit }));
            if matches.len() == limit {
                break;
            }
        }
        Ok(matches)
    }
}
