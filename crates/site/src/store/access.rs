//! Tokens, kept only as hashes, and the audit record.

use super::Store;
use super::columns::{all, number, run};
use crate::wire::{AuditRecord, Caller, Time};
use anyhow::Result;
use reidd_core::domain::Timestamp;
use ring::digest::{SHA256, digest};
use rusqlite::Params;

const MAX_AUDIT_RECORDS: i64 = 1_000_000;

impl Store {
    fn callers(&self, clauses: &str, parameters: impl Params) -> Result<Vec<Caller>> {
        let query = format!("SELECT name, rights FROM token {clauses}");
        let rows: Vec<(String, String)> = all(&self.database, &query, parameters, |row| row.try_into())?;
        rows.into_iter().map(|(name, rights)| Ok(Caller { name, rights: serde_json::from_str(&rights)? })).collect()
    }

    pub fn tokens(&self) -> Result<Vec<Caller>> {
        self.callers("ORDER BY name", [])
    }

    pub fn holder(&self, token: &str) -> Result<Option<Caller>> {
        Ok(self.callers("WHERE sha256 = ?", [digest(&SHA256, token.as_bytes()).as_ref()])?.pop())
    }

    pub fn add_token(&mut self, Caller { name, rights }: &Caller, token: &str) -> Result<()> {
        let (hash, rights) = (digest(&SHA256, token.as_bytes()), serde_json::to_string(rights)?);
        run(&self.database, "INSERT INTO token VALUES (?, ?, ?)", (name, hash.as_ref(), rights))?;
        Ok(())
    }

    /// False if there was none.
    pub fn remove_token(&mut self, name: &str) -> Result<bool> {
        Ok(run(&self.database, "DELETE FROM token WHERE name = ?", [name])? > 0)
    }

    pub fn audit(&mut self, who: &str, action: &str, detail: &str) -> Result<()> {
        let (writing, utc) = (self.database.transaction()?, jiff::Timestamp::now().as_microsecond());
        run(&writing, "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?)", (utc, who, action, detail))?;
        run(&writing, "DELETE FROM audit WHERE id <= ?", [writing.last_insert_rowid() - MAX_AUDIT_RECORDS])?;
        Ok(writing.commit()?)
    }

    /// Newest first.
    pub fn audit_records(&self, before: u64, limit: usize) -> Result<Vec<AuditRecord>> {
        let query = "SELECT id, utc, who, action, detail FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?";
        Ok(all(&self.database, query, [before.try_into().unwrap_or(i64::MAX), limit as i64], |row| {
            let (id, time) = (number(row, 0)?, Time::new(Timestamp(row.get(1)?), 0));
            Ok(AuditRecord { id, time, who: row.get(2)?, action: row.get(3)?, detail: row.get(4)? })
        })?)
    }
}
