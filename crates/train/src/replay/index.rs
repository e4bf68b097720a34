//! The index against exact search, while tracks are added and expire and its graphs grow on another thread.

use super::meter::timed;
use crate::usage::resident_megabytes;
use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{Descriptor, Timestamp, TrackId};
use reidd_core::link::{BinaryHash, Entry, Index, LINKING_BREADTH};
use reidd_core::synthetic::Looks;
use serde::Serialize;
use std::ops::Range;
use std::time::Instant;

const VIEWS_OF_EACH: usize = 4;
/// On the index's clock. The benchmark does not wait for it.
const QUERIES_A_SECOND: f32 = 50.0;
const INSERTS_FOR_EACH_QUERY: usize = 20;

/// Times leave out waits for a core, except the one that says `wall`.
#[derive(Debug, Serialize)]
pub struct Figures {
    pub tracks: usize,
    pub way: Way,
    pub build_seconds: f64,
    /// With the vectors, which take 1 kB each.
    pub resident_megabytes: u64,
    pub recall_at_1: f32,
    pub median_milliseconds: f64,
    pub p99_milliseconds: f64,
    pub wall_p99_milliseconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// Scan every hash, as linking does while it has the time
    Scan,
    /// Scan the newest hashes and search graphs of the rest, as linking does when it has not
    Graphs,
}

struct Query {
    vector: Descriptor,
    live: Range<usize>,
    /// The similarity of what the index gave, and of the best that there was.
    found: f32,
    best: f32,
}

fn add(index: &mut Index, vectors: &mut Vec<Descriptor>, capacity: usize) {
    let number = vectors.len();
    // A person's views lie far apart in time.
    let vector = Looks::CONFUSABLE.of((number % capacity.div_ceil(VIEWS_OF_EACH)) as u64, number as u64);
    let hash = BinaryHash::new(vector.values());
    index.insert(Entry { track: Some(TrackId(number as u64)), ended: Timestamp(0), hash }, capacity);
    vectors.push(vector);
    index.expire(Timestamp(0), capacity);
}

pub fn run(tracks: usize, queries: usize, way: Way) -> Result<Figures> {
    let mut index = Index::default();
    let mut vectors = Vec::new();
    let mut build_seconds = 0.0;
    timed(&mut build_seconds, || {
        for _ in 0..tracks {
            add(&mut index, &mut vectors, tracks);
        }
    })?;
    if way == Way::Graphs {
        index.rely_on_graphs();
    }
    while let Some(rebuild) = index.take_rebuild() {
        index.finish_rebuild(timed(&mut build_seconds, || rebuild.run())?);
    }
    let resident_megabytes = resident_megabytes("self")?;

    let mut rng = StdRng::seed_from_u64(0);
    let mut asked = Vec::new();
    let mut times = Vec::new();
    let mut wall_times = Vec::new();
    let mut growing = None::<std::thread::JoinHandle<_>>;
    for query in 0..queries {
        for _ in 0..INSERTS_FOR_EACH_QUERY {
            add(&mut index, &mut vectors, tracks);
        }
        index.pass_time(Timestamp(0).plus(query as f32 / QUERIES_A_SECOND));
        if let Some(grown) = growing.take_if(|thread| thread.is_finished()) {
            index.finish_rebuild(grown.join().expect("the index grows"));
        }
        growing = growing.or_else(|| index.take_rebuild().map(|rebuild| std::thread::spawn(|| rebuild.run())));
        let vector =
            Looks::CONFUSABLE.of(rng.random_range(0..tracks.div_ceil(VIEWS_OF_EACH)) as u64, (1 << 40) + query as u64);
        let began = Instant::now();
        let mut seconds = 0.0;
        let found = timed(&mut seconds, || {
            let nearest = index.nearest(&BinaryHash::new(vector.values()), LINKING_BREADTH);
            nearest.iter().map(|track| vectors[track.0 as usize].similarity(&vector)).fold(f32::MIN, f32::max)
        })?;
        wall_times.push(began.elapsed().as_secs_f64());
        times.push(seconds);
        asked.push(Query { vector, live: vectors.len() - tracks..vectors.len(), found, best: f32::MIN });
    }
    // A few queries at a time stay in the cache.
    for asked in asked.chunks_mut(100) {
        for (number, vector) in vectors.iter().enumerate() {
            for query in asked.iter_mut().filter(|query| query.live.contains(&number)) {
                query.best = query.best.max(vector.similarity(&query.vector));
            }
        }
    }
    let milliseconds =
        |times: &mut [f64], percent| 1e3 * *times.select_nth_unstable_by(queries * percent / 100, f64::total_cmp).1;
    Ok(Figures {
        tracks,
        way,
        build_seconds,
        resident_megabytes,
        recall_at_1: asked.iter().filter(|query| query.found >= query.best).count() as f32 / queries as f32,
        median_milliseconds: milliseconds(&mut times, 50),
        p99_milliseconds: milliseconds(&mut times, 99),
        wall_p99_milliseconds: milliseconds(&mut wall_times, 99),
    })
}
