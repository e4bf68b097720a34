//! The edges that the linker knows: whose each camera is, and how far each edge's records have been stored.

use super::message::{Header, Position};
use super::skew::Skew;
use reidd_core::domain::Timestamp;
use reidd_site::wire::EdgeHealth;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// An edge unheard for this many seconds is away, and another may take its cameras' names.
pub const SILENCE: f32 = 4.0 * super::publisher::HEARTBEAT.as_secs_f32();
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
}

impl Member {
    pub fn is_present(&self, now: Timestamp) -> bool {
        !self.left && now.seconds_since(self.heard) < SILENCE
    }
}

impl Roster {
    /// Why the edge is refused, if it is.
    pub fn refusal(&self, header: &Header, now: Timestamp) -> Option<String> {
        let refuse = |why: String| Some(format!("edge {:?} is refused: {why}", header.name));
        if header.embedder != self.embedder {
            let (theirs, ours) = (&header.embedder, &self.embedder);
            return refuse(format!(
                "it has other weights ({theirs}) than the linker ({ours}); give both the same embedder"
            ));
        }
        let known = self.members.get(&header.id);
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
        let member = self.members.entry(header.id.clone()).or_default();
        (member.heard, member.left, member.recorded) = (now, header.leaving, header.recorded);
        member.name.clone_from(&header.name);
        member.health.overloaded = header.overloaded;
        let changed = std::mem::replace(&mut member.cameras, header.cameras.clone()) != header.cameras;
        for (_, other) in self.members.iter_mut().filter(|(id, _)| changed && **id != header.id) {
            other.cameras.retain(|(name, _)| header.cameras.iter().all(|(taken, _)| taken != name));
            other.up.retain(|name| other.cameras.iter().any(|(kept, _)| kept == name));
        }
        changed
    }
}
