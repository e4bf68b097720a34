//! The edges that the linker knows: whose each camera is, and how far each edge's records have been stored.

use super::message::{Header, Instance, Position, Record, RecordBody};
use super::skew::Skew;
use anyhow::{Context, Result};
use reidd_core::domain::Timestamp;
use reidd_site::wire::EdgeHealth;
use reidd_site::{EventLog, Log};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// An edge unheard for this many seconds is away, and another may take its cameras' names.
pub const SILENCE: f32 = 4.0 * super::publisher::HEARTBEAT.as_secs_f32();
/// Each member is stored under this and its id.
const NOTE_PREFIX: &str = "edge:";
const SESSIONS_NOTE: &str = "sessions";
const MAX_EDGES: usize = 2000;
const MAX_CAMERAS: usize = 10_000;

/// Stored in the same commit as the records that it counts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub cameras: Vec<(String, Option<String>)>,
    /// The cameras that it last said were up.
    pub up: BTreeSet<String>,
    pub recorded: bool,
    pub left: bool,
    /// Reported as away, with its cameras.
    pub silent: bool,
    pub stored: Position,
    /// Tells its present run's tracks from those of every other run.
    pub session: u64,
    pub heard: Timestamp,
    /// The latest of its processes that was heard.
    #[serde(default)]
    pub instance: Option<Instance>,
    #[serde(skip)]
    pub skew: Skew,
    #[serde(skip)]
    pub health: EdgeHealth,
}

#[derive(Default)]
pub struct Roster {
    /// By id.
    pub members: BTreeMap<String, Member>,
    /// The fingerprint that edges must have.
    pub embedder: String,
    /// The last number given to an edge's run.
    sessions: u64,
    /// Members that have changed since the last commit.
    changed: BTreeSet<String>,
}

impl Member {
    pub fn is_present(&self, now: Timestamp) -> bool {
        !self.left && now.seconds_since(self.heard) < SILENCE
    }

    fn health(&self, now: Timestamp) -> EdgeHealth {
        EdgeHealth {
            name: self.name.clone(),
            up: self.is_present(now),
            clock_offset_seconds: (self.skew.offset as f64 / 1e3).round() / -1e3,
            ..self.health.clone()
        }
    }
}

impl Roster {
    pub fn new(embedder: String) -> Self {
        Self { embedder, ..Self::default() }
    }

    /// Takes up where the last linker left off.
    pub fn load(log: &EventLog, embedder: String, now: Timestamp) -> Result<Self> {
        let mut roster = Self::new(embedder);
        roster.sessions = log.note(SESSIONS_NOTE).and_then(|text| text.parse().ok()).unwrap_or(0);
        for (id, json) in log.notes_under(NOTE_PREFIX) {
            let mut member: Member =
                serde_json::from_str(&json).context("an edge's record is damaged in site.sqlite")?;
            if !member.left && !member.silent {
                // It has had no way to be heard.
                member.heard = now;
            }
            roster.members.insert(id, member);
        }
        Ok(roster)
    }

    /// What has changed since the last call, as the site's notes.
    pub fn take_notes(&mut self) -> Result<Vec<(String, String)>> {
        let mut notes = vec![(SESSIONS_NOTE.to_owned(), self.sessions.to_string())];
        for id in std::mem::take(&mut self.changed) {
            let json = self.members.get(&id).map(serde_json::to_string).transpose()?;
            notes.push((format!("{NOTE_PREFIX}{id}"), json.unwrap_or_default()));
        }
        Ok(notes)
    }

    /// Why the edge is refused, if it is. A header `is_live` unless it came through the stream, where it may have waited.
    pub fn refusal(&self, header: &Header, is_live: bool, now: Timestamp) -> Option<String> {
        let refuse = |why: String| Some(format!("edge {:?} is refused: {why}", header.name));
        if header.embedder != self.embedder {
            let theirs = &header.embedder;
            let ours = &self.embedder;
            return refuse(format!(
                "it has other weights ({theirs}) than the linker ({ours}); give both the same embedder"
            ));
        }
        let known = self.members.get(&header.id);
        if let Some(member) = known
            && let (Some(latest), Some(this)) = (member.instance, header.instance)
            && this != latest
            && (this.run == latest.run || is_live && this.run < latest.run)
        {
            return refuse(format!(
                "its state folder is a copy of edge {:?}'s; delete the file edge and the folder spool in it",
                member.name
            ));
        }
        if known.is_some_and(|member| {
            member.is_present(now) && (&member.cameras, member.recorded) == (&header.cameras, header.recorded)
        }) {
            return None;
        }
        let names: BTreeSet<_> = header.cameras.iter().map(|(name, _)| name).collect();
        let others = self.members.iter().filter(|(id, _)| **id != header.id).map(|(_, member)| member);
        for other in others.clone().filter(|member| member.is_present(now)) {
            if let Some((name, _)) = other.cameras.iter().find(|(name, _)| names.contains(name)) {
                return refuse(format!(
                    "the camera name {name:?} is taken by edge {:?}; rename one of them",
                    other.name
                ));
            }
            if other.recorded != header.recorded {
                return refuse(format!(
                    "only one of it and edge {:?} plays files, and files have their own times",
                    other.name
                ));
            }
        }
        let cameras = names.len() + others.clone().map(|member| member.cameras.len()).sum::<usize>();
        if others.count() >= MAX_EDGES || cameras > MAX_CAMERAS {
            return refuse(format!("the limits are {MAX_EDGES} edges and {MAX_CAMERAS} cameras"));
        }
        None
    }

    /// Takes an edge that is not refused. True if the site's cameras have changed.
    pub fn admit(&mut self, header: &Header, now: Timestamp) -> bool {
        let is_new = !self.members.contains_key(&header.id);
        let member = self.members.entry(header.id.clone()).or_default();
        if is_new || member.left != header.leaving || member.recorded != header.recorded {
            self.changed.insert(header.id.clone());
        }
        if header.instance.is_some_and(|this| member.instance.is_none_or(|latest| this.run > latest.run)) {
            member.instance = header.instance;
            self.changed.insert(header.id.clone());
        }
        member.heard = now;
        member.left = header.leaving;
        member.recorded = header.recorded;
        member.name.clone_from(&header.name);
        member.health.overloaded = header.overloaded;
        if member.cameras == header.cameras {
            return false;
        }
        member.cameras.clone_from(&header.cameras);
        for (_, other) in self.members.iter_mut().filter(|(id, _)| **id != header.id) {
            other.cameras.retain(|(name, _)| header.cameras.iter().all(|(taken, _)| taken != name));
            other.up.retain(|name| other.cameras.iter().any(|(kept, _)| kept == name));
        }
        self.changed.extend(self.members.keys().cloned());
        true
    }

    /// Counts a record as stored, and returns its edge. `None` if it has been stored before.
    pub fn advance(&mut self, id: &str, record: &Record) -> Option<&mut Member> {
        let member = self.members.get_mut(id)?;
        if record.position <= member.stored {
            member.health.redelivered += 1;
            return None;
        }
        let Position { run, number } = record.position;
        if run > member.stored.run {
            self.sessions += 1;
            member.session = self.sessions;
            member.stored = Position { run, number: 0 };
        }
        member.health.lost += number.saturating_sub(member.stored.number + 1);
        member.health.reports += 1;
        member.stored = record.position;
        match record.body {
            RecordBody::Up => {
                member.up.insert(record.camera.clone());
            }
            RecordBody::Down(..) => {
                member.up.remove(&record.camera);
            }
            RecordBody::Tracks { .. } | RecordBody::Layout(_) | RecordBody::Passages(_) => {}
        }
        self.changed.insert(id.to_owned());
        Some(member)
    }

    /// Returns the edges that have just fallen silent, or come back. While the broker is away none can be heard, and
    /// until the stream is caught up with, a silence may only be a backlog.
    pub fn roll_call(&mut self, now: Timestamp, connected: bool, caught_up: bool) -> Vec<&Member> {
        let mut changed = Vec::new();
        for (id, member) in &mut self.members {
            if !connected && !member.silent && !member.left {
                member.heard = now;
            }
            let silent = now.seconds_since(member.heard) >= SILENCE && !member.left;
            if silent != member.silent && (caught_up || !silent) {
                member.silent = silent;
                self.changed.insert(id.clone());
                changed.push(&*member);
            }
        }
        changed
    }

    /// Forgets the edges that have not been heard for so many seconds. True if there were any.
    pub fn remove_unheard(&mut self, now: Timestamp, seconds: f32) -> bool {
        let before = self.members.len();
        let unheard = self.members.extract_if(.., |_, member| now.seconds_since(member.heard) > seconds);
        self.changed.extend(unheard.map(|(id, _)| id));
        self.members.len() < before
    }

    /// An edge whose cameras have all gone to others is not shown.
    fn shown(&self) -> impl Iterator<Item = &Member> {
        self.members.values().filter(|member| !member.cameras.is_empty())
    }

    pub fn health(&self, now: Timestamp) -> Vec<EdgeHealth> {
        self.shown().map(|member| member.health(now)).collect()
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.shown().filter(|member| member.silent).map(|member| format!("edge {:?} is silent", member.name))
    }
}
