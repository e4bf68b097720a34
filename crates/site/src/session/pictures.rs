//! Thumbnails and snapshots: who may see which, and the record that they did.

use super::Session;
use crate::store::AuditEntry;
use crate::wire::Right;
use crate::{Refusal, queries};
use anyhow::{Result, ensure};
use reidd_core::domain::{Thumbnail, TrackId};
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

/// One record stands for a token's views of one picture or camera during this time. A live wall asks five times a second.
const RECORD_INTERVAL: Duration = Duration::from_secs(60);
const MAX_RECENT_VIEWS: usize = 10_000;
/// For each token, the latest tracks that its searches found.
const MAX_FOUND_TRACKS: usize = 10_000;

/// What has been shown to whom since reidd started, by the token's name.
#[derive(Default)]
pub struct PictureAccess {
    found: HashMap<String, VecDeque<TrackId>>,
    /// When each token's view of each picture was last recorded.
    recorded: HashMap<(String, String), Instant>,
}

impl PictureAccess {
    pub(super) fn allow(&mut self, token: &str, tracks: impl Iterator<Item = TrackId>) {
        let found = self.found.entry(token.to_owned()).or_default();
        found.extend(tracks);
        found.drain(..found.len().saturating_sub(MAX_FOUND_TRACKS));
    }

    /// A later token may be given the same name.
    pub(super) fn revoke(&mut self, token: &str) {
        self.found.remove(token);
        self.recorded.retain(|(name, _), _| name != token);
    }

    fn has_found(&self, token: &str, track: TrackId) -> bool {
        self.found.get(token).is_some_and(|found| found.contains(&track))
    }

    fn is_recorded(&self, view: &(String, String)) -> bool {
        self.recorded.get(view).is_some_and(|at| at.elapsed() < RECORD_INTERVAL)
    }

    fn note_recorded(&mut self, view: (String, String)) {
        // Forgetting only makes for more records.
        if self.recorded.len() >= MAX_RECENT_VIEWS {
            self.recorded.clear();
        }
        self.recorded.insert(view, Instant::now());
    }
}

impl Session {
    /// One who may search but not view gets only those that their own searches found.
    pub fn thumbnail(&self, id: TrackId) -> Result<Thumbnail> {
        if self.require(Right::View).is_err() {
            self.require(Right::Search)?;
            let is_found = self.site.0.pictures.lock().has_found(&self.caller.name, id);
            let why = format!("the token {:?} may see only the thumbnails that its searches found", self.caller.name);
            ensure!(is_found, Refusal::Forbidden(why));
        }
        let track = self.read(|reader| queries::stored_track(reader, id))?;
        let thumbnail = track.thumbnail.ok_or_else(|| Refusal::NotFound(format!("track {} has no thumbnail", id.0)))?;
        let detail = match track.verdict {
            Some(verdict) => format!("track {}, of person {}", id.0, verdict.person.0),
            None => format!("track {}", id.0),
        };
        self.audit_picture("thumbnail", detail)?;
        Ok(thumbnail)
    }

    /// A camera's latest analysed frame, as a JPEG.
    pub fn snapshot(&self, name: &str, max_width: usize) -> Result<Vec<u8>> {
        let site = self.view()?;
        let camera = site.cameras().into_iter().find(|camera| camera.name == name);
        let camera = camera.ok_or_else(|| Refusal::NotFound(format!("there is no camera {name:?}")))?;
        let jpeg = site.camera_status().and_then(|status| status.snapshot(camera.id, max_width));
        let jpeg =
            jpeg.ok_or_else(|| Refusal::Conflict(format!("camera {name:?} is down, or is read by another process")))?;
        self.audit_picture("snapshot", format!("camera {name}"))?;
        Ok(jpeg)
    }

    pub(super) fn audit_picture(&self, action: &str, detail: String) -> Result<()> {
        let view = (self.caller.name.clone(), detail.clone());
        if self.site.0.pictures.lock().is_recorded(&view) {
            return Ok(());
        }
        let entry = AuditEntry { picture: true, ..AuditEntry::new(&self.caller.name, action, detail) };
        self.site.0.writer.call(|writer| writer.audit(entry))?;
        self.site.0.pictures.lock().note_recorded(view);
        Ok(())
    }
}
