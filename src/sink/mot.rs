//! `--mot-out`: MOTChallenge files. Ids are final only at the end, so until then the boxes wait in a temporary file.

use crate::domain::{CameraId, Detection, Event, Identities, PersonId, Rect, Timestamp, TrackId, TrackKey, UNIT};
use crate::track::Trace;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

const STEADYING: f32 = 0.6;
const STEADYING_SECONDS: f32 = 0.5;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seen {
    key: TrackKey,
    time: Timestamp,
    frame: u64,
    /// In source pixels.
    found: Detection,
}

pub struct MotFiles {
    folder: PathBuf,
    files: BTreeMap<CameraId, PathBuf>,
    spool: BufWriter<File>,
    splits: HashMap<TrackKey, (Timestamp, TrackKey)>,
    tracks: HashMap<TrackKey, TrackId>,
    identities: Identities,
}

impl MotFiles {
    pub fn create(folder: &Path) -> Result<Self> {
        let spool = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        let spool = BufWriter::new(spool.with_context(|| format!("cannot write to {}", folder.display()))?);
        Ok(Self {
            folder: folder.to_owned(),
            files: BTreeMap::new(),
            spool,
            splits: HashMap::new(),
            tracks: HashMap::new(),
            identities: Identities::default(),
        })
    }

    pub fn add_camera(&mut self, camera: CameraId, name: &str) -> Result<()> {
        let path = self.folder.join(crate::config::file_stem(name) + ".txt");
        if self.files.insert(camera, path.clone()).is_none() {
            File::create(&path).with_context(|| format!("cannot write to {}", path.display()))?;
        }
        Ok(())
    }

    /// `size` is the frame's `[height, width]`.
    pub fn trace(&mut self, frame: u64, size: [usize; 2], traces: &[Trace]) -> Result<()> {
        for &trace in traces {
            match trace {
                Trace::Seen(key, time, found) => {
                    let found = Detection { rect: found.rect.mapped(UNIT, Rect::of_size(size)), ..found };
                    serde_json::to_writer(&mut self.spool, &Seen { key, time, frame, found })
                        .with_context(|| format!("cannot write to {}", self.folder.display()))?;
                }
                Trace::Split { from, to, after } => drop(self.splits.insert(from, (after, to))),
            }
        }
        Ok(())
    }

    pub fn identify(&mut self, tracks: &[(TrackKey, Option<TrackId>)], events: &[Event]) {
        self.tracks.extend(tracks.iter().filter_map(|&(key, id)| Some((key, id?))));
        events.iter().for_each(|event| self.identities.apply(&event.happening));
    }

    pub fn finish(mut self) -> Result<()> {
        self.write().with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    fn write(&mut self) -> Result<()> {
        self.spool.rewind()?;
        let mut tracks = BTreeMap::<TrackKey, Vec<Seen>>::new();
        for seen in serde_json::Deserializer::from_reader(BufReader::new(self.spool.get_ref())).into_iter::<Seen>() {
            let mut seen = seen?;
            while let Some(&(_, to)) = self.splits.get(&seen.key).filter(|(after, _)| seen.time > *after) {
                seen.key = to;
            }
            tracks.entry(seen.key).or_default().push(seen);
        }
        let mut rows = BTreeMap::<CameraId, BTreeMap<(u64, PersonId), Detection>>::new();
        for (key, track) in tracks {
            // A track that was never confirmed has no id.
            if let Some(person) = self.tracks.get(&key).and_then(|&track| self.identities.person(track)) {
                rows.entry(key.camera)
                    .or_default()
                    .extend(every_frame(&steadied(&track)).map(|(frame, found)| ((frame, person), found)));
            }
        }
        for (camera, rows) in rows {
            let mut out = BufWriter::new(File::create(&self.files[&camera])?);
            for ((frame, PersonId(person)), Detection { rect: Rect { x, y, w, h }, score }) in rows {
                writeln!(out, "{frame},{person},{x:.1},{y:.1},{w:.1},{h:.1},{score:.3},-1,-1,-1")?;
            }
            out.flush()?;
        }
        Ok(())
    }
}

/// Pulls each box towards the path between its neighbours, which takes out most of the detector's jitter.
fn steadied(track: &[Seen]) -> Vec<Seen> {
    let mut steady = track.to_vec();
    for (seen, around) in steady.iter_mut().skip(1).zip(track.windows(3)) {
        if around[2].time.seconds_since(around[0].time) < STEADYING_SECONDS {
            seen.found.rect = seen.found.rect.towards(between(around[0], around[2], seen.frame), STEADYING);
        }
    }
    steady
}

fn between(from: Seen, to: Seen, frame: u64) -> Rect {
    from.found.rect.towards(to.found.rect, (frame - from.frame) as f32 / (to.frame - from.frame) as f32)
}

/// Fills in the frames between detections.
fn every_frame(track: &[Seen]) -> impl Iterator<Item = (u64, Detection)> {
    let filled = track.windows(2).flat_map(|pair| {
        let (from, to) = (pair[0], pair[1]);
        (from.frame..to.frame).map(move |frame| (frame, Detection { rect: between(from, to, frame), ..from.found }))
    });
    filled.chain(track.last().map(|last| (last.frame, last.found)))
}
