//! What other programs read: the JSON of events and health, and its schema.

mod event;
mod health;

pub use event::{About, Body, Event, GapReason, Time, likely_attributes};
pub use health::{CameraHealth, DiskHealth, Health, LoadHealth, SinkHealth};
