//! Market-1501's test people, as tracks in their true order in time. Cameras 1 to 5 share a clock; camera 6 does not.

use super::tally::{Score, Tally};
use crate::data::vectors::Vectors;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use reidd_core::domain::{Appearance, Counters, EventKind, Presence, Sighting};
use reidd_core::link::{Linker, Rules};
use reidd_core::track::MaxPool;
use reidd_vision::{Embedder, find_photos};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

const CAMERAS: usize = 5;
const FRAMES_A_SECOND: f32 = 25.0;
/// One person's images in one camera are one track until this many seconds pass without one.
const TRACK_BREAK: f32 = 10.0;

/// Each pair is the first half of the timeline, which the linker's constants were tuned on, and then the second.
#[derive(Debug, Serialize)]
pub struct Figures {
    pub tracks: usize,
    pub linker: [Score; 2],
    /// The nearest earlier track, over the cosine that makes the fewest errors in the first half.
    pub appearance_alone: [Score; 2],
    pub threshold: f32,
    pub share_of_errors_removed: [f32; 2],
    pub merges: u32,
    pub wrong_merges: u32,
}

/// Person, camera, sequence and frame, from `PPPP_cCsS_FFFFFF_NN.jpg`.
fn parse(path: &Path) -> Option<(i32, usize, u32, u32)> {
    let mut fields = path.file_name()?.to_str()?.split('_');
    let person = fields.next()?;
    let (camera, sequence) = fields.next()?.strip_prefix('c')?.split_once('s')?;
    Some((person.parse().ok()?, camera.parse().ok()?, sequence.parse().ok()?, fields.next()?.parse().ok()?))
}

/// The tracks in the order that they end, each with its person; and the time that halves the images.
fn read(folder: &Path, embedder: &Embedder) -> Result<(Vec<(i32, Sighting)>, f32)> {
    let named = find_photos(folder)?.into_iter().filter_map(|path| Some((parse(&path)?, path)));
    let mut lengths = BTreeMap::<_, u32>::new();
    let mut shots = Vec::new();
    for (name @ (person, camera, sequence, frame), path) in named {
        lengths.entry((camera, sequence)).and_modify(|last| *last = frame.max(*last)).or_insert(frame);
        let is_test = path.parent().is_some_and(|parent| parent.ends_with("bounding_box_test"));
        shots.extend((is_test && person > 0 && camera <= CAMERAS).then_some((name, path)));
    }
    ensure!(!shots.is_empty(), "{} has no bounding_box_test folder of Market-1501's images", folder.display());
    shots.sort();
    let seconds = |&(_, camera, sequence, frame): &(i32, usize, u32, u32)| {
        let earlier = lengths.range((camera, 0)..(camera, sequence)).map(|(_, &frames)| frames as f32);
        (earlier.sum::<f32>() + frame as f32) / FRAMES_A_SECOND
    };
    let paths: Vec<_> = shots.iter().map(|(_, path)| path).collect();
    let embedded = shots.iter().zip(Vectors { embedder, cache: None }.of(&paths)?);
    let seen: Vec<_> =
        embedded.map(|((name, _), vector)| (name.0, name.1, seconds(name), Appearance::new(vector, 1))).collect();
    let tracks =
        seen.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1) && b.2 - a.2 < TRACK_BREAK).zip(0..).map(|(track, number)| {
            let (person, camera, first, _) = &track[0];
            let pool = MaxPool::from_iter(track.iter().map(|shot| &shot.3));
            (
                *person,
                super::sighting(
                    *camera,
                    number,
                    [*first, track[track.len() - 1].2],
                    Presence::Ended,
                    pool.appearance(),
                ),
            )
        });
    let mut tracks: Vec<_> = tracks.collect();
    tracks.sort_by_key(|(_, track)| track.last.time);
    let mut times: Vec<_> = seen.iter().map(|shot| shot.2).collect();
    times.sort_by(f32::total_cmp);
    Ok((tracks, times[times.len() / 2]))
}

pub fn run(folder: &Path, embedder: &Embedder) -> Result<Figures> {
    let (tracks, middle) = read(folder, embedder)?;
    let mut met = HashSet::new();
    let returns: Vec<_> = tracks.iter().map(|(person, _)| !met.insert(person)).collect();
    let score = |links: &mut dyn Iterator<Item = Option<(f32, bool)>>| {
        let mut halves = [Tally::default(), Tally::default()];
        for (((_, track), &is_return), link) in tracks.iter().zip(&returns).zip(links) {
            halves[usize::from(track.last.time.seconds_since(Default::default()) >= middle)].add(is_return, link);
        }
        halves.map(|half| half.score())
    };

    let mut linker = Linker::new(Rules::new(CAMERAS, Vec::new()), Counters::default());
    let mut who = HashMap::new();
    let mut founders = HashMap::new();
    let mut merges = 0;
    let mut wrong_merges = 0;
    let linker = score(&mut tracks.iter().map(|&(person, ref track)| {
        who.extend(linker.observe(track.last.time, vec![track.clone()]).into_iter().map(|(_, id)| (id, person)));
        let mut link = None;
        for event in linker.take_events() {
            match event.kind {
                EventKind::PersonLinked { from, confidence, .. } => {
                    link = Some((confidence, who[&Some(from.track)] == person))
                }
                EventKind::PersonNew { subject, person } | EventKind::PersonCorrected { subject, person, .. } => {
                    founders.entry(person).or_insert(who[&Some(subject.track)]);
                }
                EventKind::PersonMerged { person, was, .. } => {
                    merges += 1;
                    wrong_merges += u32::from(founders[&person] != founders[&was]);
                }
                _ => {}
            }
        }
        link
    }));

    let nearest = (0..tracks.len()).into_par_iter().map(|index| {
        let (person, track) = &tracks[index];
        let alike = tracks[..index].iter().filter_map(|(other, earlier)| {
            Some((
                track.appearance.as_ref()?.descriptor.similarity(&earlier.appearance.as_ref()?.descriptor),
                other == person,
            ))
        });
        alike.max_by(|a, b| a.0.total_cmp(&b.0))
    });
    let nearest: Vec<_> = nearest.collect();
    let over = |threshold: f32| score(&mut nearest.iter().map(|link| link.filter(|link| link.0 >= threshold)));
    let threshold =
        (0..200).map(|step| step as f32 / 200.0).min_by_key(|&threshold| over(threshold)[0].errors()).unwrap_or(0.0);
    let appearance_alone = over(threshold);
    let share_of_errors_removed =
        [0, 1].map(|half| 1.0 - linker[half].errors() as f32 / appearance_alone[half].errors().max(1) as f32);
    Ok(Figures {
        tracks: tracks.len(),
        linker,
        appearance_alone,
        threshold,
        share_of_errors_removed,
        merges,
        wrong_merges,
    })
}
