//! Tokens and the audit record.

use super::bodies::{MAX_INTEGER, Nothing};
use super::operations::{Call, Operations};
use anyhow::Result;
use axum::Json;
use reidd_site::MAX_RESULTS;
use reidd_site::wire::{AuditRecord, Caller, NewToken};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn add(operations: &mut Operations) {
    operations.add("GET /api/v1/me", "This token's name and rights", me);
    operations.add("GET /api/v1/tokens", "Every token's name and rights", tokens);
    operations.add("POST /api/v1/tokens", "Make a token", add_token);
    operations.add("DELETE /api/v1/tokens", "Revoke a token", revoke_token);
    operations.add("GET /api/v1/audit", "Who viewed, searched, changed or erased what, newest first", audit);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Holder {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Page {
    /// Only records with a lower id.
    before: Option<u64>,
    /// 100 by default.
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    limit: Option<usize>,
}

fn me(Call { session, .. }: Call) -> Result<Json<Caller>> {
    Ok(Json(session.caller().clone()))
}

fn tokens(Call { session, .. }: Call) -> Result<Json<Vec<Caller>>> {
    session.tokens().map(Json)
}

fn add_token(Call { session, body: Json(new), .. }: Call<Nothing, Nothing, Json<Caller>>) -> Result<Json<NewToken>> {
    session.add_token(new.name, new.rights).map(Json)
}

fn revoke_token(Call { session, query, .. }: Call<Nothing, Holder>) -> Result<()> {
    session.revoke_token(query.name)
}

fn audit(Call { session, query, .. }: Call<Nothing, Page>) -> Result<Json<Vec<AuditRecord>>> {
    session.audit_records(query.before.map(|id| id.min(MAX_INTEGER)), query.limit.unwrap_or(100)).map(Json)
}
