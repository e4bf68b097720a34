//! Tokens, kept only as hashes, and the audit record.

use super::columns::{execute, first_row, number, rows};
use super::{Reader, Store};
use crate::clock::utc_now;
use anyhow::Result;
use reidd_core::domain::Timestamp;
use ring::digest::{SHA256, digest};
use rusqlite::{Connection, Row};

/// Of views of pictures, and again of everything else.
const MAX_AUDIT_RECORDS: i64 = 1_000_000;

pub struct TokenRow {
    pub name: String,
    /// JSON.
    pub rights: String,
}

#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub who: String,
    pub action: String,
    pub detail: String,
    /// It records the view of a thumbnail or a snapshot.
    pub picture: bool,
    pub utc: Timestamp,
}

pub struct AuditRow {
    pub id: u64,
    pub entry: AuditEntry,
}

impl AuditEntry {
    pub fn new(who: &str, action: &str, detail: impl Into<String>) -> Self {
        Self { who: who.to_owned(), action: action.to_owned(), detail: detail.into(), picture: false, utc: utc_now() }
    }

    pub(super) fn write(&self, database: &Connection) -> rusqlite::Result<()> {
        let row = (self.utc, &self.who, &self.action, &self.detail, self.picture);
        execute(database, "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", row)?;
        Ok(())
    }
}

fn token_row(row: &Row) -> rusqlite::Result<TokenRow> {
    Ok(TokenRow { name: row.get(0)?, rights: row.get(1)? })
}

impl Reader<'_> {
    pub fn tokens(self) -> Result<Vec<TokenRow>> {
        Ok(rows(self.database, "SELECT name, rights FROM token ORDER BY name", [], token_row)?)
    }

    pub fn token(self, secret: &str) -> Result<Option<TokenRow>> {
        let hash = digest(&SHA256, secret.as_bytes());
        Ok(first_row(self.database, "SELECT name, rights FROM token WHERE sha256 = ?", [hash.as_ref()], token_row)?)
    }

    /// Newest first.
    pub fn audit_records(self, before: u64, limit: usize) -> Result<Vec<AuditRow>> {
        let query = "SELECT id, utc, who, action, detail, picture FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?";
        Ok(rows(self.database, query, [before.try_into().unwrap_or(i64::MAX), limit as i64], |row| {
            let entry = AuditEntry {
                who: row.get(2)?,
                action: row.get(3)?,
                detail: row.get(4)?,
                picture: row.get(5)?,
                utc: row.get(1)?,
            };
            Ok(AuditRow { id: number(row, 0)?, entry })
        })?)
    }

    /// For each kind that is past its limit, the id of the newest record that must go.
    pub(super) fn surplus_audit_records(self) -> Result<Vec<(bool, i64)>> {
        let query = "SELECT picture, id FROM audit WHERE picture = ? ORDER BY id DESC LIMIT 1 OFFSET ?";
        let mut surplus = Vec::new();
        for picture in [false, true] {
            surplus.extend(first_row::<(bool, i64)>(self.database, query, (picture, MAX_AUDIT_RECORDS), |row| {
                row.try_into()
            })?);
        }
        Ok(surplus)
    }
}

impl Store {
    /// `audit` is `None` for the first token, which nobody asked for.
    pub(crate) fn add_token(
        &mut self,
        name: &str,
        rights: &str,
        secret: &str,
        audit: Option<AuditEntry>,
    ) -> Result<()> {
        let hash = digest(&SHA256, secret.as_bytes());
        self.transact(|database| {
            execute(database, "INSERT INTO token VALUES (?, ?, ?)", (name, hash.as_ref(), rights))?;
            if let Some(audit) = audit {
                audit.write(database)?;
            }
            Ok(())
        })
    }

    /// False if there was none.
    pub(crate) fn remove_token(&mut self, name: &str, audit: AuditEntry) -> Result<bool> {
        self.transact(|database| {
            let removed = execute(database, "DELETE FROM token WHERE name = ?", [name])? > 0;
            if removed {
                audit.write(database)?;
            }
            Ok(removed)
        })
    }
}
