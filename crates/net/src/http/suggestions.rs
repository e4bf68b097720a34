//! Where the linker disagrees with an operator.

use super::bodies::{Id, Nothing, within_range};
use super::operations::{Call, Operations};
use super::people::usual_limit;
use anyhow::Result;
use axum::Json;
use reidd_core::domain::PersonId;
use reidd_site::MAX_RESULTS;
use reidd_site::wire::{Person, Suggestion};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn add(operations: &mut Operations) {
    operations.add("GET /api/v1/suggestions", "What the linker would change but for an operator's word", suggestions);
    operations.add("POST /api/v1/suggestions/{id}/accept", "Make the merge or the move", accept_suggestion);
    operations.add("DELETE /api/v1/suggestions/{id}", "Dismiss a suggestion for good", dismiss_suggestion);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SuggestionsQuery {
    /// Only those about this person.
    person: Option<PersonId>,
    #[serde(default = "usual_limit")]
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    limit: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Accepting {
    /// The `version` of its `from` as it was shown. If it has changed, the answer is 409.
    version: Option<u64>,
    /// The same, of its `to`.
    to_version: Option<u64>,
}

fn suggestions(Call { session, query, .. }: Call<Nothing, SuggestionsQuery>) -> Result<Json<Vec<Suggestion>>> {
    let person = query.person.map(|person| within_range(person.0).map(PersonId)).transpose()?;
    session.suggestions(person, query.limit).map(Json)
}

fn accept_suggestion(Call { session, path, body, .. }: Call<Id, Nothing, Json<Accepting>>) -> Result<Json<Person>> {
    session.accept_suggestion(path.id, [body.version, body.to_version]).map(Json)
}

fn dismiss_suggestion(Call { session, path, .. }: Call<Id>) -> Result<()> {
    session.dismiss_suggestion(path.id)
}
