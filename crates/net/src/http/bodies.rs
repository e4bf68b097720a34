//! What requests and replies can hold. Each kind of body reads or writes itself, and describes itself for OpenAPI.

use super::error::ApiError;
use axum::Json;
use axum::body::{Body, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use reidd_site::Refusal;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::Duration;

const UPLOAD_TIME: Duration = Duration::from_secs(60);
const PHOTO_TYPES: [&str; 6] = ["image/jpeg", "image/png", "image/webp", "image/tiff", "image/gif", "image/bmp"];

/// No parameters, no body, or no content.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// The one number in a path.
#[derive(Deserialize, JsonSchema)]
pub struct Id {
    #[serde(deserialize_with = "safe_integer")]
    #[schemars(range(max = MAX_INTEGER))]
    pub id: u64,
}

/// The largest that JavaScript holds exactly. No site gives out more.
pub const MAX_INTEGER: u64 = (1 << 53) - 1;

fn safe_integer<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    within_range(u64::deserialize(from)?).map_err(serde::de::Error::custom)
}

pub fn within_range(number: u64) -> Result<u64, Refusal> {
    if number > MAX_INTEGER {
        return Err(Refusal::Invalid(format!("{number} is over the limit of {MAX_INTEGER}")));
    }
    Ok(number)
}

pub trait Upload: Sized + Send + 'static {
    const MAX_BYTES: usize = 64 << 10;

    fn parse(bytes: Vec<u8>) -> Result<Self, ApiError>;

    /// OpenAPI's `content`.
    fn describe(schemas: &mut SchemaGenerator) -> Option<Value>;
}

pub async fn read<U: Upload>(body: Body) -> Result<U, ApiError> {
    let too_large = || {
        ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over the limit of {} KiB", U::MAX_BYTES >> 10),
        )
    };
    if body.size_hint().lower() > U::MAX_BYTES as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut chunks = body.into_data_stream();
    let reading = async {
        while let Some(chunk) = chunks.next().await {
            bytes.extend(chunk.map_err(|error| ApiError::invalid(format!("the body broke off: {error}")))?);
            if bytes.len() > U::MAX_BYTES {
                return Err(too_large());
            }
        }
        Ok(())
    };
    let late =
        |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {} seconds", UPLOAD_TIME.as_secs()));
    tokio::time::timeout(UPLOAD_TIME, reading).await.map_err(late)??;
    U::parse(bytes)
}

impl Upload for Nothing {
    fn parse(_: Vec<u8>) -> Result<Self, ApiError> {
        Ok(Self {})
    }

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        None
    }
}

fn json_content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Option<Value> {
    Some(json!({ "application/json": { "schema": schemas.subschema_for::<T>() } }))
}

fn binary_content(types: &[&str]) -> Option<Value> {
    Some(types.iter().map(|&kind| (kind, json!({ "schema": { "type": "string", "format": "binary" } }))).collect())
}

fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn unexpected_json(error: serde_json::Error) -> ApiError {
    ApiError::invalid(format!("the body is not the JSON that is expected: {error}"))
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Upload for Json<T> {
    fn parse(bytes: Vec<u8>) -> Result<Self, ApiError> {
        // Serde would also take a list of the values, in order.
        let object = serde_json::from_slice(without_byte_order_mark(&bytes)).map(Value::Object);
        object.and_then(serde_json::from_value).map(Json).map_err(unexpected_json)
    }

    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        json_content::<T>(schemas)
    }
}

pub struct Photo(pub Vec<u8>);

impl Upload for Photo {
    const MAX_BYTES: usize = 20 << 20;

    fn parse(bytes: Vec<u8>) -> Result<Self, ApiError> {
        Ok(Self(bytes))
    }

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        binary_content(&PHOTO_TYPES)
    }
}

/// JSON that may be as large as a photo is in base64.
pub struct JsonWithPhotos<T>(pub T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Upload for JsonWithPhotos<T> {
    const MAX_BYTES: usize = 28 << 20;

    /// Straight into `T`, since so many bytes could make a tree of values many times their size.
    fn parse(bytes: Vec<u8>) -> Result<Self, ApiError> {
        serde_json::from_slice(without_byte_order_mark(&bytes)).map(Self).map_err(unexpected_json)
    }

    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        json_content::<T>(schemas)
    }
}

pub trait Download: Send + 'static {
    fn respond(self) -> Response;

    /// OpenAPI's `content`, or `None` for status 204.
    fn describe(schemas: &mut SchemaGenerator) -> Option<Value>;
}

impl Download for () {
    fn respond(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        None
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> Download for Json<T> {
    fn respond(self) -> Response {
        self.into_response()
    }

    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        json_content::<T>(schemas)
    }
}

/// Declares a reply that is bytes of one media type.
macro_rules! file {
    ($name:ident, $media_type:literal) => {
        pub struct $name(pub Vec<u8>);

        impl Download for $name {
            fn respond(self) -> Response {
                ([(header::CONTENT_TYPE, $media_type)], self.0).into_response()
            }

            fn describe(_: &mut SchemaGenerator) -> Option<Value> {
                binary_content(&[$media_type])
            }
        }
    };
}

file!(Jpeg, "image/jpeg");
file!(Csv, "text/csv; charset=utf-8");
file!(Tar, "application/x-tar");
file!(OpenMetrics, "application/openmetrics-text; version=1.0.0; charset=utf-8");
