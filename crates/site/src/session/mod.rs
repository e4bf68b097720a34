//! What the holder of a token may do. Each method checks its right, and audits what the manual says is audited.

mod editing;
mod people;
mod pictures;
mod search;
mod tokens;
mod totals;
mod watches;

pub use editing::Reassignment;
pub use pictures::PictureAccess;

use crate::store::{AuditEntry, Reader};
use crate::wire::{Caller, Right};
use crate::writer::Writer;
use crate::{Refusal, Site};
use anyhow::{Context, Result};

pub const MAX_RESULTS: usize = 1000;
const MAX_NAME_BYTES: usize = 200;

pub struct Session {
    site: Site,
    caller: Caller,
}

pub(crate) fn checked_limit(limit: usize) -> Result<usize, Refusal> {
    if (1..=MAX_RESULTS).contains(&limit) {
        Ok(limit)
    } else {
        Err(Refusal::Invalid(format!("the limit must be from 1 to {MAX_RESULTS}")))
    }
}

fn check_name(name: &str) -> Result<(), Refusal> {
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.chars().any(char::is_control) {
        return Err(Refusal::Invalid(format!("a name needs 1 to {MAX_NAME_BYTES} bytes, with no control characters")));
    }
    Ok(())
}

impl Session {
    pub(crate) fn new(site: Site, caller: Caller) -> Self {
        Self { site, caller }
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The site, for one who may view it.
    pub fn view(&self) -> Result<&Site, Refusal> {
        self.require(Right::View)?;
        Ok(&self.site)
    }

    fn require(&self, right: Right) -> Result<(), Refusal> {
        if self.caller.rights.contains(&right) {
            return Ok(());
        }
        let right = format!("{right:?}").to_lowercase();
        Err(Refusal::Forbidden(format!("the token {:?} lacks the right to {right}", self.caller.name)))
    }

    fn require_administrator(&self) -> Result<(), Refusal> {
        Right::ADMINISTRATOR.into_iter().try_for_each(|right| self.require(right))
    }

    fn read<T>(&self, queries: impl FnOnce(Reader) -> Result<T>) -> Result<T> {
        self.site.0.shared.readers.read(queries)
    }

    /// `command` is also given the caller's name.
    fn write<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Writer, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let who = self.caller.name.clone();
        self.site.0.writer.call(move |writer| command(writer, &who))
    }

    fn audit(&self, action: &str, detail: String) -> Result<()> {
        let entry = AuditEntry::new(&self.caller.name, action, detail);
        self.site.0.writer.call(|writer| writer.audit(entry)).context("cannot write the audit record")
    }
}
