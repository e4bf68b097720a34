//! A large, busy site of made-up people: what the linker costs, and whether its confidence stays honest.

use super::meter::timed;
use super::tally::{Score, Tally};
use crate::usage::resident_megabytes;
use anyhow::Result;
use reidd_core::domain::{Counters, EventKind, PersonId, Timestamp, TrackId};
use reidd_core::link::{Linker, Rules, Track, Verdict};
use reidd_core::synthetic::Crowd;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

const TRACK_SECONDS: f32 = 6.0;
/// The seconds before the start over which the gallery was filled.
const HISTORY: f32 = 3600.0;

#[derive(clap::Args, Clone, Copy, Debug, Serialize)]
pub struct Load {
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(4..=10_000))]
    pub cameras: u32,
    /// In the gallery at the start
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..=200_000))]
    pub people: u32,
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=2000))]
    pub tracks_a_second: u32,
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(10..=3600))]
    pub seconds: u32,
}

#[derive(Debug, Serialize)]
pub struct Figures {
    #[serde(flatten)]
    pub load: Load,
    pub restore_seconds: f64,
    /// Of one core: the linker's own thread, and the growing of its index.
    pub linking_share: f64,
    pub indexing_share: f64,
    pub resident_megabytes: u64,
    pub learned_kilobytes: usize,
    /// Of the first answers, in each half of the time. It starts with nothing learned.
    pub links: [Score; 2],
}

pub fn run(load: Load) -> Result<Figures> {
    let people = u64::from(load.people);
    let counters = Counters { seq: 0, track: people, person: people };
    let mut linker = Linker::new(Rules::new(load.cameras as usize, Vec::new()), counters);
    let mut crowd =
        Crowd::new(0, load.cameras as usize, TRACK_SECONDS).with_tracks_a_second(load.tracks_a_second as f32);
    let mut stored = Vec::new();
    for person in 0..people {
        let start = Timestamp(0).plus(HISTORY * (person as f32 / people as f32 - 1.1));
        let verdict = Verdict { person: PersonId(person), seq: 0, pinned: false };
        stored.push(Track::new(TrackId(person), crowd.meet(person, start).sighting(), Some(verdict)));
    }
    let mut restore_seconds = 0.0;
    timed(&mut restore_seconds, || linker.restore(Timestamp(0), None, stored.into_iter()))?;
    while let Some(rebuild) = linker.take_rebuild() {
        linker.finish_rebuild(rebuild.run());
    }

    let mut linking = 0.0;
    let mut indexing = 0.0;
    let mut who: HashMap<TrackId, u64> = (0..people).map(|person| (TrackId(person), person)).collect();
    let mut met: HashSet<u64> = (0..people).collect();
    let mut halves = <[Tally; 2]>::default();
    let middle = Timestamp(0).plus(load.seconds as f32 / 2.0);
    let end = Timestamp(0).plus(load.seconds as f32);
    crowd.begin(Timestamp(0));
    while let Some(glimpse) = crowd.glimpse(end) {
        let person = glimpse.person;
        let sighting = glimpse.sighting();
        let ids = timed(&mut linking, || linker.observe(sighting.last.time, vec![sighting]))?;
        who.extend(ids.into_iter().filter_map(|(_, id)| Some((id?, person))));
        let link = linker.take_events().into_iter().find_map(|event| match event.kind {
            EventKind::PersonLinked { from, confidence, .. } => Some((confidence, who[&from.track] == person)),
            _ => None,
        });
        if glimpse.has_first_crops() {
            let is_return = !met.insert(person);
            halves[usize::from(glimpse.start >= middle)].add(is_return, link);
        }
        if let Some(rebuild) = linker.take_rebuild() {
            linker.finish_rebuild(timed(&mut indexing, || rebuild.run())?);
        }
    }
    Ok(Figures {
        load,
        restore_seconds,
        linking_share: linking / f64::from(load.seconds),
        indexing_share: indexing / f64::from(load.seconds),
        resident_megabytes: resident_megabytes("self")?,
        learned_kilobytes: serde_json::to_vec(&linker.learned())?.len() / 1024,
        links: halves.map(|half| half.score()),
    })
}
