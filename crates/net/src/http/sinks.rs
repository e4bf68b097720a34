//! The sinks.

use super::bodies::Nothing;
use super::operations::{Call, Operations};
use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

pub fn add(operations: &mut Operations) {
    operations.add("POST /api/v1/sinks/resend", "Send the events that a sink set aside again", resend);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SinkName {
    name: String,
}

fn resend(Call { session, query, .. }: Call<Nothing, SinkName>) -> Result<()> {
    session.resend(query.name)
}
