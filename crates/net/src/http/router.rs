//! What is open to all, what needs a token, and what browsers may do with either.

use super::error::{ApiError, blocking};
use super::operations::Operations;
use super::{cameras, console, events, metrics, people, sinks, suggestions, tokens, totals, watches};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use reidd_site::Site;

/// No cookie is ever set and no CORS header ever sent, so another origin can neither act as a user nor read a reply.
const ON_EVERY_REPLY: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    // An erased person's pictures must not live on in a browser's cache.
    ("cache-control", "no-store"),
];

pub fn router(site: Site) -> Router {
    let mut operations = Operations::new();
    for add in [
        cameras::add,
        people::add,
        suggestions::add,
        totals::add,
        watches::add,
        events::add,
        sinks::add,
        tokens::add,
        metrics::add,
    ] {
        add(&mut operations);
    }
    let locked = (operations.into_router())
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such path; see /api/v1/openapi.json"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes other methods")
        })
        .layer(from_fn_with_state(site.clone(), authenticate));
    let open = console::router().route("/healthz", get(healthz));
    locked.merge(open).layer(map_response(restrict)).with_state(site)
}

pub fn bearer(headers: &HeaderMap) -> Option<String> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

async fn authenticate(State(site): State<Site>, mut request: Request, next: Next) -> Result<Response, ApiError> {
    let refuse = |why| ApiError::new(StatusCode::UNAUTHORIZED, why);
    let token = bearer(request.headers()).ok_or_else(|| {
        refuse("send Authorization: Bearer TOKEN; the first is in the file token in the state folder")
    })?;
    let caller = blocking(move || site.authenticate(&token)).await?;
    request.extensions_mut().insert(caller.ok_or_else(|| refuse("this token is unknown, or was revoked"))?);
    Ok(next.run(request).await)
}

async fn restrict(mut response: Response) -> Response {
    for (name, value) in ON_EVERY_REPLY {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Whether a restart would help. A camera or sink that is down is no reason for one.
async fn healthz(State(site): State<Site>) -> (StatusCode, &'static str) {
    if site.is_progressing() { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "stuck\n") }
}
