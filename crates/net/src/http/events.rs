//! The event log as server-sent events.

use super::error::{ApiError, blocking};
use super::operations::{Operations, query};
use super::router::bearer;
use anyhow::{Result, ensure};
use axum::Extension;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::{StreamExt, stream};
use reidd_site::wire::{Body, Caller, Event};
use reidd_site::{Log, Lookup, Refusal, Site};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::convert::Infallible;
use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_STREAMS: usize = 64;
const EVENTS_PER_READ: usize = 256;
/// How soon a quiet stream notices that its token was revoked, or its client has gone.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// Proxies close a stream that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    /// Start after this `seq`; 0 gives all that is kept. `Last-Event-ID` overrides it.
    after: Option<u64>,
    /// Without either, start this many events before the end.
    #[serde(default)]
    recent: u64,
    /// Only these types, with commas between them.
    types: Option<String>,
}

pub fn add(operations: &mut Operations) {
    let mut parameters = operations.parameters::<Start>("query");
    parameters.push(json!({ "name": "Last-Event-ID", "in": "header", "schema": { "type": "integer", "minimum": 0 } }));
    let data = json!({ "type": "string", "contentMediaType": "application/json", "contentSchema": operations.schemas.subschema_for::<Event>() });
    let operation = json!({
        "operationId": "events",
        "summary": "Events as they happen, each with its seq as its id",
        "parameters": parameters,
        "responses": { "200": {
            "description": "Server-sent events, without end",
            "content": { "text/event-stream": { "schema": { "type": "object", "properties": { "data": data } } } },
        } },
    });
    operations.add_described(
        "GET",
        "/api/v1/events",
        operation,
        get(events).layer(Extension(Arc::new(Semaphore::new(MAX_STREAMS)))),
    );
}

/// Reads the log only when the client can take more, so a slow one costs no memory and misses nothing.
struct EventStream {
    site: Site,
    token: String,
    cursor: u64,
    types: Option<Vec<String>>,
    spoke: Instant,
    _permit: OwnedSemaphorePermit,
}

impl EventStream {
    fn read(mut self) -> Result<(String, Self)> {
        let mut events = self.site.log().after(self.cursor, EVENTS_PER_READ, READ_TIMEOUT)?;
        self.site.add_names(&mut events)?;
        let mut text = String::new();
        ensure!(self.site.authenticate(&self.token)?.is_some(), Refusal::Forbidden("revoked".to_owned()));
        for event in events {
            self.cursor = event.seq;
            if self.types.as_ref().is_none_or(|types| types.iter().any(|kind| kind == event.body.kind())) {
                write!(text, "id: {}\ndata: {}\n\n", event.seq, serde_json::to_string(&event)?)?;
            }
        }
        if text.is_empty() && self.spoke.elapsed() > KEEP_ALIVE {
            text = resume_point(self.cursor);
        }
        if !text.is_empty() {
            self.spoke = Instant::now();
        }
        Ok((text, self))
    }
}

/// Dispatches no event, but tells the client where to resume if it loses the stream before the next.
fn resume_point(seq: u64) -> String {
    format!("id: {seq}\n\n")
}

async fn events(
    State(site): State<Site>,
    Extension(caller): Extension<Caller>,
    Extension(permits): Extension<Arc<Semaphore>>,
    headers: HeaderMap,
    start: Result<Query<Start>, QueryRejection>,
) -> Result<impl IntoResponse, ApiError> {
    site.session(caller).view().map_err(anyhow::Error::from)?;
    let Start { after, recent, types } = query(start)?;
    let types: Option<Vec<_>> = types.map(|types| types.split(',').map(|kind| kind.trim().to_owned()).collect());
    if let Some(unknown) = types.iter().flatten().find(|kind| !Body::KINDS.contains(&kind.as_str())) {
        return Err(ApiError::invalid(format!("{unknown:?} is not a type; they are {}", Body::KINDS.join(", "))));
    }
    let resumed = headers.get("last-event-id").filter(|id| !id.is_empty()).map(|id| {
        id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(|| ApiError::invalid("Last-Event-ID must be a seq"))
    });
    let after = resumed.transpose()?.or(after);
    let end = site.log().last_seq();
    let cursor = after.unwrap_or(end.saturating_sub(recent));
    if cursor > end {
        let why = format!("this site's last seq is {end}, so {cursor} is from another site, or from before a restore");
        return Err(ApiError::new(StatusCode::CONFLICT, why));
    }
    let crowded =
        |_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, format!("the limit is {MAX_STREAMS} streams at once"));
    let token = bearer(&headers).unwrap_or_default();
    let _permit = permits.try_acquire_owned().map_err(crowded)?;
    let reader = EventStream { site, token, cursor, types, spoke: Instant::now(), _permit };
    let chunks = stream::unfold(reader, async |reader: EventStream| blocking(move || reader.read()).await.ok());
    let body =
        axum::body::Body::from_stream(stream::iter([resume_point(cursor)]).chain(chunks).map(Ok::<_, Infallible>));
    Ok(([(header::CONTENT_TYPE.as_str(), "text/event-stream"), ("x-accel-buffering", "no")], body))
}
