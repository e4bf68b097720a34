//! The values that pass between the stages, the tracker, the linker, and zones and lines. There is no I/O, thread or clock here.

pub mod domain;
pub mod link;
pub mod report;
pub mod status;
pub mod synthetic;
pub mod track;
pub mod zones;
