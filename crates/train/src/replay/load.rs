//! A large, busy site of made-up people: what the linker costs, and whether its confidence stays honest.

use super::meter::timed;
use super::sighting;
use super::synthetic::view;
use super::tally::{Score, Tally};
use crate::usage::resident_megabytes;
use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{
    Appearance, Counters, EventKind, PersonId, Presence, Sighting, Timestamp, TrackId, add_scaled,
};
use reidd_core::link::{Linker, Rules, Track, Verdict};
use serde::Serialize;
use std::collections::{HashMap, HashSet};

/// A track's sightings: seconds after its start, and its crops by then.
const SIGHTINGS: [(f32, u32); 4] = [(0.3, 0), (0.9, 3), (3.0, 6), (6.0, 9)];
/// The length of one crop's own noise, beside its track's unit vector.
const CROP_NOISE: f32 = 0.5;
/// Each visit passes this many cameras in a row, this many seconds apart.
const CAMERAS_IN_A_VISIT: usize = 4;
const WALK_SECONDS: std::ops::Range<f32> = 12.0..20.0;
/// The share of visits that are by somebody already in the gallery.
const RETURNING: f64 = 0.2;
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

/// Each track's person, camera and start. Visits that began earlier are under way at the start.
fn visits(load: Load) -> Vec<(u64, usize, f32)> {
    let (mut rng, mut tracks) = (StdRng::seed_from_u64(0), Vec::new());
    let (lead, seconds) = (CAMERAS_IN_A_VISIT as f32 * WALK_SECONDS.end, load.seconds as f32);
    for visit in 0..((lead + seconds) * load.tracks_a_second as f32) as u64 / CAMERAS_IN_A_VISIT as u64 {
        let people = u64::from(load.people);
        let person = if rng.random_bool(RETURNING) && visit < people { visit * 7919 % people } else { people + visit };
        let (entrance, mut start) = (rng.random_range(0..load.cameras as usize), rng.random_range(-lead..seconds));
        for step in 0..CAMERAS_IN_A_VISIT {
            tracks.extend((0.0..seconds).contains(&start).then_some((
                person,
                (entrance + step) % load.cameras as usize,
                start,
            )));
            start += rng.random_range(WALK_SECONDS);
        }
    }
    tracks
}

fn seen(person: u64, camera: usize, number: u64, start: f32, stage: usize) -> Sighting {
    let (age, crops) = SIGHTINGS[stage];
    let presence = if stage + 1 == SIGHTINGS.len() { Presence::Ended } else { Presence::Visible };
    let appearance = (crops > 0).then(|| {
        let (mut values, noise) = (view(person, number).values().to_vec(), (1 << 40) + 4 * number + stage as u64);
        add_scaled(&mut values, CROP_NOISE / (crops as f32).sqrt(), view(noise, noise).values());
        Appearance::new(values.into(), crops)
    });
    sighting(camera, number, [start, start + age], presence, appearance)
}

pub fn run(load: Load) -> Result<Figures> {
    let people = u64::from(load.people);
    let counters = Counters { seq: 0, track: people, person: people };
    let mut linker = Linker::new(Rules::new(load.cameras as usize, Vec::new()), counters);
    let stored = (0..people).map(|person| {
        let start = HISTORY * (person as f32 / people as f32 - 1.1);
        let track = seen(person, (person % u64::from(load.cameras)) as usize, person, start, SIGHTINGS.len() - 1);
        Track::new(TrackId(person), track, Some(Verdict { person: PersonId(person), seq: 0, pinned: false }))
    });
    let (stored, [mut restore_seconds, mut linking, mut indexing]) = (stored.collect::<Vec<_>>(), [0.0; 3]);
    timed(&mut restore_seconds, || linker.restore(Timestamp(0), None, stored.into_iter()))?;
    while let Some(rebuild) = linker.take_rebuild() {
        linker.finish_rebuild(rebuild.run());
    }

    let tracks = visits(load);
    let stages = |track: usize| (0..SIGHTINGS.len()).map(move |stage| (track, stage));
    let mut order: Vec<_> = (0..tracks.len()).flat_map(stages).collect();
    order.sort_by_key(|&(track, stage)| Timestamp(0).plus(tracks[track].2 + SIGHTINGS[stage].0));
    let (mut who, mut met, mut halves) = (HashMap::new(), HashSet::new(), <[Tally; 2]>::default());
    for (track, stage) in order {
        let (person, camera, start) = tracks[track];
        let sighting = seen(person, camera, people + track as u64, start, stage);
        let ids = timed(&mut linking, || linker.observe(sighting.last.time, vec![sighting]))?;
        who.extend(ids.into_iter().filter_map(|(_, id)| Some((id?, person))));
        let link = linker.take_events().into_iter().find_map(|event| match event.kind {
            EventKind::PersonLinked { from, confidence, .. } => {
                Some((confidence, who.get(&from.track).copied().unwrap_or(from.track.0) == person))
            }
            _ => None,
        });
        if stage == 1 {
            let is_return = !met.insert(person) || person < people;
            halves[usize::from(2.0 * start >= load.seconds as f32)].add(is_return, link);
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
