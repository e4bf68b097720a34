//! The client that every sink over HTTP uses.

use super::destination::{Failure, Outcome};
use super::payload;
use crate::sink::Endpoint;
use crate::tls;
use anyhow::Result;
use reidd_core::domain::Secret;
use serde_json::Value;
use std::io::Read;
use std::time::Duration;
use ureq::http::{HeaderMap, Method, Request, StatusCode};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 4 << 20;
const QUOTED_CHARACTERS: usize = 160;

pub struct Client<'a> {
    agent: ureq::Agent,
    endpoint: &'a Endpoint,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl<'a> Client<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Result<Self> {
        let authorities = if endpoint.tls { tls::authorities(endpoint.ca_file.as_deref())? } else { Vec::new() };
        let tls = tls::for_http(authorities).disable_verification(!endpoint.verify_tls);
        // A redirect turns a POST into a GET, whose success would be taken for delivery.
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .max_redirects(0)
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("reidd/", env!("CARGO_PKG_VERSION")));
        Ok(Self { agent: config.build().into(), endpoint })
    }

    /// `path` is added to the configured url.
    pub fn send(&self, method: Method, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Outcome<Reply> {
        let Endpoint { url: Secret(url), host, port, .. } = self.endpoint;
        let url = if path.is_empty() { url.clone() } else { format!("{}{path}", url.trim_end_matches('/')) };
        let attempt = || -> Result<Reply, ureq::Error> {
            let request = Request::builder().method(&method).uri(url);
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let reply =
                if body.is_empty() { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) };
            let (head, rest) = reply?.into_parts();
            let mut body = Vec::new();
            rest.into_reader().take(MAX_REPLY_BYTES).read_to_end(&mut body)?;
            Ok(Reply { status: head.status, headers: head.headers, body })
        };
        attempt().map_err(|error| {
            let why = match error {
                ureq::Error::Timeout(_) => format!("no answer in {} seconds", TIMEOUT.as_secs()),
                ureq::Error::BadUri(_) => "the url is not valid".to_owned(),
                ureq::Error::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => {
                    format!("{error}; if it has a certificate of its own, see ca_file and verify_tls")
                }
                ureq::Error::Io(error) => error.to_string(),
                error => error.to_string(),
            };
            Failure::Transient(format!("cannot reach {host}:{port}: {why}"))
        })
    }

    pub fn send_json(&self, method: Method, path: &str, bearer: Option<&str>, body: &Value) -> Outcome<Reply> {
        let authorization = bearer.map(|token| format!("Bearer {token}"));
        let mut headers = vec![("content-type", "application/json")];
        headers.extend(authorization.as_deref().map(|value| ("authorization", value)));
        self.send(method, path, &headers, &if body.is_null() { Vec::new() } else { payload::bytes(body) })
    }
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The start of the body, on one line.
    pub fn excerpt(&self) -> String {
        let text = String::from_utf8_lossy(&self.body);
        text.trim_matches(['\u{feff}', ' ', '\r', '\n'])
            .chars()
            .filter(|c| !c.is_control())
            .take(QUOTED_CHARACTERS)
            .collect()
    }

    /// Only a status that can be about the event itself is a refusal.
    pub fn accepted(self) -> Outcome<Self> {
        let answer = format!("it answered {}", self.status);
        match self.status.as_u16() {
            200..300 => Ok(self),
            400 | 409 | 413 | 422 => Err(Failure::Refused(answer)),
            300..400 => Err(Failure::Transient(format!("{answer}; set url to where it redirects"))),
            401 | 403 => Err(Failure::Transient(format!("{answer}; check the login and its rights"))),
            _ => Err(Failure::Transient(answer)),
        }
    }
}

/// How a server trades a login for a bearer token.
pub struct Login {
    pub path: &'static str,
    pub user_field: &'static str,
    pub token: fn(&Reply) -> Option<String>,
}

/// A client that logs in, and does so again when its session ends.
pub struct LoginClient<'a> {
    client: Client<'a>,
    login: Login,
    token: Option<String>,
}

impl<'a> LoginClient<'a> {
    pub fn new(endpoint: &'a Endpoint, login: Login) -> Result<Self> {
        Ok(Self { client: Client::new(endpoint)?, login, token: None })
    }

    pub fn log_in(&mut self) -> Outcome {
        let (None, Some((user, Secret(password)))) = (&self.token, &self.client.endpoint.login) else { return Ok(()) };
        let body = serde_json::json!({ self.login.user_field: user, "password": password });
        let reply = self.client.send_json(Method::POST, self.login.path, None, &body)?;
        self.token = (self.login.token)(&reply).filter(|_| reply.status.is_success());
        match self.token {
            Some(_) => Ok(()),
            None => {
                Err(Failure::Transient(format!("cannot log in as {user:?}: it answered {} and no token", reply.status)))
            }
        }
    }

    pub fn send(&mut self, method: Method, path: &str, body: &Value) -> Outcome<Reply> {
        if let Some(token) = &self.token {
            let reply = self.client.send_json(method.clone(), path, Some(token), body)?;
            if reply.status != StatusCode::UNAUTHORIZED {
                return Ok(reply);
            }
        }
        self.token = None;
        self.log_in()?;
        self.client.send_json(method, path, self.token.as_deref(), body)
    }
}
