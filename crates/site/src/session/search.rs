//! Finding people by a photo, a track or a description.

use super::{Session, checked_limit};
use crate::search_index::Query;
use crate::store::Reader;
use crate::wire::{Likeness, Match, PhotoPeople, Right, Search};
use crate::{Refusal, queries};
use anyhow::{Result, ensure};
use reidd_core::domain::{ATTRIBUTES, Descriptor, TrackId};
use reidd_core::link::BinaryHash;
use std::cmp::Ordering;
use std::collections::HashSet;

/// Tracks looked at for each person asked for: the best tracks are often all of a few people.
const TRACKS_PER_RESULT: usize = 10;
const MIN_SHORTLIST: usize = 500;

/// Their places in `ATTRIBUTES`, in order.
fn attribute_places(names: &[String]) -> Result<Vec<usize>, Refusal> {
    let mut places = Vec::new();
    for name in names {
        let unknown = || Refusal::Invalid(format!("{name:?} is not an attribute; they are {}", ATTRIBUTES.join(", ")));
        places.push(ATTRIBUTES.iter().position(|known| known == name).ok_or_else(unknown)?);
    }
    places.sort_unstable();
    places.dedup();
    Ok(places)
}

/// For the audit record.
fn describe(search: &Search, attributes: &[usize]) -> Result<String> {
    let mut terms = match search.likeness {
        Some(Likeness::Photo(..)) => vec!["a photo".to_owned()],
        Some(Likeness::Track(track)) => vec![format!("track {}", track.0)],
        None => Vec::new(),
    };
    terms.extend(attributes.iter().map(|&place| ATTRIBUTES[place].to_owned()));
    Ok(format!("by {}, in {}", terms.join(", "), serde_json::to_string(&search.scope)?))
}

/// Of two with one score, the newer comes first.
fn best_first((a_score, a_track): &(f32, TrackId), (b_score, b_track): &(f32, TrackId)) -> Ordering {
    b_score.total_cmp(a_score).then(b_track.cmp(a_track))
}

impl Session {
    /// Best first, each person once.
    pub fn search(&self, search: &Search) -> Result<Vec<Match>> {
        self.require(Right::Search)?;
        let limit = checked_limit(search.limit)?;
        let span = self.read(|reader| queries::span(reader, &search.scope))?;
        let attributes = attribute_places(&search.attributes)?;
        let nothing = || Refusal::Invalid("give a photo, a track or attributes to search by".to_owned());
        ensure!(search.likeness.is_some() || !attributes.is_empty(), nothing());
        let vector = search.likeness.as_ref().map(|likeness| self.vector(likeness)).transpose()?;
        self.audit("search", describe(search, &attributes)?)?;

        let now = self.read(|reader| reader.checkpoint())?.now;
        let code = vector.as_ref().map(|vector| BinaryHash::new(vector.values()));
        let mut shortlist = self.site.0.shared.index.score(&Query { now, span, code, attributes: &attributes });
        let length = MIN_SHORTLIST.max(limit * TRACKS_PER_RESULT);
        if shortlist.len() > length {
            shortlist.select_nth_unstable_by(length, best_first);
            shortlist.truncate(length);
        }
        let matches = self.read(|reader| rank(reader, shortlist, vector.as_ref(), limit))?;
        let shown = matches.iter().flat_map(|found| [found.visit.track, found.person.cover.track]);
        self.site.0.pictures.lock().allow(&self.caller.name, shown);
        Ok(matches)
    }

    /// It reads nothing of the site, so it is not audited.
    pub fn people_in_photo(&self, file: &[u8]) -> Result<PhotoPeople> {
        self.require(Right::Search)?;
        self.site.0.embedder.people_in_photo(file)
    }

    fn vector(&self, likeness: &Likeness) -> Result<Descriptor> {
        match *likeness {
            Likeness::Photo(ref file, person) => self.site.0.embedder.embed_photo(file, person),
            Likeness::Track(id) => {
                let track = self.read(|reader| queries::stored_track(reader, id))?;
                let blank = || Refusal::Conflict(format!("track {} has no vector of the present embedder", id.0));
                Ok(track.sighting.appearance.ok_or_else(blank)?.descriptor)
            }
        }
    }
}

/// With a `vector`, it first replaces each rough score by the cosine.
fn rank(
    reader: Reader,
    mut shortlist: Vec<(f32, TrackId)>,
    vector: Option<&Descriptor>,
    limit: usize,
) -> Result<Vec<Match>> {
    if let Some(vector) = vector {
        for (score, track) in &mut shortlist {
            let appearance = reader.track(*track)?.and_then(|track| track.sighting.appearance);
            *score = appearance.map_or(-1.0, |appearance| appearance.descriptor.similarity(vector));
        }
    }
    shortlist.sort_by(best_first);

    let mut matches = Vec::new();
    let mut matched = HashSet::new();
    for (score, track) in shortlist {
        if matches.len() == limit {
            break;
        }
        if let Some(person) = reader.owner(track)?
            && matched.insert(person)
        {
            let visit = queries::track_summary(reader, track)?;
            matches.push(Match { person: queries::person(reader, person)?, score: score.min(1.0), visit });
        }
    }
    Ok(matches)
}
