//! `--mot-out`: MOTChallenge files. Ids are final only at the end, so until then the boxes wait in a temporary file.

use anyhow::{Context, Result};
use reidd_core::domain::{CameraId, Detection, Event, Identities, PersonId, Rect, TrackId, TrackKey};
use reidd_core::track::{Observation, Trace, every_frame};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

/// Escapes what would let a camera's name leave a folder, and the escape itself so that no two names collide.
pub fn file_stem(name: &str) -> String {
    name.replace("%2", "%252").replace('/', "%2F")
}

pub struct MotFiles {
    folder: PathBuf,
    files: BTreeMap<CameraId, PathBuf>,
    last_frames: HashMap<CameraId, u64>,
    /// Each trace, after the number and the size of its frame.
    spool: BufWriter<File>,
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
            last_frames: HashMap::new(),
            spool,
            tracks: HashMap::new(),
            identities: Identities::default(),
        })
    }

    pub fn add_camera(&mut self, camera: CameraId, name: &str) -> Result<()> {
        let path = self.folder.join(file_stem(name) + ".txt");
        if self.files.insert(camera, path.clone()).is_none() {
            File::create(&path).with_context(|| format!("cannot write to {}", path.display()))?;
        }
        Ok(())
    }

    /// `size` is the frame's `[height, width]`.
    pub fn trace(&mut self, camera: CameraId, frame: u64, size: [usize; 2], traces: &[Trace]) -> Result<()> {
        self.last_frames.insert(camera, frame);
        let write = |trace| serde_json::to_writer(&mut self.spool, &(frame, size, trace));
        traces.iter().try_for_each(write).with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    pub fn identify(&mut self, tracks: &[(TrackKey, Option<TrackId>)], events: &[Event]) {
        self.tracks.extend(tracks.iter().filter_map(|&(key, id)| Some((key, id?))));
        for event in events.iter() {
            self.identities.apply(&event.kind);
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write().with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    fn write(&mut self) -> Result<()> {
        self.spool.rewind()?;
        let mut tracks = BTreeMap::<TrackKey, Vec<Observation>>::new();
        for spooled in serde_json::Deserializer::from_reader(BufReader::new(self.spool.get_ref())).into_iter() {
            match spooled? {
                (frame, size, Trace::Seen(key, time, found)) => {
                    tracks.entry(key).or_default().push(Observation { time, frame, size, found });
                }
                (.., Trace::Swap { tracks: [a, b], after }) => {
                    let tails = [a, b].map(|key| {
                        let track = tracks.entry(key).or_default();
                        track.split_off(track.partition_point(|seen| seen.time <= after))
                    });
                    for (key, tail) in [b, a].into_iter().zip(tails) {
                        tracks.entry(key).or_default().extend(tail);
                    }
                }
            }
        }
        let mut people = BTreeMap::<(CameraId, PersonId), Vec<_>>::new();
        for (key, track) in tracks {
            // A track that was never confirmed has no id.
            if let Some(person) = self.tracks.get(&key).and_then(|&track| self.identities.person(track)) {
                people.entry((key.camera, person)).or_default().push(track);
            }
        }
        let mut rows = BTreeMap::<CameraId, BTreeMap<(u64, PersonId), Detection>>::new();
        for ((camera, person), tracks) in people {
            let boxes = every_frame(&tracks, self.last_frames[&camera]);
            rows.entry(camera).or_default().extend(boxes.map(|(frame, found)| ((frame, person), found)));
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
