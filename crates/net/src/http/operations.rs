//! Routes and the OpenAPI document, both made from the handlers' types so that they cannot disagree.

use super::bodies::{self, Download, Nothing, Upload};
use super::error::{ApiError, blocking};
use anyhow::Result;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::Method;
use axum::routing::{MethodRouter, get, on};
use axum::{Extension, Json, Router};
use reidd_site::wire::Caller;
use reidd_site::{Session, Site};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Requests for one operation that are worked on at once; the rest wait. It bounds the memory that photos take, and
/// keeps a slow operation from holding up the others.
const MAX_CONCURRENT: usize = 2;

/// A request, parsed.
pub struct Call<P = Nothing, Q = Nothing, U = Nothing> {
    pub session: Session,
    pub path: P,
    pub query: Q,
    pub body: U,
}

pub trait Parameters: DeserializeOwned + JsonSchema + Send + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Parameters for T {}

pub struct Operations {
    router: Router<Site>,
    paths: Value,
    pub schemas: SchemaGenerator,
}

pub fn query<Q>(parsed: Result<Query<Q>, QueryRejection>) -> Result<Q, ApiError> {
    parsed.map(|Query(query)| query).map_err(|rejection| ApiError::invalid(rejection.body_text()))
}

impl Operations {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// `line` is such as `GET /path`. The handler's name becomes the operation's id.
    pub fn add<P: Parameters, Q: Parameters, U: Upload, D: Download, H>(
        &mut self,
        line: &str,
        summary: &str,
        handler: H,
    ) where
        H: Fn(Call<P, Q, U>) -> Result<D> + Copy + Send + Sync + 'static,
    {
        let permits = Arc::new(Semaphore::new(MAX_CONCURRENT));
        let serve = move |State(site): State<Site>,
                          Extension(caller): Extension<Caller>,
                          path: Result<Path<P>, PathRejection>,
                          parsed: Result<Query<Q>, QueryRejection>,
                          body: axum::body::Body| async move {
            let Path(path) = path.map_err(|rejection| ApiError::invalid(rejection.body_text()))?;
            let query = query(parsed)?;
            let permit = permits.acquire_owned().await;
            let call = Call { session: site.session(caller), path, query, body: bodies::read(body).await? };
            // The work goes on if the client hangs up, so the permit goes with it.
            blocking(move || {
                let _permit = permit;
                handler(call).map(D::respond)
            })
            .await
        };
        let mut operation = json!({
            "operationId": std::any::type_name::<H>().rsplit("::").next(),
            "summary": summary,
            "parameters": ([self.parameters::<P>("path"), self.parameters::<Q>("query")].concat()),
            "responses": match D::describe(&mut self.schemas) {
                Some(content) => json!({ "200": { "description": "Done", "content": content } }),
                None => json!({ "204": { "description": "Done" } }),
            },
        });
        if let Some(content) = U::describe(&mut self.schemas) {
            operation["requestBody"] = json!({ "required": true, "content": content });
        }
        let (method, path) = line.split_once(' ').expect("a method and a path");
        let filter = method.parse::<Method>().ok().and_then(|method| method.try_into().ok()).expect("a known method");
        self.add_described(method, path, operation, on(filter, serve));
    }

    pub fn add_described(&mut self, method: &str, path: &str, mut operation: Value, route: MethodRouter<Site>) {
        let problem = <Json<ApiError> as Download>::describe(&mut self.schemas);
        operation["responses"]["default"] = json!({ "description": "Refused, or failed", "content": problem });
        self.paths[path][method.to_lowercase()] = operation;
        self.router = std::mem::take(&mut self.router).route(path, route);
    }

    pub fn parameters<T: JsonSchema>(&mut self, place: &str) -> Vec<Value> {
        let whole = T::json_schema(&mut self.schemas).to_value();
        let describe = |(name, schema): (&String, &Value)| {
            // An absent parameter is left out, never null.
            let mut present = schema["anyOf"].get(0).unwrap_or(schema).clone();
            if let Some(kind) = present["type"].get(0).cloned() {
                present["type"] = kind;
            }
            let required = whole["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let description = schema["description"].as_str().unwrap_or_default();
            json!({ "name": name, "in": place, "required": required, "description": description, "schema": present })
        };
        whole["properties"].as_object().into_iter().flatten().map(describe).collect()
    }

    pub fn into_router(mut self) -> Router<Site> {
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "reidd", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
                "schemas": self.schemas.take_definitions(true),
            },
        });
        self.router.route("/api/v1/openapi.json", get(Json(Arc::new(document))))
    }
}
