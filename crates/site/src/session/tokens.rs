//! Tokens, and the audit record.

use super::{Session, check_name};
use crate::store::AuditEntry;
use crate::wire::{AuditRecord, Caller, NewToken, Right};
use crate::{Refusal, Site, queries};
use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use std::collections::BTreeSet;
use std::path::PathBuf;

const TOKEN_FILE: &str = "token";
const FIRST_HOLDER: &str = "admin";
const MAX_TOKENS: usize = 1000;

fn new_secret() -> String {
    // The prefix keeps it from looking like a command's option, and lets scanners of secrets find it.
    format!("reidd_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

impl Site {
    /// The file with the first token, unless that was removed or left out of a copy.
    pub fn token_file(&self) -> Option<PathBuf> {
        self.folder().map(|folder| folder.path.join(TOKEN_FILE)).filter(|path| path.exists())
    }

    /// If the site has no token at all, makes an administrator's, writes it to the state folder, and returns it.
    pub fn make_first_token(&self) -> Result<Option<String>> {
        self.0.writer.call(|writer| {
            if !writer.store.reader().tokens()?.is_empty() {
                return Ok(None);
            }
            let secret = new_secret();
            // The file comes first: a crash in between then leaves no token that nobody knows.
            if let Some(folder) = &writer.store.folder {
                folder.write(TOKEN_FILE, &format!("{secret}\n")).context("cannot write the first token")?;
            }
            writer.store.add_token(FIRST_HOLDER, &serde_json::to_string(&Right::ALL)?, &secret, None)?;
            Ok(Some(secret))
        })
    }
}

impl Session {
    pub fn tokens(&self) -> Result<Vec<Caller>> {
        self.require_administrator()?;
        self.read(queries::tokens)
    }

    pub fn add_token(&self, name: String, rights: BTreeSet<Right>) -> Result<NewToken> {
        self.require_administrator()?;
        check_name(&name)?;
        let reserved = "names that start with local: are kept for commands";
        ensure!(!name.starts_with("local:"), Refusal::Invalid(reserved.to_owned()));
        ensure!(!rights.is_empty(), Refusal::Invalid("a token needs at least one right".to_owned()));
        self.write(move |writer, who| {
            let tokens = writer.store.reader().tokens()?;
            let is_free = tokens.iter().all(|token| token.name != name);
            ensure!(is_free, Refusal::Conflict(format!("there is a token {name:?} already")));
            let full = format!("the limit is {MAX_TOKENS} tokens; revoke one");
            ensure!(tokens.len() < MAX_TOKENS, Refusal::Conflict(full));

            let caller = Caller { name, rights };
            let token = new_secret();
            let audit = AuditEntry::new(who, "add token", serde_json::to_string(&caller)?);
            writer.store.add_token(&caller.name, &serde_json::to_string(&caller.rights)?, &token, Some(audit))?;
            Ok(NewToken { caller, token })
        })
    }

    pub fn revoke_token(&self, name: String) -> Result<()> {
        self.require_administrator()?;
        self.site.0.pictures.lock().revoke(&name);
        self.write(move |writer, who| {
            let removed = writer.store.remove_token(&name, AuditEntry::new(who, "revoke token", &name))?;
            ensure!(removed, Refusal::NotFound(format!("there is no token {name:?}")));
            Ok(())
        })
    }

    /// Newest first, from just below the id `before`.
    pub fn audit_records(&self, before: Option<u64>, limit: usize) -> Result<Vec<AuditRecord>> {
        self.require_administrator()?;
        self.read(|reader| queries::audit_records(reader, before, limit))
    }
}
