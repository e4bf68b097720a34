//! What other programs read: the JSON of events, health and the API's replies.

mod access;
mod event;
mod health;
mod map;
mod people;
mod photo;
mod totals;
mod watches;

pub use access::{AuditRecord, Caller, NewToken, Right};
pub(crate) use event::four_places;
pub use event::{About, Body, Event, GapReason, Time, likely_attributes};
pub use health::{CameraHealth, DiskHealth, EdgeHealth, Health, LoadHealth, SinkHealth};
pub use map::{MapCamera, Route, SiteMap};
pub use people::{
    Erased, Erasure, Journey, Likeness, LiveBox, Match, Person, PersonRef, Scope, Search, Suggestion, TrackSummary,
};
pub use photo::{PhotoBox, PhotoPeople, PhotoPerson};
pub use totals::{CameraToday, Counted, LineToday, Moment, Period, Today, Total, TotalKind, TotalsQuery, ZoneToday};
pub use watches::{Alert, Enrolment, PhotoFile, Watch};
