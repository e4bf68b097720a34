//! Failures that are the caller's doing. Find one in an `anyhow::Error` with `downcast_ref`.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    Invalid(String),
    Forbidden(String),
    NotFound(String),
    /// Well formed, but at odds with how things are.
    Conflict(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Invalid(why) | Self::Forbidden(why) | Self::NotFound(why) | Self::Conflict(why)) = self;
        out.write_str(why)
    }
}

impl std::error::Error for Refusal {}
