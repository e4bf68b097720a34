//! Who may do what, and the record of what they did.

use super::{Refusal, Site};
use crate::wire::{AuditRecord, Caller, NewToken, Right};
use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use std::collections::BTreeSet;

const TOKEN_FILE: &str = "token";
const FIRST_HOLDER: &str = "admin";
const MAX_TOKENS: usize = 1000;
const MAX_NAME_BYTES: usize = 200;

pub fn require(caller: &Caller, rights: &[Right]) -> Result<(), Refusal> {
    rights.iter().find(|right| !caller.rights.contains(right)).map_or(Ok(()), |missing| {
        Err(Refusal::Forbidden(format!(
            "the token {:?} lacks the right to {}",
            caller.name,
            format!("{missing:?}").to_lowercase()
        )))
    })
}

pub(super) fn check_name(name: &str) -> Result<(), Refusal> {
    let sound = !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES && !name.chars().any(char::is_control);
    sound.then_some(()).ok_or_else(|| {
        Refusal::Invalid(format!("a name needs 1 to {MAX_NAME_BYTES} bytes, with no control characters"))
    })
}

fn secret() -> String {
    // The prefix keeps it from looking like a command's option, and lets scanners of secrets find it.
    format!("reidd_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

impl Site {
    pub fn authenticate(&self, token: &str) -> Result<Option<Caller>> {
        self.store().holder(token)
    }

    /// If the site has no token at all, makes an administrator's, writes it to the state folder, and returns it.
    pub fn make_first_token(&self) -> Result<Option<String>> {
        let (mut store, token) = (self.store(), secret());
        if !store.tokens()?.is_empty() {
            return Ok(None);
        }
        // The file comes first: a crash in between then leaves no token that nobody knows.
        self.folder()
            .iter()
            .try_for_each(|folder| folder.write(TOKEN_FILE, &format!("{token}\n")))
            .context("cannot write the first token")?;
        store.add_token(&Caller { name: FIRST_HOLDER.to_owned(), rights: Right::ALL.into() }, &token)?;
        Ok(Some(token))
    }

    pub fn tokens(&self, caller: &Caller) -> Result<Vec<Caller>> {
        require(caller, &Right::ALL)?;
        self.store().tokens()
    }

    pub fn add_token(&self, caller: &Caller, name: &str, rights: BTreeSet<Right>) -> Result<NewToken> {
        require(caller, &Right::ALL)?;
        check_name(name)?;
        ensure!(
            !name.starts_with("local:"),
            Refusal::Invalid("names that start with local: are kept for commands".to_owned())
        );
        ensure!(!rights.is_empty(), Refusal::Invalid("a token needs at least one right".to_owned()));
        let mut store = self.store();
        let tokens = store.tokens()?;
        ensure!(
            tokens.iter().all(|token| token.name != name),
            Refusal::Conflict(format!("there is a token {name:?} already"))
        );
        ensure!(tokens.len() < MAX_TOKENS, Refusal::Conflict(format!("the limit is {MAX_TOKENS} tokens; revoke one")));
        let new = NewToken { caller: Caller { name: name.to_owned(), rights }, token: secret() };
        store.audit(&caller.name, "add token", &serde_json::to_string(&new.caller)?)?;
        store.add_token(&new.caller, &new.token)?;
        Ok(new)
    }

    pub fn revoke_token(&self, caller: &Caller, name: &str) -> Result<()> {
        require(caller, &Right::ALL)?;
        ensure!(self.store().remove_token(name)?, Refusal::NotFound(format!("there is no token {name:?}")));
        self.audit(caller, "revoke token", name)
    }

    pub(super) fn audit(&self, caller: &Caller, action: &str, detail: &str) -> Result<()> {
        self.store().audit(&caller.name, action, detail).context("cannot write the audit record")
    }

    /// Newest first, from just below the id `before`.
    pub fn audit_records(&self, caller: &Caller, before: Option<u64>, limit: usize) -> Result<Vec<AuditRecord>> {
        require(caller, &Right::ALL)?;
        self.store().audit_records(before.unwrap_or(u64::MAX), super::search::checked_limit(limit)?)
    }
}
