//! The state of cameras, load, disk and sinks.

use reidd_core::domain::DownReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// What is wrong, in plain words. Empty when all is well.
    pub problems: Vec<String>,
    pub cameras: Vec<CameraHealth>,
    pub load: LoadHealth,
    pub disk: DiskHealth,
    pub sinks: Vec<SinkHealth>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<EdgeHealth>,
    /// Erasures on request since reidd started. When it changes, drop any copies of tracks and thumbnails.
    #[serde(default)]
    pub erasures: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CameraHealth {
    pub name: String,
    pub up: bool,
    /// Why it is down. Absent while it is up, or not yet tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<DownReason>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadHealth {
    /// The cameras are analysed less often than they need.
    pub overloaded: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DiskHealth {
    /// Whether events reach the disk before anybody sees them.
    pub durable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub free_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SinkHealth {
    pub name: String,
    /// False while it is being retried.
    pub up: bool,
    /// Events in the log that it has not yet come to.
    pub behind: u64,
    /// Since reidd started.
    pub delivered: u64,
    /// Events that were refused while a later one was taken, since reidd started.
    pub refused: u64,
    /// Such events that are still stored, and can be sent again.
    #[serde(default)]
    pub set_aside: u64,
    /// The last failure or refusal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// A machine that runs `reidd edge`. The counts are since the linker started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EdgeHealth {
    pub name: String,
    pub up: bool,
    pub overloaded: bool,
    /// How far its clock is ahead of the broker's. Its times are corrected by this.
    pub clock_offset_seconds: f64,
    pub bytes: u64,
    pub reports: u64,
    /// Reports that came more than two seconds after their frame.
    pub late: u64,
    /// Reports that came again, and changed nothing.
    pub redelivered: u64,
    /// Reports that its spool or the stream dropped.
    pub lost: u64,
}
