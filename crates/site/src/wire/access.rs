//! Tokens, and the record of their use.

use super::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Right {
    /// Cameras, events, people, journeys and metrics
    View,
    /// Search by photo, track or description
    Search,
    /// Name, merge, split and hold
    Edit,
    /// Erase people
    Erase,
    /// Add to the watchlist, and remove from it
    Watch,
}

impl Right {
    pub const ALL: [Self; 5] = [Self::View, Self::Search, Self::Edit, Self::Erase, Self::Watch];
    /// Whoever has these is an administrator, and can make a token with any right.
    pub const ADMINISTRATOR: [Self; 4] = [Self::View, Self::Search, Self::Edit, Self::Erase];
}

/// The holder of a token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    pub name: String,
    pub rights: BTreeSet<Right>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    #[serde(flatten)]
    pub caller: Caller,
    /// Shown only this once.
    pub token: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditRecord {
    pub id: u64,
    pub time: Time,
    /// A token's name, or `local:USER` for a command.
    pub who: String,
    pub action: String,
    /// Ids, times and attributes; never a photo or a person's name.
    pub detail: String,
}
