//! An edge's records until the linker has them: files that are appended to, and deleted whole.

use super::message::{PROTOCOL, Position, Record, RecordBody, after_protocol};
use anyhow::{Context, Result};
use log::warn;
use reidd_core::domain::Timestamp;
use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const FOLDER: &str = "spool";
/// A file is one message, so this is well under the broker's default limit of 1 MB.
const FILE_BYTES: u64 = 256 << 10;
const FILE_AGE: Duration = Duration::from_secs(60);
/// A broker syncs what it has acknowledged within two minutes, unless it was told otherwise.
const BROKER_SYNC: Duration = Duration::from_secs(150);

struct SpoolFile {
    path: PathBuf,
    bytes: u64,
    made: SystemTime,
    /// Of its last record, once it has been read to be sent.
    last: Position,
}

pub struct Spool {
    folder: PathBuf,
    /// Those that the broker has and the linker may not, oldest first, with when each was sent.
    sent: VecDeque<(SpoolFile, Instant)>,
    /// Those that follow, oldest first.
    files: VecDeque<SpoolFile>,
    /// The last file, while it may grow.
    open: Option<File>,
    /// Of all files, and of those that were sent.
    bytes: u64,
    sent_bytes: u64,
    max_bytes: u64,
    /// Whether the last loss has been logged.
    losing: bool,
}

/// The whole records of a file. A crash may have cut the last one short.
fn whole_records(file: &[u8]) -> (Vec<Record>, &[u8]) {
    let body = after_protocol(file).unwrap_or_default();
    let mut records = Vec::new();
    let mut rest = body;
    while let Ok((record, after)) = postcard::take_from_bytes(rest) {
        records.push(record);
        rest = after;
    }
    (records, &body[..body.len() - rest.len()])
}

fn file_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

impl Spool {
    pub fn open(state: &Path, max_bytes: u64) -> Result<Self> {
        let folder = state.join(FOLDER);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let mut files = VecDeque::new();
        for path in file_paths(&folder)? {
            let metadata = path.metadata()?;
            files.push_back(SpoolFile {
                path,
                bytes: metadata.len(),
                made: metadata.modified()?,
                last: Position::default(),
            });
        }
        let bytes = files.iter().map(|spooled| spooled.bytes).sum();
        Ok(Self { folder, sent: VecDeque::new(), files, open: None, bytes, sent_bytes: 0, max_bytes, losing: false })
    }

    /// The run of the newest file, or 0.
    pub fn last_run(&self) -> u64 {
        self.files
            .back()
            .and_then(|spooled| spooled.path.file_name()?.to_str()?.split('-').next()?.parse().ok())
            .unwrap_or(0)
    }

    /// Whether a file has filled while waiting.
    pub fn is_behind(&self) -> bool {
        self.files.len() > 1
    }

    pub fn is_full(&self) -> bool {
        // Files that were sent give way when room is needed.
        self.bytes - self.sent_bytes + 2 * FILE_BYTES > self.max_bytes
    }

    /// Past the bound, or on a full disk, the oldest records make room.
    pub fn push(&mut self, record: &Record) -> Result<()> {
        let bytes = postcard::to_stdvec(record)?;
        while let Err(error) = self.append(record, &bytes) {
            self.open = None;
            if !self.make_room(&error.to_string()) {
                break;
            }
        }
        while self.bytes > self.max_bytes && self.make_room("it has reached its bound") {}
        Ok(())
    }

    fn append(&mut self, record: &Record, bytes: &[u8]) -> io::Result<()> {
        let has_room =
            |spooled: &SpoolFile| spooled.bytes < FILE_BYTES && spooled.made.elapsed().is_ok_and(|age| age < FILE_AGE);
        if self.open.is_none() || !self.files.back().is_some_and(has_room) {
            // It is about to wait, so it should outlast a power cut.
            if let Some(full) = self.open.take() {
                full.sync_data()?;
            }
            let path = self.folder.join(format!("{:010}-{:015}", record.position.run, record.position.number));
            let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
            self.files.push_back(SpoolFile { path, bytes: 0, made: SystemTime::now(), last: Position::default() });
            file.write_all(&[PROTOCOL])?;
            self.open = Some(file);
        }
        if let (Some(file), Some(spooled)) = (&mut self.open, self.files.back_mut()) {
            file.write_all(bytes)?;
            spooled.bytes += bytes.len() as u64;
            self.bytes += bytes.len() as u64;
        }
        Ok(())
    }

    /// False if there is no file left to remove.
    fn make_room(&mut self, why: &str) -> bool {
        self.drop_oldest_sent() || self.lose_oldest(why)
    }

    fn lose_oldest(&mut self, why: &str) -> bool {
        if !self.losing {
            self.losing = true;
            warn!("the spool is losing its oldest sightings: {why}");
        }
        let Some(spooled) = self.files.pop_front() else { return false };
        if self.files.is_empty() {
            self.open = None;
        }
        self.delete(spooled);
        true
    }

    fn drop_oldest_sent(&mut self) -> bool {
        let Some((spooled, _)) = self.sent.pop_front() else { return false };
        self.sent_bytes -= spooled.bytes;
        self.delete(spooled);
        true
    }

    fn delete(&mut self, spooled: SpoolFile) {
        self.bytes -= spooled.bytes;
        // `reidd forget` may have taken it already.
        let _ = fs::remove_file(spooled.path);
    }

    pub fn expire(&mut self, retention: Duration) {
        let is_expired = |spooled: &SpoolFile| spooled.made.elapsed().is_ok_and(|age| age > retention);
        while self.sent.front().is_some_and(|(spooled, _)| is_expired(spooled)) {
            self.drop_oldest_sent();
        }
        while self.files.front().is_some_and(is_expired) {
            self.lose_oldest("they are past retention");
        }
    }

    /// The oldest file that has not been sent, which then grows no more, and its encoded records.
    pub fn next_to_send(&mut self) -> Option<(PathBuf, Vec<u8>)> {
        if self.files.len() == 1 {
            self.open = None;
        }
        let spooled = self.files.front_mut()?;
        let bytes = fs::read(&spooled.path).unwrap_or_default();
        let (records, encoded) = whole_records(&bytes);
        spooled.last = records.last().map(|record| record.position).unwrap_or_default();
        Some((spooled.path.clone(), encoded.to_vec()))
    }

    /// The broker has acknowledged the file.
    pub fn mark_sent(&mut self, path: &Path) {
        if let Some(spooled) = self.files.pop_front_if(|spooled| spooled.path == path) {
            self.sent_bytes += spooled.bytes;
            self.sent.push_back((spooled, Instant::now()));
        }
        self.losing &= !self.files.is_empty();
    }

    /// Call it when the broker has shown that it has run without a break since they were sent.
    pub fn drop_synced(&mut self) {
        while self.sent.front().is_some_and(|(_, sent)| sent.elapsed() > BROKER_SYNC) {
            self.drop_oldest_sent();
        }
    }

    /// The linker has stored everything up to `stored`.
    pub fn confirm(&mut self, stored: Position) {
        while self.sent.front().is_some_and(|(spooled, _)| spooled.last <= stored) {
            self.drop_oldest_sent();
        }
    }

    pub fn drop_sent(&mut self) {
        while self.drop_oldest_sent() {}
    }

    /// Has the files that the linker has not confirmed sent again.
    pub fn rewind(&mut self) {
        while let Some((spooled, _)) = self.sent.pop_back() {
            self.files.push_front(spooled);
        }
        self.sent_bytes = 0;
    }
}

/// Takes the vectors out of what is spooled, for an edge whose embedder has changed.
pub fn drop_vectors(state: &Path) -> Result<()> {
    for path in file_paths(&state.join(FOLDER))? {
        let mut bytes = vec![PROTOCOL];
        let made = path.metadata()?.modified()?;
        for mut record in whole_records(&fs::read(&path)?).0 {
            if let RecordBody::Tracks { sightings, .. } = &mut record.body {
                for sighting in sightings.iter_mut() {
                    sighting.appearance = None;
                }
            }
            bytes = postcard::to_extend(&record, bytes)?;
        }
        let mut file = tempfile::NamedTempFile::new_in(state)?;
        file.write_all(&bytes)?;
        file.as_file().set_modified(made)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
    }
    Ok(())
}

pub fn holds_spool(state: &Path) -> bool {
    state.join(FOLDER).is_dir()
}

/// Deletes each file that has a sighting of `camera`, or of any, within `times`. Returns the sightings in those files.
pub fn forget_spooled(
    state: &Path,
    times: RangeInclusive<Timestamp>,
    camera: Option<&str>,
    dry_run: bool,
) -> Result<usize> {
    let paths =
        file_paths(&state.join(FOLDER)).with_context(|| format!("cannot read the spool in {}", state.display()))?;
    let mut forgotten = 0;
    for path in paths {
        // The edge may have delivered it meanwhile.
        let (records, _) = whole_records(&fs::read(&path).unwrap_or_default());
        let mut count = 0;
        let mut is_selected = false;
        for record in &records {
            let RecordBody::Tracks { sightings, .. } = &record.body else { continue };
            count += sightings.len();
            is_selected |= camera.is_none_or(|camera| camera == record.camera)
                && sightings.iter().any(|seen| seen.last.time >= *times.start() && seen.first.time <= *times.end());
        }
        if is_selected {
            forgotten += count;
            if !dry_run {
                fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
            }
        }
    }
    Ok(forgotten)
}
